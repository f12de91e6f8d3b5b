#include "daemon/offcpu/outside.h"

#include <bpf/bpf.h>

#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "daemon/process/inspect.h"
#include "daemon/process/tracker.h"
#include "daemon/resolver/backlog.h"
#include "daemon/sampler/peek.h"
#include "daemon/sampler/recording.h"
#include "daemon/snapshot/round.h"
#include "lib/base/order.h"

/* Of walks that only add precision, at each call. */
#define OPTIONAL_WALKS 4
#define ROUND_THREADS 1024

/* The pause after a walk that has to be repeated doubles with every third: 20 s in all. */
#define WALKS_MAX 24
#define WALK_PAUSE_NS (25 * NS_PER_MS)
#define WALKS_PER_DOUBLING 3

/* The job for one process. */
struct visit {
    struct target target;
    GArray *blocked;
    GArray *sightings; /* one for each of those */
    uint64_t since;    /* for adopting */
};

static GHashTable *visits; /* by pid; borrows them */
static struct aside rehearsals;

static void free_visit(struct visit *visit) {
    g_array_unref(visit->blocked);
    g_array_unref(visit->sightings);
    g_free(visit);
}

static struct visit *new_visit(struct target target) {
    struct visit visit = {target, g_array_new(FALSE, FALSE, sizeof(struct blocked)),
                          g_array_new(FALSE, FALSE, sizeof(struct sighting))};

    return g_memdup2(&visit, sizeof(visit));
}

bool outside_could_improve(const struct wait *wait) {
    const struct process *process = tracker_find(wait->pid);
    bool has_reader = process && (process->reader.state == READER_OPEN ||
                                  process->reader.state == READER_WAITING);

    return !wait->stack || wait->stack->sample.unfinished ||
           (has_reader && wait->stack->sample.n_user && !wait->stack->sample.runtime);
}

static bool is_still_blocked(const struct blocked *blocked) {
    struct off_cpu_wait now;

    return peek_map("waits", &blocked->tid, &now) && now.since == blocked->wait.since;
}

static void keep(struct wait *wait, struct taken *taken) {
    struct taken *rehearsal = taken_copy_of(taken);

    if (!waits_set_stack(wait, taken, 1) || outside_could_improve(wait)) {
        rehearsal->rehearsal = true;
        backlog_add_aside(rehearsal, &rehearsals);
    } else {
        g_free(rehearsal);
    }
}

static void note_sighting(const struct blocked *blocked, struct sighting *sighting) {
    g_autofree struct taken *taken = sighting->taken;
    pid_t pid = (pid_t)blocked->wait.pid;

    if (sighting->result == SIGHTING_NOT_TRIED || !is_still_blocked(blocked))
        return;
    /* Only an adopted thread can be found so, and no wakeup is going to take it out. */
    if (sighting->result == SIGHTING_GONE || (sighting->state && !sighting->blocked)) {
        if (!blocked->wait.odds || sighting->result == SIGHTING_GONE)
            bpf_map_delete_elem(sampler_map("waits"), &blocked->tid);
        return;
    }

    struct wait *wait = waits_find(blocked->tid, blocked->wait.since)
                            ?: waits_add(pid, blocked->tid, blocked->wait.since,
                                         waits_wanted_by(recording_mask(pid)));
    if (!wait)
        return;
    wait->next_walk = clock_now() + (WALK_PAUSE_NS << wait->walks++ / WALKS_PER_DOUBLING);
    if (taken)
        keep(wait, g_steal_pointer(&taken));
    if (!wait->stack && wait->walks == WALKS_MAX)
        counters.events[EVENT_WAITS_UNREADABLE]++;
}

static void run_visit(void *data) {
    struct visit *visit = data;

    round_run(&visit->target, (void *)visit->sightings->data, visit->sightings->len);
}

static void finish_visit(void *data) {
    struct visit *visit = data;

    /* Or the collector's own sample of a wait might come after ours, and take its place. */
    backlog_take();
    for (guint i = 0; i < visit->blocked->len; i++)
        note_sighting(&g_array_index(visit->blocked, struct blocked, i),
                      &g_array_index(visit->sightings, struct sighting, i));
    g_hash_table_remove(visits, GINT_TO_POINTER(visit->target.pid));
    free_visit(visit);
}

static int by_age(const void *left, const void *right) {
    const struct blocked *a = left, *b = right;

    return ascending(a->wait.since, b->wait.since);
}

static bool wants_walk(const struct blocked *blocked, uint64_t now) {
    const struct wait *wait = waits_find(blocked->tid, blocked->wait.since);

    if (blocked->wait.since + OUTSIDE_AGE_NS > now ||
        g_hash_table_contains(visits, GUINT_TO_POINTER(blocked->wait.pid)))
        return false;
    return !wait || (wait->next_walk <= now && wait->walks < WALKS_MAX &&
                     (wait->odds > 1 || outside_could_improve(wait)));
}

static void plan(GHashTable *planned, const struct blocked *blocked) {
    void *key = GUINT_TO_POINTER(blocked->wait.pid);
    struct visit *visit = g_hash_table_lookup(planned, key);

    if (!visit) {
        visit = new_visit((struct target){(pid_t)blocked->wait.pid, .uid = blocked->wait.uid});
        g_hash_table_insert(planned, key, visit);
    }
    if (visit->blocked->len == ROUND_THREADS)
        return;
    g_array_append_vals(visit->blocked, blocked, 1);
    g_array_append_val(visit->sightings, ((struct sighting){blocked->tid}));
}

static void start_visit(void *key, void *data, void *unused) {
    struct visit *visit = data;

    g_hash_table_insert(visits, key, visit);
    job_submit_for(visit->target.uid, run_visit, finish_visit, visit);
}

void outside_walk(GArray *blocked, uint64_t now, uint64_t overdue_ns) {
    g_autoptr(GHashTable) planned = g_hash_table_new(NULL, NULL);
    size_t n_optional = 0;

    if (!visits)
        visits = g_hash_table_new(NULL, NULL);
    g_array_sort(blocked, by_age);
    for (guint i = 0; i < blocked->len; i++) {
        const struct blocked *each = &g_array_index(blocked, struct blocked, i);
        bool needed = !each->wait.odds || each->wait.since + overdue_ns < now;

        if (wants_walk(each, now) && (needed || n_optional++ < OPTIONAL_WALKS))
            plan(planned, each);
    }
    g_hash_table_foreach(planned, start_visit, NULL);
}

/* A thread that turns out not to be blocked is taken out again when it is walked. */
static void run_adoption(void *data) {
    struct visit *visit = data;
    g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    struct off_cpu_wait wait = {visit->since, .pid = (uint32_t)visit->target.pid,
                                .uid = visit->target.uid};

    inspect_threads(&visit->target, tids, OFF_CPU_WAITS_MAX + 1);
    for (guint i = 0; i < tids->len; i++)
        if (bpf_map_update_elem(sampler_map("waits"), &g_array_index(tids, pid_t, i), &wait,
                                BPF_NOEXIST) == -E2BIG)
            __atomic_add_fetch(&sampler_control()->waits.over_limit, 1, __ATOMIC_RELAXED);
}

void outside_adopt(const struct target *target, uint64_t since) {
    struct visit *visit = new_visit(*target);

    visit->since = since;
    job_submit_for(target->uid, run_adoption, (job_fn *)free_visit, visit);
}
