#include "daemon/process/feed.h"

#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "daemon/process/discover.h"
#include "daemon/process/inspect.h"
#include "lib/base/fd.h"

#define FOLLOWED_MAX 8
#define RENAMES_WAITING_MAX 16384

/* A process that has gone long without names is unlikely to start now, so we look less often. */
#define PROBE_INTERVAL_MAX_NS (5 * NS_PER_S)
#define SEARCH_INTERVAL_MIN_NS (200 * NS_PER_MS)
#define SEARCH_INTERVAL_MAX_NS (60 * NS_PER_S)

const char *const feed_kind_names[FEED_KIND_COUNT] = {
    [FEED_JITDUMP] = "jitdump", [FEED_PERF_MAP] = "perf map",  [FEED_REGISTRY] = "libjitprof",
    [FEED_SOCKET] = "socket",   [FEED_RUNTIME] = "its memory",
};

static const enum code_layer layers[FEED_KIND_COUNT] = {
    [FEED_JITDUMP] = CODE_LAYER_JITDUMP,
    [FEED_PERF_MAP] = CODE_LAYER_PERF_MAP,
    [FEED_REGISTRY] = CODE_LAYER_ANNOUNCED,
};

/* While the feed is being read, `source`, `batch` and `result` are the job's. */
struct followed {
    struct found file;
    uid_t uid;
    struct charge charge;
    struct source_batch batch;
    int result;
    bool foreign; /* as of the last reading */
};

struct reading {
    struct process *process;
    GPtrArray *followed;
    struct discovery discovery;
    bool identify;
    char comm[COLLECTOR_COMM_SIZE]; /* if that succeeded */
    uint64_t recordings;            /* as in struct reported */
    unsigned switches;
    bool was_curious;
    uint64_t started;
};

static struct store *late_names_store;

void feed_init(struct store *store) {
    late_names_store = store;
}

static void free_source(void *source) {
    ((struct source *)source)->free(source);
}

/* Closing the file may block, as reading it may. */
static void stop_following(struct followed *followed) {
    if (followed->file.source)
        job_submit_for(followed->uid, free_source, NULL, g_steal_pointer(&followed->file.source));
    quota_refund(&followed->charge);
}

static void free_followed(void *followed) {
    stop_following(followed);
    g_free(followed);
}

void feed_clear(struct feed *feed, uid_t uid) {
    g_clear_pointer(&feed->followed, g_ptr_array_unref);
    g_clear_pointer(&feed->leads, g_array_unref);
    /* The last hold on a container's mount unmounts it, which may sync a disk or empty a tmpfs. */
    job_release(uid, &feed->tmp);
}

void feed_offer_mapping(struct feed *feed, const struct procfs_mapping *mapped) {
    discover_add_lead(&feed->leads, mapped);
}

/* Without the descriptor, it can still be opened while the process lasts. */
static void keep_offer(struct lead *lead, uid_t sender, int *fd) {
    lead->sender = sender;
    if (quota_set(&lead->charge, sender, QUOTA_OFFERS, 1))
        lead->fd = fd_take(fd);
    else
        counters.events[EVENT_OFFERS_OVER_LIMIT]++;
}

void feed_offer_registry(struct process *newest, uid_t sender, int *fd) {
    struct stat file;

    if (fstat(*fd, &file) < 0)
        return;

    struct process *process = newest;
    do {
        for (guint i = 0; process->feed.leads && i < process->feed.leads->len; i++) {
            struct lead *lead = &g_array_index(process->feed.leads, struct lead, i);

            if (lead->inode == file.st_ino && lead->fd < 0) {
                keep_offer(lead, sender, fd);
                return;
            }
        }
    } while ((process = process->previous));

    struct procfs_mapping unseen = {.inode = file.st_ino, .path = "/memfd:" REGISTRY_MEMFD_NAME};
    guint before = newest->feed.leads ? newest->feed.leads->len : 0;
    discover_add_lead(&newest->feed.leads, &unseen);
    if (newest->feed.leads->len > before)
        keep_offer(&g_array_index(newest->feed.leads, struct lead, before), sender, fd);
}

int feed_open_dump(const struct process *process, uint32_t number) {
    int fd = -1;

    for (; process; process = process->parent)
        for (guint i = 0; fd < 0 && process->feed.followed && i < process->feed.followed->len;
             i++) {
            const struct found *file = &((struct followed *)process->feed.followed->pdata[i])->file;

            if (file->kind == FEED_JITDUMP && file->source)
                fd = jitdump_duplicate(file->source, number);
        }
    return fd;
}

bool feed_may_have_registry(const struct feed *feed) {
    for (guint i = 0; feed->followed && i < feed->followed->len; i++)
        if (((struct followed *)feed->followed->pdata[i])->file.kind == FEED_REGISTRY)
            return true;
    return feed->leads || feed->reading;
}

void feed_search_soon(struct process *process) {
    struct feed *feed = &process->feed;
    struct process *parent = process->parent;

    if (!feed->curious)
        feed->fresh = 0;
    feed->curious = true;
    feed->next_probe = feed->next_search = 0;
    if (!parent)
        return;

    /* In case it was never sampled and has gone: it was much like its child. */
    if (!parent->identified) {
        struct target like = process->target;

        like.inner_pid = like.inner_pid == like.pid ? parent->target.pid : 0;
        like.pid = like.tid = parent->target.pid;
        like.parent = parent->target.parent;
        like.start_ns = parent->ended == CLOCK_NEVER ? 0 : TARGET_GONE;
        parent->target = like;
    }
    feed_search_soon(parent);
}

static void run_reading(void *data) {
    struct reading *reading = data;

    if (reading->identify)
        inspect_identity(&reading->discovery.target, reading->comm);
    discover(&reading->discovery);

    for (guint i = 0; i < reading->followed->len; i++) {
        struct followed *followed = reading->followed->pdata[i];

        followed->batch = (struct source_batch){code_events_new(), .switches = reading->switches};
        if (followed->file.source)
            followed->result = followed->file.source->read(followed->file.source, &followed->batch);
    }
}

static void take_reports(const struct reading *reading, struct followed *followed) {
    g_autoptr(GPtrArray) reports = g_steal_pointer(&followed->batch.reports);
    struct process *process = reading->process;

    /* A collector may report before its first sample. */
    if (reading->recordings && !process->identified && *reading->comm &&
        reading->discovery.target.uid == process->target.uid) {
        process->target = reading->discovery.target;
        memcpy(process->comm, reading->comm, sizeof(process->comm));
    }
    for (guint i = 0; reports && i < reports->len; i++)
        followed->batch.malformed +=
            reported_take(process, g_bytes_get_data(reports->pdata[i], NULL),
                          g_bytes_get_size(reports->pdata[i])) != NULL;
    if (followed->file.kind == FEED_REGISTRY && followed->batch.missed)
        reported_missed(process);
}

/* Whose the process is, unless it has gone without a sample. */
static const struct target *known_target(const struct reading *reading) {
    if (reading->process->identified)
        return &reading->process->target;
    return *reading->comm ? &reading->discovery.target : NULL;
}

/*
 * A process can become root's while its user still writes its files. What they say from then on is
 * dropped, and what they have said ends, since nothing would tell when an address is used again.
 */
static void drop_if_foreign(const struct reading *reading, struct followed *followed) {
    const struct target *target = known_target(reading);
    struct code_event end = {
        .kind = CODE_UNLOAD, .time = reading->process->feed.fresh, .size = UINT64_MAX};
    bool was_foreign = followed->foreign;

    followed->foreign = target && followed->file.writer && followed->file.writer != target->owner;
    if (!followed->foreign)
        return;
    g_array_set_size(followed->batch.events, 0);
    if (!was_foreign) {
        g_array_append_val(followed->batch.events, end);
        counters.events[EVENT_MAPS_FOREIGN]++;
    }
}

/* Returns whether the file holds more. */
static bool apply_batch(struct process *process, struct followed *followed) {
    struct source_batch *batch = &followed->batch;
    g_autoptr(GArray) events = g_steal_pointer(&batch->events);
    guint own = 0;

    while (own < events->len &&
           g_array_index(events, struct code_event, own).time <= followed->file.until)
        own++;

    bool ended = own < events->len;
    g_array_set_size(events, own);
    if (own && followed->file.kind == FEED_JITDUMP)
        process->feed.dumped_until = g_array_index(events, struct code_event, own - 1).time;
    /* A map that an earlier process left is no source of names until this one writes to it. */
    if (batch->stale)
        process->feed.kinds &= ~(1U << followed->file.kind);
    if (own)
        process->feed.kinds |= 1U << followed->file.kind;
    if (batch->withdrawn || followed->foreign)
        process->feed.kinds &= ~(1U << followed->file.kind);
    process_apply(process, layers[followed->file.kind], events);

    counters.events[EVENT_MAPS_STALE] += batch->stale;
    counters.events[EVENT_CODE_EVENTS_MALFORMED] += batch->malformed;
    counters.events[EVENT_CODE_EVENTS_MISSED] += batch->missed;
    counters.events[EVENT_SOURCES_FAILED] += followed->result < 0;
    if (followed->result < 0 || ended)
        stop_following(followed);
    followed->result = 0;
    return followed->file.source && batch->more;
}

static void adopt(struct process *process, const struct found *file) {
    GPtrArray *all = process->feed.followed;
    struct followed *followed = g_new0(struct followed, 1);

    /* A map that has been replaced is done with. */
    for (guint i = all->len; i-- > 0;)
        if (file->kind == FEED_PERF_MAP &&
            ((struct followed *)all->pdata[i])->file.kind == FEED_PERF_MAP)
            g_ptr_array_remove_index(all, i);

    followed->file = *file;
    followed->uid = process->target.uid;
    if (all->len < FOLLOWED_MAX &&
        quota_set(&followed->charge, process->target.uid, QUOTA_SOURCES, 1)) {
        g_ptr_array_add(all, followed);
        process->feed.kinds |= 1U << file->kind;
    } else {
        counters.events[EVENT_SOURCES_FAILED]++;
        free_followed(followed);
    }
}

static void finish_reading(void *data) {
    g_autofree struct reading *reading = data;
    struct discovery *discovery = &reading->discovery;
    struct process *process = reading->process;
    struct feed *feed = &process->feed;
    bool more = discovery->found->len;

    for (guint i = 0; i < feed->followed->len; i++) {
        take_reports(reading, feed->followed->pdata[i]);
        drop_if_foreign(reading, feed->followed->pdata[i]);
        more |= apply_batch(process, feed->followed->pdata[i]);
    }
    if (!more)
        process->reported.unread = reading->recordings | process->reported.present;
    for (guint i = feed->followed->len; i-- > 0;)
        if (((struct followed *)feed->followed->pdata[i])->batch.withdrawn)
            g_ptr_array_remove_index(feed->followed, i);
    for (guint i = 0; i < discovery->found->len; i++)
        adopt(process, &g_array_index(discovery->found, struct found, i));
    if (!more || process->late.n_waiting > RENAMES_WAITING_MAX)
        process_flush_names(process, late_names_store);

    counters.events[EVENT_MAPS_FOREIGN] += discovery->refused_map && !feed->refused_map;
    feed->refused_map |= discovery->refused_map;
    feed->tmp = discovery->tmp;
    if (!more && reading->was_curious == feed->curious)
        feed->fresh = reading->started;
    feed->reading = false;

    g_clear_pointer(&discovery->leads, g_array_unref);
    g_array_unref(discovery->inodes);
    g_array_unref(discovery->found);
    process_unref(process);
}

/* What an ancestor follows, a child gets from the ancestor's map. */
static GArray *followed_inodes(const struct process *process) {
    GArray *inodes = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    for (; process; process = process->parent)
        for (guint i = 0; process->feed.followed && i < process->feed.followed->len; i++)
            g_array_append_val(inodes,
                               ((struct followed *)process->feed.followed->pdata[i])->file.inode);
    return inodes;
}

static void start_reading(struct process *process, bool probe, bool search, uint64_t now) {
    struct feed *feed = &process->feed;
    struct reading *reading = g_new0(struct reading, 1);

    if (probe || search)
        feed->first_search = feed->first_search ?: now;
    if (probe)
        feed->next_probe = now + MIN((now - feed->first_search) / 4, PROBE_INTERVAL_MAX_NS);
    if (search)
        feed->next_search = now + (feed->kinds & 1U << FEED_RUNTIME
                                       ? SEARCH_INTERVAL_MAX_NS
                                       : CLAMP(now - feed->first_search, SEARCH_INTERVAL_MIN_NS,
                                               SEARCH_INTERVAL_MAX_NS));
    feed->followed = feed->followed ?: g_ptr_array_new_with_free_func(free_followed);
    feed->reading = true;

    *reading =
        (struct reading){process_ref(process), feed->followed, .identify = !process->identified,
                         .was_curious = feed->curious, .started = now};
    reading->recordings = process->reported.present;
    reading->switches = reported_switches(&process->reported);
    reading->discovery = (struct discovery){
        .target = process->target,
        .image_start = process->born,
        .leads = g_steal_pointer(&feed->leads),
        .inodes = followed_inodes(process),
        .probe = probe,
        .search = search && process->ended == CLOCK_NEVER,
        .tmp = fd_take(&feed->tmp),
        .found = g_array_new(FALSE, FALSE, sizeof(struct found)),
    };
    job_submit_for(process->target.uid, run_reading, finish_reading, reading);
}

bool feed_is_fresh(struct process *process, uint64_t time) {
    struct feed *feed = &process->feed;

    if (process->parent &&
        !feed_is_fresh(process->parent, MAX(process->born, MIN(time, process->code.forked))))
        return false;
    if (feed->fresh >= time)
        return true;
    if (feed->reading)
        return false;

    uint64_t now = clock_now();
    bool probe = feed->curious && now >= feed->next_probe;
    bool search = feed->curious && now >= feed->next_search;
    if (!probe && !search && !feed->leads && !(feed->followed && feed->followed->len))
        return true;
    start_reading(process, probe, search, now);
    return false;
}
