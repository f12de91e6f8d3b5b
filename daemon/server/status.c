/* The daemon's account of itself. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "daemon/engine/counters.h"
#include "daemon/process/procfs.h"
#include "daemon/server/command.h"
#include "lib/base/clock.h"
#include "lib/control/message.h"

static void put(json_t *object, const char *key, uint64_t number) {
    json_object_set_new(object, key, json_integer((json_int_t)number));
}

static json_t *put_object(json_t *parent, const char *key) {
    json_t *object = json_object();

    json_object_set_new(parent, key, object);
    return object;
}

static uint64_t put_counts(json_t *parent, const char *key, const char *const *names,
                           const uint64_t *counts, size_t n) {
    json_t *object = put_object(parent, key);
    uint64_t sum = 0;

    for (size_t i = 0; i < n; i++) {
        put(object, names[i], counts[i]);
        sum += counts[i];
    }
    return sum;
}

json_t *status_of_recording(const struct recording *recording) {
    uint64_t wall = clock_wall_offset();
    json_t *pids = json_array();
    json_t *object = json_pack("{sb so}", "live", recording->live, "pids", pids);

    for (guint i = 0; i < recording->pids->len; i++)
        json_array_append_new(pids, json_integer(g_array_index(recording->pids, pid_t, i)));
    put(object, "id", recording->id);
    put(object, "frequency", recording->frequency);
    put(object, "start_ns", recording->start + wall);
    put(object, "end_ns", recording->end == CLOCK_NEVER ? 0 : recording->end + wall);
    return object;
}

struct listing {
    const struct store_viewer *viewer;
    json_t *array;
};

static void list_recording(void *context, const struct recording *recording) {
    const struct listing *listing = context;

    if (listing->viewer->all_users || listing->viewer->uid == recording->uid)
        json_array_append_new(listing->array, status_of_recording(recording));
}

/* `samples` is the collector's own count, so a sample that went astray would stay `pending`. */
static void put_samples(json_t *status, const struct collector_stats *collector,
                        const struct store_stats *store) {
    static const char *const reasons[] = {"ring_full", "no_pid", "backlog_full",
                                          "too_many_processes", "store_failed"};
    const uint64_t dropped[] = {collector->ring_full, collector->no_pid, counters.backlog_full,
                                counters.too_many_processes,
                                counters.no_segment + store->unwritten_samples};
    uint64_t taken = collector->taken + counters.other_samples;
    uint64_t lost = put_counts(status, "dropped", reasons, dropped, G_N_ELEMENTS(dropped));
    uint64_t stored =
        put_counts(status, "ends", profile_end_names, counters.ends, PROFILE_END_COUNT) -
        store->unwritten_samples;

    put(status, "samples", taken);
    put(status, "stored", stored);
    put(status, "pending", taken - stored - lost);
    put(status, "lost", lost);
    put(status, "finished_by_daemon", counters.finished_by_daemon);
    put_counts(status, "one_frame", profile_end_names, counters.one_frame, PROFILE_END_COUNT);
    put_counts(status, "frames", profile_walker_names, counters.frames, PROFILE_WALKER_COUNT);
    put_counts(status, "unnamed", profile_unnamed_names + 1, counters.unnamed + 1,
               PROFILE_UNNAMED_COUNT - 1);
}

static void put_events(json_t *status, const struct store_stats *store) {
    const struct collector_control *control = sampler_control();
    struct counters all = counters;

    all.events[EVENT_CHILDREN_NOT_RECORDED] += control->children_not_recorded;
    all.events[EVENT_WAITS_OVER_LIMIT] += control->waits.over_limit;
    all.events[EVENT_ALLOCATIONS_LOST] += control->allocations_lost;
    all.events[EVENT_COLLECTION_STACKS_LOST] += control->collection_stacks_lost;
    put_counts(status, "events", counter_event_names, all.events, EVENT_COUNT);
    put(json_object_get(status, "events"), "segments_evicted", store->evicted_segments);
    put(json_object_get(status, "events"), "segments_salvaged", store->salvaged_segments);
}

static uint64_t cpu_of(pid_t pid) {
    clockid_t clock;

    return clock_getcpuclockid(pid, &clock) == 0 ? clock_read(clock) : 0;
}

static uint64_t cpu_of_workers(void) {
    struct rusage usage;
    struct timeval sum;

    getrusage(RUSAGE_CHILDREN, &usage);
    timeradd(&usage.ru_utime, &usage.ru_stime, &sum);
    return (uint64_t)sum.tv_sec * NS_PER_S + (uint64_t)sum.tv_usec * NS_PER_US;
}

static uint64_t resident_bytes(pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *text = procfs_read(open(path, O_RDONLY | O_CLOEXEC));
    g_autofree char *kilobytes = procfs_field(text, "VmRSS:");

    return kilobytes ? g_ascii_strtoull(kilobytes, NULL, 10) << 10 : 0;
}

static void put_cost(json_t *status, const struct server *server, uint64_t collector_ns) {
    json_t *cpu = put_object(status, "cpu_ns");
    json_t *memory = put_object(status, "memory_bytes");

    put(cpu, "bpf", collector_ns);
    put(cpu, "monitor", cpu_of(getppid()));
    put(cpu, "engine", cpu_of(getpid()));
    put(cpu, "workers", cpu_of_workers());
    put(memory, "bpf", server->grant->kernel_bytes);
    put(memory, "monitor", resident_bytes(getppid()));
    put(memory, "engine", resident_bytes(getpid()));
}

json_t *status_to_json(const struct connection *connection) {
    const struct server *server = connection->server;
    struct collector_stats collector = sampler_stats();
    struct store_stats store = store_stats(server->store);
    struct listing recordings = {&connection->viewer, json_array()};
    json_t *status = json_pack("{ss so so}", "version", JITPROF_VERSION, "scope",
                               message_text(server->grant->scope), "recordings", recordings.array);

    recording_each_live(list_recording, &recordings);
    put(status, "pid", (uint64_t)getppid());
    put(status, "uptime_ns", clock_now() - server->started);
    put(status, "frequency", server->config->frequency);
    put(status, "depth", server->config->depth);
    put(status, "store_bytes", store.bytes);
    put(status, "store_size", server->config->store_size);
    put_samples(status, &collector, &store);
    put_events(status, &store);
    put_cost(status, server, collector.cpu_ns);
    return status;
}
