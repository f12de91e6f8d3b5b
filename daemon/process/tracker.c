#include "daemon/process/tracker.h"

#include "daemon/counts/counts.h"
#include "daemon/process/owner.h"
#include "daemon/process/roster.h"
#include "daemon/unwind/publish.h"

#define IMAGES_MAX 131072
/* A process goes on running in the kernel for a while after its exit is reported. */
#define LINGER_NS NS_PER_S
/* No exit is reported for a process that has left the cgroup. */
#define ROLL_CALL_NS (30 * NS_PER_S)

static struct {
    GHashTable *newest;
    size_t count;
    uint64_t next_roll_call;
} tracker;

static GHashTable *newest(void) {
    return tracker.newest ?: (tracker.newest = g_hash_table_new(NULL, NULL));
}

struct process *tracker_find(pid_t pid) {
    return g_hash_table_lookup(newest(), GINT_TO_POINTER(pid));
}

static struct process *new_image(pid_t pid, uint64_t born) {
    if (tracker.count == IMAGES_MAX)
        return NULL;
    tracker.count++;
    return process_new(pid, born);
}

static struct process *begin_image(pid_t pid, uint64_t born) {
    struct process *previous = tracker_find(pid);
    struct process *process = new_image(pid, born);

    if (previous) {
        previous->ended = MIN(previous->ended, born);
        roster_note(previous, NULL);
        publish_withdraw(previous);
    }
    if (process) {
        process->previous = previous;
        process->roster = previous ? previous->roster : 0;
        g_hash_table_insert(newest(), GINT_TO_POINTER(pid), process);
    }
    return process;
}

struct process *tracker_get(pid_t pid, uint64_t time) {
    struct process *process = tracker_find(pid);

    if (!process)
        return begin_image(pid, 0);
    while (process && process->born > time) {
        if (!process->previous && (process->previous = new_image(pid, 0)))
            process->previous->ended = process->born;
        process = process->previous;
    }
    return process;
}

struct process *tracker_get_sampled(const struct collector_sample *sample) {
    pid_t pid = (pid_t)sample->pid;
    struct process *process = tracker_get(pid, sample->time);
    /* In the middle of exec or exit, a thread's particulars are half of one image, or gone. */
    bool whole = sample->end != PROFILE_END_KERNEL_ONLY;

    if (process && whole && process->identified && process == tracker_find(pid) &&
        (process->target.start_ns != sample->start_ns || process->exec_count != sample->exec_count))
        process = begin_image(pid, sample->time);
    if (!process || (!whole && process->identified))
        return process;

    process->target = (struct target){.pid = pid,
                                      .tid = (pid_t)sample->tid,
                                      .parent = (pid_t)sample->parent_pid,
                                      .inner_pid = (pid_t)sample->inner_pid,
                                      .uid = sample->uid,
                                      .owner = owner_of_sample(sample),
                                      .start_ns = sample->start_ns,
                                      .mount_namespace = sample->mount_namespace,
                                      .root = sample->root};
    process->exec_count = sample->exec_count;
    process->identified = whole;
    process->owner_known = sample->time;
    g_strlcpy(process->comm, sample->comm, sizeof(process->comm));
    return process;
}

void tracker_fork(pid_t parent_pid, pid_t child_pid, uint64_t time) {
    struct process *parent = parent_pid ? tracker_get(parent_pid, time) : NULL;
    struct process *child = begin_image(child_pid, time);

    if (child)
        child->roster = parent ? parent->roster : 0;
    if (parent && child)
        process_inherit(child, parent);
}

void tracker_exec(pid_t pid, uint64_t time) {
    struct process *process = begin_image(pid, time);

    if (!process)
        return;
    process->space.known = true;
    if (!process->previous)
        return;
    process->target.parent = process->previous->target.parent;
    /* jitprof-run's child has said this of what it was about to become. */
    process->space.reports_allocations =
        process->previous->backlog.preloads && process->previous->space.reports_allocations;
}

void tracker_map(pid_t pid, const struct procfs_mapping *mapped, uint64_t time) {
    struct process *process = tracker_get(pid, time);

    if (!process)
        return;
    feed_offer_mapping(&process->feed, mapped);
    counts_offer_mapping(process, mapped);
    if (!process->exe && process->space.known && mapped->inode)
        process->exe = procfs_strip_deleted(g_strdup(mapped->path));
    roster_note(process, mapped);
    if (space_add(&process->space, mapped, time))
        process->published.wanted |= process->published.blocks != NULL;
}

void tracker_exit(pid_t pid) {
    struct process *process = tracker_find(pid);

    if (process)
        process->leader_exited = true;
}

static void lose_track(struct process *process) {
    process->space.known = false;
    process->inspected = 0;
    publish_withdraw(process);
}

void tracker_lose_track(void) {
    tracker_each(lose_track);
}

void tracker_each(void (*visit)(struct process *process)) {
    GHashTableIter iterator;
    void *first;

    g_hash_table_iter_init(&iterator, newest());
    while (g_hash_table_iter_next(&iterator, NULL, &first))
        for (struct process *process = first; process; process = process->previous)
            visit(process);
}

static struct process *sweep_images(struct process *first, uint64_t now,
                                    bool (*is_done)(struct process *process)) {
    for (struct process **link = &first, *process; (process = *link);) {
        process_prune(process);
        if (process->ended == CLOCK_NEVER ||
            MAX(process->ended, process->backlog.latest_sample) + LINGER_NS > now ||
            !is_done(process)) {
            link = &process->previous;
            continue;
        }
        *link = g_steal_pointer(&process->previous);
        publish_withdraw(process);
        process_unref(process);
        tracker.count--;
    }
    return first;
}

void tracker_sweep(uint64_t now, bool (*is_done)(struct process *process)) {
    bool roll_call = now >= tracker.next_roll_call;
    GHashTableIter iterator;
    void *value;

    if (roll_call)
        tracker.next_roll_call = now + ROLL_CALL_NS;
    g_hash_table_iter_init(&iterator, newest());
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        struct process *process = value;

        if (process->ended == CLOCK_NEVER && process_has_gone(process, roll_call)) {
            process->ended = now;
            roster_note(process, NULL);
        }

        struct process *first = sweep_images(process, now, is_done);
        if (!first)
            g_hash_table_iter_remove(&iterator);
        else if (first != process)
            g_hash_table_iter_replace(&iterator, first);
    }
}
