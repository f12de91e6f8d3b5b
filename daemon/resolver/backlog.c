#include "daemon/resolver/backlog.h"

#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "daemon/gc/event.h"
#include "daemon/gc/watch.h"
#include "daemon/offcpu/off_cpu.h"
#include "daemon/process/inspect.h"
#include "daemon/process/largest.h"
#include "daemon/process/tracker.h"
#include "daemon/resolver/timed.h"
#include "daemon/sampler/recording.h"
#include "daemon/sampler/sideband.h"
#include "daemon/unwind/publish.h"

/* Longer, and SIGKILL could lose more than the store alone allows. */
#define PATIENCE_NS STORE_FLUSH_AGE_NS

/*
 * Past this many bytes of its user's, a sample loses its copy of the stack. Its own process's count
 * twice, so that one process leaves room for the others. Past the user's quota it is dropped.
 */
#define COPIES_UNTIL_BYTES (16U << 20)
/* The same for all users together. */
#define ALL_COPIES_UNTIL_BYTES (40U << 20)
#define ALL_SAMPLES_UNTIL_BYTES (48U << 20)

struct sync {
    uid_t owner;
    uint64_t time;
    void (*done)(void *context);
    void *context;
};

static struct {
    struct store *store;
    GQueue busy; /* processes, each with a reference */
    GQueue syncs;
    uid_t asking;
    size_t bytes;
} backlog;

void backlog_init(struct store *store) {
    backlog.store = store;
    keeper_init(store);
    timed_init(store);
}

bool backlog_is_idle(void) {
    return !backlog.busy.length;
}

static void make_busy(struct process *process) {
    if (process->backlog.link.data)
        return;
    process->backlog.link.data = process_ref(process);
    g_queue_push_tail_link(&backlog.busy, &process->backlog.link);
}

static struct taken *drop_copy(struct taken *taken) {
    struct collector_copy *copy = taken_copy(taken);

    counters.events[EVENT_STACK_COPIES_DROPPED]++;
    taken->size -= copy->size;
    copy->size = copy->missing = 0;
    taken = g_realloc(taken, taken->size);
    taken->link.data = taken;
    return taken;
}

static void append(struct process *process, struct taken *taken) {
    process->backlog.latest_sample = MAX(process->backlog.latest_sample, taken->sample.time);
    g_queue_push_tail_link(&process->backlog.samples, &taken->link);
    make_busy(process);
}

/*
 * Until the collector has a binary's table, its samples lack their runtime's frames. So the binary
 * starts to load now, and not when the samples ahead have stopped waiting for theirs.
 */
static void load_early(struct process *process, struct taken *taken) {
    uint64_t address = unwind_address(&taken_copy(taken)->state);
    struct mapping *mapping = space_find(&process->space, address, taken->sample.time);

    if (mapping && mapping->file)
        process_place(process, mapping);
}

static void count_lost(const struct collector_sample *sample, const struct process *process) {
    if (sample->kind == GC_EVENT_KIND) {
        gc_watch_count_lost((pid_t)sample->pid);
        return;
    }
    ++*(process ? &counters.backlog_full : &counters.too_many_processes);
    counters.events[EVENT_ALLOCATIONS_LOST] += sample->kind == PROFILE_KIND_ALLOC;
    counters.events[EVENT_COLLECTION_STACKS_LOST] += sample->kind == PROFILE_KIND_GC;
}

static bool has_room_for_copy(const struct process *process) {
    return backlog.bytes <= ALL_COPIES_UNTIL_BYTES &&
           quota_used(process->target.uid, QUOTA_WAITING_BYTES) + process->backlog.bytes.amount <=
               COPIES_UNTIL_BYTES;
}

static bool charge(struct process *process, int64_t change) {
    struct charge *bytes = &process->backlog.bytes;

    if (!quota_set(bytes, process->target.uid, QUOTA_WAITING_BYTES, bytes->amount + change))
        return false;
    backlog.bytes += change;
    if (!bytes->amount)
        quota_refund(bytes);
    return true;
}

/* A recording follows its processes through fork and exec, but not into another user's hands. */
static void confine(struct process *process, const struct collector_sample *sample) {
    struct process_backlog *last = &process->backlog;

    if (sample->end == PROFILE_END_KERNEL_ONLY || process->ended != CLOCK_NEVER ||
        (last->confined_to == process->target.owner && last->confined == sample->recordings))
        return;
    last->confined_to = process->target.owner;
    last->confined = sample->recordings;
    recording_confine(process->target.pid, process->target.owner);
}

static void enqueue(struct taken *taken) {
    struct process *process = tracker_get_sampled(&taken->sample);

    /* The collector counts those of CPU time itself, and a collection is no sample. */
    counters.other_samples +=
        taken->sample.kind != PROFILE_KIND_CPU && taken->sample.kind != GC_EVENT_KIND;
    if (process)
        confine(process, &taken->sample);
    if (taken->sample.unfinished && process && !has_room_for_copy(process))
        taken = drop_copy(taken);
    if (!process || backlog.bytes > ALL_SAMPLES_UNTIL_BYTES ||
        !charge(process, (int64_t)taken->size)) {
        count_lost(&taken->sample, process);
        g_free(taken);
        return;
    }

    if (taken->sample.unfinished)
        load_early(process, taken);
    recording_identify(taken->sample.recordings, taken->recordings);
    process->backlog.recordings = taken->sample.recordings ?: process->backlog.recordings;
    append(process, taken);
}

void backlog_add_aside(struct taken *taken, struct aside *aside) {
    struct process *process = tracker_get_sampled(&taken->sample);

    if (!process) {
        g_free(taken);
        return;
    }
    taken->aside = aside;
    aside->waiting++;
    append(process, taken);
}

static void dequeue(struct process *process) {
    g_autofree struct taken *taken = g_queue_pop_head_link(&process->backlog.samples)->data;

    if (taken->aside) {
        taken->aside->waiting--;
        return;
    }
    charge(process, -(int64_t)taken->size);
}

static void store_samples(struct process *process, uint64_t now) {
    bool notes_read = reader_is_ready(process);

    for (struct taken *taken; (taken = g_queue_peek_head(&process->backlog.samples));) {
        const struct collector_sample *sample = &taken->sample;
        bool overdue = sample->time + PATIENCE_NS < now;
        bool ready = inspect_is_ready(process, sample->cgroup) &&
                     feed_is_fresh(process, sample->time) && reader_has_listed(process);

        if (!(ready && (notes_read || !sample->n_notes)) && !overdue)
            return;
        if (sample->kind == GC_EVENT_KIND) {
            gc_event_store(process, taken);
        } else if (!resolver_store(backlog.store, process, taken, overdue)) {
            /* It may have come upon generated code, and now wants the feed read. */
            feed_is_fresh(process, sample->time);
            return;
        }
        dequeue(process);
    }
}

static void meet_wants(struct process *process, uint64_t now) {
    struct process_backlog *wants = &process->backlog;

    if (!wants->wanted)
        return;

    bool met = feed_is_fresh(process, wants->wanted);
    if (wants->introduce)
        met &= inspect_is_ready(process, process->cgroup_id) && largest_are_loaded(process) &&
               reader_is_ready(process);
    if (met || wants->wanted + PATIENCE_NS < now) {
        wants->wanted = 0;
        wants->introduce = false;
    }
}

/* The earliest time that something is outstanding for, or CLOCK_NEVER. */
static uint64_t outstanding_since(const struct process *process) {
    const GList *head = process->backlog.samples.head;

    return MIN(head ? ((struct taken *)head->data)->sample.time : CLOCK_NEVER,
               MIN(process->backlog.wanted ?: CLOCK_NEVER, keeper_waits_since(&process->keeper)));
}

/* By user, the earliest time that something of theirs is outstanding for. */
static GHashTable *list_outstanding(void) {
    GHashTable *earliest = g_hash_table_new(NULL, NULL);

    for (GList *link = backlog.busy.head; link; link = link->next) {
        const struct process *process = link->data;
        uid_t owner = store_owner_of(backlog.store, process->target.uid);
        const uid_t users[] = {BACKLOG_EVERYONE, owner,
                               job_has_outlasted(owner, PATIENCE_NS) ? owner : 0};
        uint64_t since = outstanding_since(process);

        for (size_t i = 0; i < G_N_ELEMENTS(users); i++) {
            void *user = GUINT_TO_POINTER(users[i]), *known;

            if (!g_hash_table_lookup_extended(earliest, user, NULL, &known) ||
                since < GPOINTER_TO_SIZE(known))
                g_hash_table_insert(earliest, user, GSIZE_TO_POINTER(since));
        }
    }
    return earliest;
}

/* No user waits for another's processes, which may have stalled. */
static void finish_syncs(uint64_t now) {
    g_autoptr(GHashTable) earliest = list_outstanding();
    GQueue all = backlog.syncs, finished = G_QUEUE_INIT;

    g_queue_init(&backlog.syncs);
    for (GList *link; (link = g_queue_pop_head_link(&all));) {
        const struct sync *sync = link->data;
        void *since;
        bool waits =
            g_hash_table_lookup_extended(earliest, GUINT_TO_POINTER(sync->owner), NULL, &since) &&
            sync->time >= GPOINTER_TO_SIZE(since) &&
            sync->time + PATIENCE_NS + SAMPLER_DISORDER_NS > now;

        g_queue_push_tail_link(waits ? &backlog.syncs : &finished, link);
    }
    for (struct sync *sync; (sync = g_queue_pop_head(&finished)); g_free(sync))
        sync->done(sync->context);
}

void backlog_advance(void) {
    uint64_t now = clock_now();

    for (GList *link = backlog.busy.head, *next; link; link = next) {
        struct process *process = link->data;

        next = link->next;
        gc_watch_follow(process);
        store_samples(process, now);
        meet_wants(process, now);
        /* Those samples may have been the first to reach a runtime. */
        bool reading = !reader_is_ready(process);
        keeper_advance(process);
        publish_process(process);
        if (outstanding_since(process) == CLOCK_NEVER && !reading) {
            g_queue_unlink(&backlog.busy, link);
            link->data = NULL;
            process_unref(process);
        }
    }

    if (backlog.syncs.length)
        finish_syncs(now);
}

void backlog_add(GQueue *samples) {
    for (GList *link; (link = g_queue_pop_head_link(samples));)
        enqueue(link->data);
}

size_t backlog_take(void) {
    GQueue arrived = G_QUEUE_INIT;

    /* In this order, so that the tracker knows of all that came before each sample. */
    sampler_drain(&arrived);
    sideband_drain();

    size_t count = arrived.length;
    backlog_add(&arrived);
    return count;
}

size_t backlog_collect(void) {
    size_t count = backlog_take();

    backlog_advance();
    return count;
}

static void want_names(struct process *process) {
    feed_search_soon(process);
    backlog_read(process, true);
}

void backlog_read(struct process *process, bool afresh) {
    if (afresh || !process->backlog.wanted)
        process->backlog.wanted = clock_now();
    make_busy(process);
}

void backlog_introduce(struct process *process, bool preloads) {
    process->backlog.preloads = preloads;
    process->backlog.introduce = true;
    want_names(process);
}

static void want_late_names(struct process *process) {
    if (process->reported.unread && (backlog.asking == 0 || backlog.asking == process->target.uid))
        backlog_read(process, true);
    if (!late_is_empty(&process->late) &&
        (backlog.asking == 0 ||
         backlog.asking == store_owner_of(backlog.store, process->target.owner)))
        want_names(process);
}

void backlog_sync(uid_t owner, void (*done)(void *context), void *context) {
    struct sync *sync = g_new(struct sync, 1);

    backlog_take();
    gc_watch_tick();
    backlog.asking = owner == BACKLOG_EVERYONE ? 0 : owner;
    off_cpu_settle(backlog.asking);
    tracker_each(want_late_names);
    *sync = (struct sync){owner, clock_now(), done, context};
    g_queue_push_tail(&backlog.syncs, sync);
    backlog_advance();
}

bool backlog_is_done_with(struct process *process) {
    if (process->backlog.link.data)
        return false;
    if (late_is_empty(&process->late) || process->backlog.bid_farewell)
        return true;
    /* Runtimes flush as they exit. */
    process->backlog.bid_farewell = true;
    want_names(process);
    return false;
}
