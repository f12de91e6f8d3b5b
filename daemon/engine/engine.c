#include "daemon/engine/engine.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "bpf/collector.h"
#include "bpf/collector.skel.h"
#include "daemon/alloc/alloc.h"
#include "daemon/counts/counts.h"
#include "daemon/engine/job.h"
#include "daemon/engine/quota.h"
#include "daemon/engine/steps.h"
#include "daemon/gc/watch.h"
#include "daemon/offcpu/off_cpu.h"
#include "daemon/process/tracker.h"
#include "daemon/resolver/backlog.h"
#include "daemon/resolver/namer.h"
#include "daemon/sampler/cpus.h"
#include "daemon/sampler/recording.h"
#include "daemon/sampler/sideband.h"
#include "daemon/server/server.h"
#include "daemon/unwind/publish.h"
#include "daemon/worker/spawner.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"

/* Waking for each sample would cost more than taking it, so they are collected on a timer. */
#define TICK_BUSY_NS (200 * NS_PER_MS)
#define TICK_IDLE_NS (2 * NS_PER_S)
#define TICK_ACCURACY_US 5000
#define SWEEP_INTERVAL_NS NS_PER_S
#define EVICTION_INTERVAL_NS (5 * NS_PER_S)
#define TRIM_INTERVAL_NS (10 * NS_PER_S)

static struct {
    sd_event *loop;
    sd_event_source *timer;
    struct store *store;
    uint64_t next_tick;
    uint64_t next_sweep;
    uint64_t next_trim;
    uint64_t next_eviction;
    bool is_private;
    bool sampled; /* since the last tick */
    bool stopping;
    bool synced;
} engine;

static void tick_by(uint64_t time) {
    if (time >= engine.next_tick)
        return;
    engine.next_tick = time;
    sd_event_source_set_time(engine.timer, time / NS_PER_US + 1);
    sd_event_source_set_enabled(engine.timer, SD_EVENT_ONESHOT);
}

static void tick_soon(void) {
    tick_by(clock_now() + TICK_BUSY_NS);
}

static void sweep(uint64_t now) {
    engine.next_sweep = now + SWEEP_INTERVAL_NS;
    tracker_sweep(now, backlog_is_done_with);
    if (!engine.is_private)
        cpus_review(now);
    if (now >= engine.next_eviction) {
        engine.next_eviction = now + EVICTION_INTERVAL_NS;
        if (module_make_room(now))
            namer_forget();
        tracker_each(publish_review);
    }
    if (engine.sampled && now >= engine.next_trim) {
        engine.next_trim = now + TRIM_INTERVAL_NS;
        malloc_trim(0);
    }
}

static void finish_stopping(void) {
    if (engine.synced && !store_is_busy(engine.store))
        sd_event_exit(engine.loop, 0);
}

static int on_tick(sd_event_source *source, uint64_t due, void *unused) {
    engine.next_tick = CLOCK_NEVER;
    steps_look();
    engine.sampled |= backlog_collect() > 0;

    uint64_t now = clock_now();
    if (now >= engine.next_sweep)
        sweep(now);
    arena_recycle();
    tick_by(off_cpu_tick(now));
    tick_by(recording_tick(now));
    gc_watch_tick();
    tick_by(reader_take_next_look());
    tick_by(counts_tick(now));
    tick_by(reported_tick(now));
    alloc_review();
    if (!engine.stopping)
        tick_by(store_tick(engine.store, now));

    bool busy = engine.sampled || !backlog_is_idle();
    sampler_control()->asleep = !busy;
    tick_by(now + (busy ? TICK_BUSY_NS : TICK_IDLE_NS));
    engine.sampled = false;
    finish_stopping();
    return 0;
}

static int on_samples(sd_event_source *source, int fd, uint32_t events, void *unused) {
    engine.sampled |= backlog_collect() > 0;
    alloc_review();
    tick_soon();
    return 0;
}

static void on_jobs_done(void) {
    backlog_advance();
    alloc_review();
    tick_by(reader_take_next_look());
    finish_stopping();
}

static void on_last_counts(void *unused, bool whole) {
    engine.synced = true;
    finish_stopping();
}

static void on_last_sync(void *unused) {
    static const struct profile_selection all;

    counts_run(COUNTS_READ, &(struct store_viewer){.all_users = true}, &all, on_last_counts, NULL);
}

static void stop(void) {
    if (engine.stopping)
        return;
    engine.stopping = true;
    sd_notify(0, "STOPPING=1");
    server_stop_listening();
    sampler_stop();
    backlog_sync(BACKLOG_EVERYONE, on_last_sync, NULL);
    tick_soon();
}

/* Nothing is ever sent on these descriptors: they are watched for their end. */
static int on_hangup(sd_event_source *source, int fd, uint32_t events, void *unused) {
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    stop();
    return 0;
}

static int watch(const struct config *config, const struct grant *grant) {
    sd_event *loop = engine.loop;
    int r =
        sd_event_add_time(loop, &engine.timer, CLOCK_MONOTONIC, 0, TICK_ACCURACY_US, on_tick, NULL);

    if (r >= 0)
        r = sd_event_add_io(loop, NULL, sampler_fd(), EPOLLIN | EPOLLET, on_samples, NULL);
    if (r >= 0)
        r = cpus_init(loop, grant);
    if (r >= 0)
        r = sd_event_add_io(loop, NULL, grant->monitor, EPOLLIN, on_hangup, NULL);
    if (r >= 0 && config->pid)
        r = sd_event_add_io(loop, NULL, STDIN_FILENO, EPOLLIN, on_hangup, NULL);
    return r;
}

static int start(struct config *config, const struct grant *grant) {
    /* systemd addresses the watchdog to the monitor, but it is this loop that could hang. */
    unsetenv("WATCHDOG_PID");
    engine.is_private = config->pid;

    int r = sd_event_new(&engine.loop);
    if (r >= 0)
        r = sd_event_set_watchdog(engine.loop, true);
    if (r >= 0)
        r = job_start_pool(engine.loop);
    if (r >= 0)
        r = spawner_start();
    if (r >= 0)
        r = sampler_init(grant);
    if (r >= 0)
        r = watch(config, grant);
    if (r < 0)
        return log_fail(r, "cannot start the event loop: %s", strerror(-r));
    r = store_open(grant->store, config->store_size, &engine.store);
    if (r < 0)
        return log_fail(r, "cannot open the store: %s", strerror(-r));

    quota_init(engine.store);
    request_set_socket(grant->monitor);
    job_on_progress(on_jobs_done);
    arena_init(bpf_map__fd(grant->collector->maps.arena));
    publish_init(grant);
    sideband_init(grant);
    recording_init(grant);
    feed_init(engine.store);
    backlog_init(engine.store);
    counts_init(engine.store, grant, !config->pid, tick_by);

    r = server_start(
        &(struct server){engine.loop, config, grant, engine.store, clock_now(), tick_by, stop});
    return r < 0 ? log_fail(r, "cannot accept connections: %s", strerror(-r)) : 0;
}

int engine_main(struct config *config, const struct grant *grant) {
    if (start(config, grant) < 0)
        return EXIT_FAILURE;

    sampler_control()->depth = (uint32_t)config->depth;
    sampler_set_frequency(config->frequency);
    sd_notify(0, "READY=1");
    if (config->pid)
        fd_write_all(STDOUT_FILENO, "ready\n", strlen("ready\n"));

    int r = sd_event_loop(engine.loop);
    if (r < 0)
        return log_fail(EXIT_FAILURE, "the event loop failed: %s", strerror(-r));
    store_close(engine.store);
    /* A thread that a filesystem has stalled would keep it open, even after our exit. */
    shutdown(grant->monitor, SHUT_RDWR);
    return EXIT_SUCCESS;
}
