#include "daemon/snapshot/snapshot.h"

#include <errno.h>

#include "daemon/engine/job.h"
#include "daemon/process/inspect.h"
#include "daemon/process/tracker.h"
#include "daemon/snapshot/census.h"
#include "daemon/unwind/publish.h"
#include "lib/base/started.h"

#define THREADS_MAX 65536
/* With what the backlog may add, it is less than the time that a command waits for its answer. */
#define PATIENCE_NS (12 * NS_PER_S)
#define POLL_US 2000
#define POLLS_PER_DOUBLING 32

/* Counted: a job that a target has stalled holds it, and its charge, after the answer. */
struct snapshot {
    struct snapshot_order order;
    struct charge charge;
    struct census census;
    sd_event_source *timer; /* NULL once it is answered */
    uint64_t started;
    bool in_job;
    /* The job's, while there is one. */
    GArray *tids;
    size_t n_threads;
    GArray *sightings;
    size_t n_left_out;
};

static GQueue under_way;

static void clear_snapshot(void *data) {
    struct snapshot *snapshot = data;

    census_clear(&snapshot->census);
    quota_refund(&snapshot->charge);
}

static void snapshot_unref(struct snapshot *snapshot) {
    g_rc_box_release_full(snapshot, clear_snapshot);
}

static void submit(struct snapshot *snapshot, job_fn *run, job_fn *done) {
    snapshot->in_job = true;
    job_submit_for(snapshot->order.target.uid, run, done, g_rc_box_acquire(snapshot));
}

static void end_job(struct snapshot *snapshot) {
    snapshot->in_job = false;
    snapshot_unref(snapshot);
}

static void run_listing(void *data) {
    struct snapshot *snapshot = data;

    snapshot->n_threads = inspect_threads(&snapshot->order.target, snapshot->tids, THREADS_MAX);
}

static void finish_listing(void *data) {
    struct snapshot *snapshot = data;
    g_autoptr(GArray) tids = g_steal_pointer(&snapshot->tids);

    for (guint i = 0; i < tids->len; i++)
        census_add(&snapshot->census, g_array_index(tids, pid_t, i));
    snapshot->n_left_out = snapshot->n_threads - tids->len;
    end_job(snapshot);
}

static void run_round(void *data) {
    struct snapshot *snapshot = data;

    round_run(&snapshot->order.target, (void *)snapshot->sightings->data, snapshot->sightings->len);
}

static void finish_round(void *data) {
    struct snapshot *snapshot = data;
    g_autoptr(GArray) sightings = g_steal_pointer(&snapshot->sightings);

    for (guint i = 0; i < sightings->len; i++) {
        struct sighting *sighting = &g_array_index(sightings, struct sighting, i);

        if (snapshot->timer)
            census_note_sighting(&snapshot->census, sighting);
        g_free(sighting->taken);
    }
    end_job(snapshot);
}

static void answer(struct snapshot *snapshot) {
    struct census *census = &snapshot->census;
    int result = snapshot->tids ? -ETIMEDOUT : census_write(census);
    struct profile_file file = {census->file.fd,
                                census->viewer.kernel_names ? census->file.kernel_fd : -1};

    g_queue_remove(&under_way, snapshot);
    census_stop_awaiting(census);
    snapshot->timer = sd_event_source_disable_unref(snapshot->timer);
    snapshot->order.done(snapshot->order.context, result, file, snapshot->n_left_out);
    snapshot_unref(snapshot);
}

/* Whether another walk now would know all that the last ones have led to. */
static bool is_prepared(struct snapshot *snapshot, struct process *process, bool hurry) {
    bool learning =
        process && (process->backlog.wanted ||
                    (process->reader.state == READER_WAITING && !reader_is_ready(process)));

    if (snapshot->census.aside.waiting || (learning && !hurry))
        return false;
    if (process && snapshot->census.rehearsed) {
        process->published.not_before = 0;
        publish_process(process);
    }
    snapshot->census.rehearsed = false;
    return true;
}

/* Returns whether it is over. */
static bool advance(struct snapshot *snapshot) {
    struct census *census = &snapshot->census;
    uint64_t patience = snapshot->order.patience_ns ?: PATIENCE_NS;
    /* From then on a walk is kept whatever it lacks. */
    bool hurry = clock_now() - snapshot->started > patience / 2;
    bool last = clock_now() - snapshot->started > patience;

    backlog_collect();

    struct process *process = tracker_find(snapshot->order.target.pid);
    if (last || is_prepared(snapshot, process, hurry)) {
        census_judge(census, process, hurry);
        backlog_advance();
    }
    if (last || (!snapshot->tids && !census->n_unsettled))
        return !census->aside.waiting;
    if (!snapshot->in_job && !census->arrived.length && is_prepared(snapshot, process, hurry)) {
        snapshot->sightings = census_next_round(census);
        submit(snapshot, run_round, finish_round);
    }
    return false;
}

/* The collector does not wake us for a sample, and all of this is soon over, so it polls. */
static int on_timer(sd_event_source *timer, uint64_t due, void *data) {
    struct snapshot *snapshot = data;

    if (advance(snapshot)) {
        answer(snapshot);
        return 0;
    }

    uint64_t now = clock_now();
    uint64_t pause = (now - snapshot->started) / POLLS_PER_DOUBLING / NS_PER_US;
    sd_event_source_set_time(timer, now / NS_PER_US + MAX(POLL_US, pause));
    return sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static void on_awaited(const struct taken *taken) {
    for (GList *link = under_way.head; link; link = link->next) {
        struct snapshot *snapshot = link->data;
        const struct target *target = &snapshot->order.target;

        if (taken->sample.pid == (uint32_t)target->pid &&
            started_together(taken->sample.start_ns, target->start_ns))
            census_offer(&snapshot->census, taken);
    }
}

int snapshot_start(const struct snapshot_order *order) {
    struct snapshot *snapshot = g_rc_box_new0(struct snapshot);
    int r = census_init(&snapshot->census, order->store, order->viewer);

    if (r >= 0 && !quota_set(&snapshot->charge, order->viewer.uid, QUOTA_SNAPSHOTS, 1))
        r = -EDQUOT;
    if (r >= 0)
        r = sd_event_add_time_relative(order->loop, &snapshot->timer, CLOCK_MONOTONIC, POLL_US, 1,
                                       on_timer, snapshot);
    if (r < 0) {
        snapshot_unref(snapshot);
        return r;
    }

    snapshot->order = *order;
    snapshot->started = clock_now();
    snapshot->census.rehearsed = true; /* what it has mapped lately may be unpublished */
    snapshot->tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_queue_push_tail(&under_way, snapshot);
    sampler_on_awaited(on_awaited);
    submit(snapshot, run_listing, finish_listing);
    return 0;
}
