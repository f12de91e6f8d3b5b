#include "daemon/snapshot/census.h"

#include <errno.h>
#include <sys/mman.h>

#include "daemon/process/owner.h"
#include "lib/control/message.h"

#define ROUND_THREADS 1024
/* Each may find one more library on the way to the root. */
#define RETAKES_MAX 12

#define MISSING_LATE "timed_out"
#define MISSING_UNREADABLE "unreadable"
#define MISSING_MOVING "moving"
#define MISSING_DENIED "denied"

int census_init(struct census *census, struct store *store, struct store_viewer viewer) {
    *census = (struct census){store, viewer, g_ptr_array_new_with_free_func(g_free),
                              g_hash_table_new(NULL, NULL)};
    census->file.fd = memfd_create("stacks", MFD_CLOEXEC);
    census->file.kernel_fd = memfd_create("kernel names", MFD_CLOEXEC);
    if (census->file.fd < 0 || census->file.kernel_fd < 0)
        return -errno;
    census->aside.segment =
        (struct store_segment){store_spare_serial(store), profile_writer_new(census->file)};
    return 0;
}

void census_clear(struct census *census) {
    for (GList *link; (link = g_queue_pop_head_link(&census->arrived));)
        g_free(link->data);
    g_hash_table_unref(census->by_tid);
    g_ptr_array_unref(census->threads);
    profile_writer_free(census->aside.segment.writer);
    fd_close(&census->file.fd);
    fd_close(&census->file.kernel_fd);
}

static struct census_thread *find(const struct census *census, uint32_t tid) {
    return g_hash_table_lookup(census->by_tid, GUINT_TO_POINTER(tid));
}

void census_add(struct census *census, pid_t tid) {
    struct census_thread added = {tid, .state = "unknown", .missing = MISSING_LATE};

    if (find(census, tid))
        return;

    struct census_thread *thread = g_memdup2(&added, sizeof(added));
    g_ptr_array_add(census->threads, thread);
    g_hash_table_insert(census->by_tid, GUINT_TO_POINTER(tid), thread);
    census->n_unsettled++;
}

GArray *census_next_round(struct census *census) {
    GArray *sightings = g_array_new(FALSE, FALSE, sizeof(struct sighting));

    for (guint i = 0; i < census->threads->len && sightings->len < ROUND_THREADS; i++) {
        const struct census_thread *thread =
            census->threads->pdata[census->next++ % census->threads->len];

        if (!thread->settled)
            g_array_append_val(sightings, ((struct sighting){thread->tid}));
    }
    return sightings;
}

static void forget_awaited(struct census_thread *thread) {
    if (thread->awaited)
        sampler_await(thread->tid, false);
    thread->awaited = false;
}

static void settle(struct census *census, struct census_thread *thread, const char *missing) {
    forget_awaited(thread);
    thread->missing = missing;
    thread->settled = true;
    census->n_unsettled--;
}

static void await(struct census *census, struct census_thread *thread) {
    if (!census->awaiting)
        sampler_count_awaiting(+1);
    census->awaiting = thread->awaited = true;
    thread->missing = MISSING_MOVING;
    sampler_await(thread->tid, true);
}

void census_stop_awaiting(struct census *census) {
    for (guint i = 0; i < census->threads->len; i++)
        forget_awaited(census->threads->pdata[i]);
    if (census->awaiting)
        sampler_count_awaiting(-1);
    census->awaiting = false;
}

static void arrive(struct census *census, struct census_thread *thread, struct taken *taken) {
    thread->arrived = true;
    g_strlcpy(thread->name, taken->sample.thread, sizeof(thread->name));
    g_queue_push_tail_link(&census->arrived, &taken->link);
}

void census_note_sighting(struct census *census, struct sighting *sighting) {
    struct census_thread *thread = find(census, sighting->tid);
    g_autofree struct taken *taken = g_steal_pointer(&sighting->taken);

    /* A tick may have been quicker. */
    if (thread->settled || thread->arrived)
        return;
    if (sighting->state) {
        thread->state = sighting->state;
        g_strlcpy(thread->name, sighting->name, sizeof(thread->name));
    }
    thread->gone = sighting->result == SIGHTING_GONE;
    if (taken)
        arrive(census, thread, g_steal_pointer(&taken));
    else if (sighting->result == SIGHTING_MOVING)
        await(census, thread);
    else if (thread->gone ||
             (sighting->result == SIGHTING_FAILED && thread->retakes++ >= RETAKES_MAX))
        settle(census, thread, MISSING_UNREADABLE);
}

void census_offer(struct census *census, const struct taken *taken) {
    struct census_thread *thread = find(census, taken->sample.tid);

    if (!thread || !thread->awaited || thread->arrived)
        return;

    thread->state = "running";
    arrive(census, thread, taken_copy_of(taken));
}

/* Threads can differ in their users, and the process may have run a setuid program since. */
static bool may_see(const struct census *census, const struct collector_sample *sample) {
    return census->viewer.all_users ||
           census->viewer.uid == store_owner_of(census->store, owner_of_sample(sample));
}

static bool lacks_runtime(const struct process *process, const struct collector_sample *sample) {
    return sample->n_user && !sample->runtime && process && process->reader.state == READER_OPEN;
}

static void judge(struct census *census, struct taken *taken, const struct process *process,
                  bool hurry) {
    struct census_thread *thread = find(census, taken->sample.tid);

    thread->arrived = false;
    if (!may_see(census, &taken->sample)) {
        settle(census, thread, MISSING_DENIED);
        g_free(taken);
        return;
    }

    taken->rehearsal = (taken->sample.unfinished || lacks_runtime(process, &taken->sample)) &&
                       !hurry && thread->retakes++ < RETAKES_MAX;
    census->rehearsed |= taken->rehearsal;
    if (!taken->rehearsal)
        settle(census, thread, NULL);
    backlog_add_aside(taken, &census->aside);
}

void census_judge(struct census *census, const struct process *process, bool hurry) {
    for (GList *link; (link = g_queue_pop_head_link(&census->arrived));)
        judge(census, link->data, process, hurry);
}

int census_write(struct census *census) {
    struct profile_writer *writer = census->aside.segment.writer;
    bool any = false;

    for (guint i = 0; i < census->threads->len; i++) {
        const struct census_thread *thread = census->threads->pdata[i];
        if (thread->gone)
            continue;

        json_auto_t *note =
            json_pack("{si so ss ss?}", "tid", thread->tid, "name", message_text(thread->name),
                      "state", thread->state, "missing", thread->missing);
        g_autofree char *text = json_dumps(note, JSON_COMPACT);
        profile_writer_note(writer, text);
        any = true;
    }
    return any ? profile_writer_flush(writer) : -ESRCH;
}
