#include "daemon/gc/watch.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <signal.h>

#include "daemon/engine/counters.h"
#include "daemon/gc/collection.h"
#include "daemon/probe/uprobes.h"
#include "daemon/process/tracker.h"
#include "daemon/sampler/recording.h"
#include "lib/base/started.h"
#include "lib/control/wants.h"

#define RUNTIME_SIZE_MIN (1U << 20)
/* A notice also shows that the process was still watched, which its samples do not if it idles. */
#define NOTICE_INTERVAL_NS NS_PER_S
/* For a recording to start in, once its probes are ready. */
#define PREPARED_FOR_NS (2 * NS_PER_S)
#define LOADING_MAX_NS (30 * NS_PER_S)

#define ENDED_FIRST "It ended before its probes were in place."

struct waiter {
    void (*retry)(void *context);
    void *context;
};

struct watch {
    struct process *process; /* its latest image, with a reference */
    uint32_t module;         /* the id of the runtime's binary, or 0 */
    struct uprobes *uprobes;
    bool placing;
    const struct runtime *runtime;
    bool late; /* it ran unprobed in its recording */
    GArray *waiters;
    char *problem;
    uint64_t placed;
    uint64_t recordings; /* that have been told of it */
    uint64_t next_notice;
    uint64_t reserved_until; /* for a recording that has yet to start */
    uint64_t dropped;        /* by the daemon */
    uint64_t lost;           /* that have been told of, by it and the probes */
};

static GHashTable *watches; /* by pid */
static GArray *deferred;    /* waiters for a binary */

/* Returns false, as gc_watch_prepare() then does. */
static bool defer(GArray **waiters, void (*retry)(void *context), void *context) {
    *waiters = *waiters ?: g_array_new(FALSE, FALSE, sizeof(struct waiter));
    g_array_append_val(*waiters, ((struct waiter){retry, context}));
    return false;
}

/* Takes over `waiters`, which may be NULL. */
static void wake(GArray *waiters) {
    g_autoptr(GArray) all = waiters;

    for (guint i = 0; all && i < all->len; i++)
        g_array_index(all, struct waiter, i).retry(g_array_index(all, struct waiter, i).context);
}

static int probed_processes(void) {
    return sampler_map("gc_processes");
}

static struct watch *find(pid_t pid) {
    return watches ? g_hash_table_lookup(watches, GINT_TO_POINTER(pid)) : NULL;
}

static uint64_t recordings_of(pid_t pid) {
    return recording_select(recording_mask(pid), WANT_GC, 0);
}

static void notify(struct watch *watch, const char *lack, uint64_t time) {
    struct gc_process counted = {0};

    bpf_map_lookup_elem(probed_processes(), &watch->process->target.pid, &counted);

    uint64_t lost = MAX(counted.lost + watch->dropped, watch->lost);
    if (watch->recordings && (time || lost > watch->lost))
        collection_notice(
            &(struct occasion){watch->process, watch->recordings,
                               time ?: MAX(watch->process->backlog.latest_sample, watch->placed)},
            lack, lost - watch->lost);
    watch->lost = lost;
}

static void clear(struct watch *watch) {
    struct process *latest = tracker_find(watch->process->target.pid);

    if (latest && watch->module)
        latest->gc_watched = true;
    notify(watch, NULL, 0);
    bpf_map_delete_elem(probed_processes(), &watch->process->target.pid);
    uprobes_remove(g_steal_pointer(&watch->uprobes));
    g_free(watch->problem);
    process_unref(watch->process);
}

static void introduce(struct watch *watch) {
    uint64_t recordings = recordings_of(watch->process->target.pid) ?: watch->recordings;
    uint64_t born = watch->process->born;
    g_autofree char *late =
        watch->late && born
            ? g_strdup_printf("Its probes came %" PRIu64
                              " ms after it started; any collection before that is missing.",
                              (watch->placed - born) / NS_PER_MS + 1)
            : NULL;

    watch->recordings = recordings;
    watch->late = false;
    watch->reserved_until = 0;
    notify(watch, watch->problem ?: late, clock_now());
}

static void on_placed(void *context, int result) {
    struct watch *watch = context;

    watch->placing = false;
    watch->placed = clock_now();
    if (result == 0)
        result = bpf_map_update_elem(probed_processes(), &watch->process->target.pid,
                                     &(struct gc_process){watch->placed}, BPF_ANY);
    if (result == -ESRCH)
        watch->problem = g_strdup(ENDED_FIRST);
    else if (result < 0)
        watch->problem = g_strdup_printf("Its probes were refused (%s). They need a kernel with "
                                         "CONFIG_UPROBE_EVENTS, and a daemon with CAP_SYS_ADMIN.",
                                         g_strerror(-result));
    if (watch->problem)
        uprobes_remove(g_steal_pointer(&watch->uprobes));
    if (watch->late)
        introduce(watch);
    wake(g_steal_pointer(&watch->waiters));
}

static const struct binary *binary_of(struct mapping *runtime) {
    return mapping_place(runtime, NULL).module->binary;
}

/* One with probes, if there are several. Starts to load the binaries that could be one. */
static struct mapping *find_runtime(struct process *process, bool *loading) {
    struct span_map *mappings = &process->space.mappings;
    struct mapping *runtime = NULL;

    for (struct mapping *each = span_map_next(mappings, 0); each;
         each = span_map_next(mappings, each->span.end)) {
        if (each->span.end - each->span.start < RUNTIME_SIZE_MIN)
            continue;

        struct placement found = mapping_place(each, &process->target);
        if (found.module && found.module->binary->runtime &&
            (!runtime || !binary_of(runtime)->gc_probes.count))
            runtime = each;
        *loading |= found.place == UNWIND_PLACE_PENDING;
    }
    return runtime;
}

static char *find_problem(const struct binary *binary) {
    if (!binary)
        return g_strdup("It has no V8, HotSpot, Dart or CPython, so only collections that it "
                        "reports through libjitprof, and those of its children, are recorded.");
    if (!binary->runtime->gc_points)
        return g_strdup_printf("%s has no collector that jitprof can probe.",
                               binary->runtime->name);
    if (!binary->gc_probes.count)
        return g_strdup_printf("This build of %s does not show where it collects. Use one that has "
                               "its symbols, or install its debug symbols.",
                               binary->runtime->name);
    return NULL;
}

static struct uprobes *place_probes(struct watch *watch, struct mapping *runtime) {
    const struct gc_probes *probes = &binary_of(runtime)->gc_probes;
    struct uprobe each[GC_PROBES_MAX];

    for (size_t i = 0; i < probes->count; i++) {
        each[i] = (struct uprobe){probes->probes[i].offset, probes->probes[i].semaphore};
        memcpy(&each[i].cookie, &probes->probes[i].site, sizeof(probes->probes[i].site));
    }
    return uprobes_place(&(struct uprobes_order){PROGRAM_COLLECTIONS, QUOTA_PROBED,
                                                 &watch->process->target, runtime, each,
                                                 probes->count, on_placed, watch});
}

static void place(struct watch *watch, struct process *process, struct mapping *runtime) {
    const struct module *module = runtime ? mapping_place(runtime, NULL).module : NULL;

    *watch = (struct watch){process_ref(process), module ? module->id : 0,
                            .runtime = module ? module->binary->runtime : NULL,
                            .problem = find_problem(module ? module->binary : NULL),
                            .placed = clock_now()};
    if (!watch->problem && !(watch->uprobes = place_probes(watch, runtime))) {
        watch->problem = g_strdup("Too many of its user's processes have probes.");
        counters.events[EVENT_COLLECTORS_OVER_LIMIT]++;
    }
    watch->placing = watch->uprobes;
}

/* A launcher that is built on the same runtime, as `dart` is, leaves the probes to what it execs.
 */
static bool serves(const struct watch *watch, struct mapping *runtime) {
    const struct binary *binary = binary_of(runtime);

    return mapping_place(runtime, NULL).module->id == watch->module ||
           (!watch->problem && !binary->gc_probes.count &&
            binary->runtime->version == watch->runtime->version);
}

/* The process's, which has started to place probes if it had not those of this runtime. */
static struct watch *renew(struct process *process, struct mapping *runtime) {
    struct watch *watch = find(process->target.pid);

    if (!watch) {
        watches = watches ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
        watch = g_new0(struct watch, 1);
        g_hash_table_insert(watches, GINT_TO_POINTER(process->target.pid), watch);
    } else if (watch->placing) {
        return watch;
    } else if (started_together(watch->process->target.start_ns, process->target.start_ns) &&
               (!runtime || serves(watch, runtime))) {
        process_ref(process);
        process_unref(watch->process);
        watch->process = process;
        return watch;
    } else {
        clear(watch);
    }
    place(watch, process, runtime);
    return watch;
}

bool gc_watch_prepare(struct process *process, uint64_t since, void (*retry)(void *context),
                      void *context) {
    bool loading = false;
    struct mapping *runtime = find_runtime(process, &loading);

    if (loading && clock_now() < since + LOADING_MAX_NS)
        return defer(&deferred, retry, context);

    struct watch *watch = renew(process, runtime);
    watch->reserved_until = clock_now() + PREPARED_FOR_NS;
    return !watch->placing || defer(&watch->waiters, retry, context);
}

/* One that came and went between two looks. */
static void note_if_missed(struct process *process) {
    uint64_t recordings = recording_select(process->backlog.recordings, WANT_GC, 0);

    if (process->gc_watched || !recordings || !process->runtime || find(process->target.pid))
        return;
    process->gc_watched = true;
    collection_notice(&(struct occasion){process, recordings, process->backlog.latest_sample},
                      ENDED_FIRST, 0);
}

void gc_watch_follow(struct process *process) {
    if (!(recording_kinds(recording_live()) & WANT_GC) || !process->target.start_ns)
        return;
    if (process->leader_exited)
        note_if_missed(process);
    if (process->leader_exited || process->ended != CLOCK_NEVER)
        return;

    const struct watch *had = find(process->target.pid);
    uint64_t recordings = recordings_of(process->target.pid);
    struct mapping *runtime = recordings ? find_runtime(process, &(bool){0}) : NULL;
    if (!runtime || (had && had->placing))
        return;

    struct watch *watch = renew(process, runtime);
    if (watch->placing) {
        watch->late = true;
        watch->recordings = recordings;
    } else if (recordings & ~watch->recordings) {
        introduce(watch);
    }
}

const char *gc_watch_problem(const struct process *process) {
    const struct watch *watch = find(process->target.pid);

    return watch ? watch->problem : NULL;
}

void gc_watch_count_lost(pid_t pid) {
    struct watch *watch = find(pid);

    if (watch)
        watch->dropped++;
}

static gboolean review(void *pid, void *value, void *unused) {
    struct watch *watch = value;
    uint64_t now = clock_now();

    if (watch->placing)
        return FALSE;

    bool alive =
        !watch->process->leader_exited || kill(GPOINTER_TO_INT(pid), 0) == 0 || errno != ESRCH;
    uint64_t recordings = alive ? recordings_of(GPOINTER_TO_INT(pid)) : 0;
    bool due = now >= watch->next_notice;
    notify(watch, NULL, alive && !watch->process->leader_exited && (due || !recordings) ? now : 0);
    if (due)
        watch->next_notice = now + NOTICE_INTERVAL_NS;
    watch->recordings &= recordings;
    if (recordings || now < watch->reserved_until)
        return FALSE;
    clear(watch);
    return TRUE;
}

void gc_watch_tick(void) {
    wake(g_steal_pointer(&deferred));
    if (watches)
        g_hash_table_foreach_remove(watches, review, NULL);
}
