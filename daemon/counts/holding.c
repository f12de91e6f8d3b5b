#include "daemon/counts/holding.h"

#include <errno.h>

#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "daemon/process/inspect.h"
#include "daemon/resolver/resolver.h"
#include "daemon/sampler/recording.h"
#include "daemon/sampler/sideband.h"
#include "lib/base/fd.h"

/* For as long as a report with no selection covers a recording. */
#define RECORDING_LINGER_NS (600 * NS_PER_S)
#define SEGMENTS_MAX 256

struct work {
    struct holding *holding;
    enum scan_mode mode;
    bool starts; /* a pass, as against going on with one */
    int fd;
    struct scan *scan;
    struct scan_batch batch;
    int result;

    bool inspects;
    bool alive;
    struct target target;
    char comm[COLLECTOR_COMM_SIZE];
    char *cgroup, *exe;
};

static struct {
    struct store *store;
    int directory;
    void (*idle)(struct holding *holding);
} shared;

void holding_init(struct store *store, int directory, void (*idle)(struct holding *holding)) {
    shared.store = store;
    shared.directory = directory;
    shared.idle = idle;
}

struct holding *holding_new(struct process *process, const struct procfs_mapping *mapped,
                            uid_t payer) {
    struct holding holding = {.mapped = *mapped, .offered = -1, .payer = payer};

    if (!quota_set(&holding.file, payer, QUOTA_SOURCES, 1)) {
        counters.events[EVENT_COUNTERS_LOST]++;
        return NULL;
    }
    holding.process = process_ref(process);
    holding.mapped.path = NULL;
    holding.segments = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    holding_note_recordings(&holding);
    return g_memdup2(&holding, sizeof(holding));
}

static void free_scan(void *scan) {
    scan_free(scan);
}

void holding_free(struct holding *holding) {
    if (holding->scan) {
        baselines_remove(shared.directory, holding->scan->name);
        job_submit_for(holding->payer, free_scan, NULL, holding->scan);
    }
    job_close(holding->payer, &holding->offered);
    quota_refund(&holding->file);
    quota_refund(&holding->memory);
    g_array_unref(holding->segments);
    process_unref(holding->process);
    g_free(holding);
}

static void note_recording(struct holding *holding, uint64_t id) {
    uint64_t *oldest = holding->recordings;

    for (uint64_t *slot = oldest; slot < holding->recordings + PROFILE_RECORDINGS_MAX; slot++) {
        if (*slot == id)
            return;
        oldest = *slot < *oldest ? slot : oldest;
    }
    if (id > *oldest) {
        *oldest = id;
        holding->whole_since = 0;
    }
}

void holding_note_recordings(struct holding *holding) {
    const struct process *process = holding->process;
    uint64_t ids[PROFILE_RECORDINGS_MAX] = {0};
    uint64_t now = clock_now();

    if (process->ended == CLOCK_NEVER)
        recording_identify(recording_mask(process->target.pid), ids);
    /* The collector forgets a process that has gone, perhaps before we hear of its ledger. */
    if (!ids[0] && !holding->recorded)
        ids[0] = process->roster;
    for (size_t i = 0; i < PROFILE_RECORDINGS_MAX && ids[i]; i++) {
        note_recording(holding, ids[i]);
        holding->recorded = now;
    }
    if (holding->recorded + RECORDING_LINGER_NS < now)
        memset(holding->recordings, 0, sizeof(holding->recordings));
}

static uid_t owner_of(const struct holding *holding) {
    const struct process *process = holding->process;
    uid_t maker = holding->scan->maker;
    bool guarded = holding->guarded || (process->identified && process->target.owner != maker);

    return store_owner_of(shared.store, guarded ? 0 : maker);
}

bool holding_is_seen_by(const struct holding *holding, const struct store_viewer *viewer) {
    return viewer->all_users || viewer->uid == owner_of(holding);
}

static struct profile_thread whole_process(const struct holding *holding) {
    struct profile_thread thread = {.name = "", .labels = ""};

    memcpy(thread.recordings, holding->recordings, sizeof(thread.recordings));
    return thread;
}

bool holding_is_selected(const struct holding *holding, const struct profile_selection *selection) {
    const struct process *process = holding->process;
    struct profile_thread thread = whole_process(holding);
    struct profile_process described = {.pid = (uint32_t)process->target.pid,
                                        .comm = process->comm,
                                        .exe = process->exe ?: "",
                                        .cgroup = process->cgroup ?: ""};

    return profile_selection_has_thread(selection, &described, &thread);
}

bool holding_is_stored(const struct holding *holding, uint64_t since) {
    if (!holding->whole_since || holding->whole_since + clock_wall_offset() < since ||
        holding->segments->len == SEGMENTS_MAX)
        return false;
    for (guint i = 0; i < holding->segments->len; i++)
        if (!store_is_whole(shared.store, g_array_index(holding->segments, uint64_t, i)))
            return false;
    return true;
}

/* It may never have been sampled. /proc says that a zombie is root's, so that does not count. */
static void inspect(struct work *work) {
    bool found = inspect_identity(&work->target, work->comm);
    auto_close int exe = request_call(&(struct request){REQUEST_PROC, work->target}, "exe", -1);

    work->cgroup = inspect_cgroup(&work->target);
    work->alive = found && exe >= 0;
    work->exe = work->alive ? procfs_strip_deleted(procfs_path_of(exe)) : NULL;
}

static void run_work(void *data) {
    struct work *work = data;
    const struct procfs_mapping *mapped = &work->holding->mapped;
    struct request request = {REQUEST_MAPPED, work->target, .start = mapped->start,
                              .end = mapped->end, .inode = mapped->inode};

    if (!work->scan) {
        work->scan =
            scan_new(work->fd >= 0 ? work->fd : request_call(&request, "", -1), shared.directory);
    } else {
        work->result = work->starts ? scan_start(work->scan, work->mode, &work->batch)
                                    : scan_step(work->scan, &work->batch);
    }
    if (work->inspects)
        inspect(work);
}

static void take_identity(struct holding *holding, struct work *work) {
    struct process *process = holding->process;
    const struct scan *scan = holding->scan;

    /* If it has called exec meanwhile, what we read may be of the next image. */
    sideband_drain();
    bool holds = work->alive && process->ended == CLOCK_NEVER;
    holding->guarded |= scan->header.guarded || (holds && work->target.owner != scan->maker);
    if (process->ended == CLOCK_NEVER)
        process->cgroup = process->cgroup ?: g_steal_pointer(&work->cgroup);
    if (holds)
        process->exe = process->exe ?: g_steal_pointer(&work->exe);
    if (process->identified)
        return;
    if (holds) {
        process->target = work->target;
        g_strlcpy(process->comm, work->comm, sizeof(process->comm));
    } else if (!*process->comm) {
        process->target.uid = scan->maker;
        memcpy(process->comm, scan->header.comm, sizeof(process->comm) - 1);
    }
}

static void note_segment(struct holding *holding, uint64_t serial) {
    GArray *segments = holding->segments;

    if (segments->len < SEGMENTS_MAX &&
        (!segments->len || g_array_index(segments, uint64_t, segments->len - 1) != serial))
        g_array_append_val(segments, serial);
}

static void store_readings(struct holding *holding, const GArray *readings) {
    struct profile_thread thread = whole_process(holding);
    struct store_segment *segment =
        store_segment(shared.store, owner_of(holding), thread.recordings[0]);

    if (!segment) {
        counters.events[EVENT_COUNTERS_LOST] += readings->len;
        holding->whole_since = 0;
        return;
    }
    note_segment(holding, segment->serial);
    thread.process = resolver_define_process(segment->writer, holding->process);

    uint32_t id = profile_writer_thread(segment->writer, &thread);
    uint64_t now = clock_now();
    for (guint i = 0; i < readings->len; i++) {
        const struct reading *reading = &g_array_index(readings, struct reading, i);

        store_add_record(
            segment, &(struct profile_record){PROFILE_RECORD_TALLY, id, now, 0, reading->tally});
        if (reading->listing)
            store_add_record(segment, &(struct profile_record){PROFILE_RECORD_LISTING, id, now, 0,
                                                               reading->listing});
    }
}

static bool set_payer(struct holding *holding, uid_t uid) {
    quota_refund(&holding->file);
    holding->payer = uid;
    return quota_set(&holding->file, uid, QUOTA_SOURCES, 1);
}

void holding_offer(struct holding *holding, uid_t sender, int *fd) {
    if (!holding->scan && holding->offered < 0 && set_payer(holding, sender))
        holding->offered = fd_take(fd);
}

/* Until it is open, whose it is may not be known. */
static int charge(struct holding *holding) {
    return set_payer(holding, holding->scan->maker) &&
                   quota_set(&holding->memory, holding->payer, QUOTA_CODE_BYTES,
                             scan_memory(holding->scan))
               ? 0
               : -EDQUOT;
}

static void submit(struct holding *holding, struct work work);

static void finish_work(void *data) {
    g_autofree struct work *work = data;
    g_autoptr(GArray) readings = work->batch.readings;
    struct holding *holding = work->holding;

    holding->scan = work->scan;
    if (holding->scan && work->inspects)
        take_identity(holding, work);
    g_free(work->cgroup);
    g_free(work->exe);
    if (holding->scan && readings->len)
        store_readings(holding, readings);
    counters.events[EVENT_COUNTERS_MALFORMED] += work->batch.malformed;
    counters.events[EVENT_COUNTERS_LOST] += work->batch.lost;
    holding->unsaved = work->batch.unsaved;

    holding->error = !holding->scan ? -ENOENT : work->result ?: charge(holding);
    holding->busy = false;
    if (!holding->error && work->batch.more)
        submit(holding, (struct work){0});
    else
        shared.idle(holding);
}

static void submit(struct holding *holding, struct work work) {
    work.holding = holding;
    work.scan = holding->scan;
    work.target = holding->process->target;
    work.batch.readings = readings_new();
    holding->busy = true;
    job_submit_for(holding->payer, run_work, finish_work, g_memdup2(&work, sizeof(work)));
}

void holding_open(struct holding *holding) {
    submit(holding, (struct work){.fd = fd_take(&holding->offered), .inspects = true});
}

void holding_pass(struct holding *holding, enum scan_mode mode) {
    if (mode == SCAN_ALL) {
        holding->whole_since = clock_now();
        g_array_set_size(holding->segments, 0);
    }
    submit(holding, (struct work){.mode = mode, .starts = true, .inspects = mode != SCAN_FREED});
}
