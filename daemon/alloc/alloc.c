#include "daemon/alloc/alloc.h"

#include <errno.h>

#include "daemon/alloc/agents.h"
#include "daemon/alloc/probes.h"
#include "daemon/engine/counters.h"
#include "daemon/process/tracker.h"
#include "daemon/sampler/peek.h"
#include "daemon/sampler/recording.h"
#include "daemon/unwind/publish.h"
#include "lib/base/fd.h"

#define PATIENCE_NS (10 * NS_PER_S)
/* Jobs end far more often than that, and a review reads the map of recorded processes. */
#define REVIEW_INTERVAL_NS (2 * NS_PER_MS)

struct watched {
    uint64_t reviewed;
    GPtrArray *probes;
    bool own;
    int error; /* -EINPROGRESS until it has what it is going to get */
};

struct waiter {
    GArray *pids;
    uint64_t until;
    void (*done)(void *context);
    void *context;
};

static struct {
    GHashTable *watched; /* by pid */
    GQueue waiters;
    uint64_t reviewed;
} alloc;

static void free_watched(void *data) {
    g_autofree struct watched *watched = data;

    g_ptr_array_unref(watched->probes);
}

static struct watched *find(pid_t pid) {
    return alloc.watched ? g_hash_table_lookup(alloc.watched, GINT_TO_POINTER(pid)) : NULL;
}

/* To load every library would cost more than the rare allocator under another name is worth. */
static bool may_allocate(const struct process *process, const struct mapping *mapping, bool of_v8) {
    const char *path = mapping_path(mapping);
    const char *name = strrchr(path, '/') ?: "";

    if (g_strcmp0(path, process->exe) == 0)
        return true;
    if (of_v8)
        return g_str_has_prefix(name, "/libnode");
    return g_str_has_prefix(name, "/libc.") || g_str_has_prefix(name, "/libc-") ||
           g_str_has_prefix(name, "/ld-musl") || strstr(name, "malloc");
}

/* Returns 0 once the mapping has what probes it needs, or -errno. */
static int probe(struct watched *watched, struct process *process, struct mapping *mapping) {
    for (guint i = 0; i < watched->probes->len; i++) {
        const struct probes *probes = watched->probes->pdata[i];

        if (probes->inode == mapping_inode(mapping))
            return probes->error;
    }

    struct placement found = mapping_place(mapping, &process->target);
    if (found.place == UNWIND_PLACE_PENDING)
        return -EINPROGRESS;
    if (!found.module || !probes_fit(mapping, found, watched->own))
        return 0;

    struct probes *probes = probes_place(process, mapping, found, watched->own);
    if (!probes) {
        counters.events[EVENT_ALLOCATORS_NOT_PROBED] += watched->error != -EDQUOT;
        return -EDQUOT;
    }
    g_ptr_array_add(watched->probes, probes);
    return -EINPROGRESS;
}

static int equip(struct watched *watched, struct process *process) {
    int error = MIN(program_get(PROGRAM_ALLOC_REPORTS), 0);

    if (watched->own != process->space.reports_allocations) {
        watched->own = !watched->own;
        g_ptr_array_set_size(watched->probes, 0);
    }
    /* Until its first sample, we know neither whose a new process is nor what it has mapped. */
    if (!process->target.start_ns || !process->space.known)
        return -EINPROGRESS;
    for (struct mapping *mapping = span_map_next(&process->space.mappings, 0); mapping;
         mapping = span_map_next(&process->space.mappings, mapping->span.end)) {
        int r = may_allocate(process, mapping, watched->own) ? probe(watched, process, mapping) : 0;

        error = r == -EINPROGRESS || !error ? r : error;
    }
    return error;
}

/* An idle process has had no sample, and its first burst would be over before it had names. */
static void publish_idle(struct process *process) {
    struct collector_sample now;

    if (!peek_describe(process->target.tid, &now) || tracker_get_sampled(&now) != process)
        return;
    process->published.wanted = true;
    publish_process(process);
}

static void review_process(pid_t pid) {
    struct process *process = tracker_find(pid);
    struct watched *watched = find(pid);

    if (!process || process->ended != CLOCK_NEVER)
        return;
    if (!watched) {
        watched = g_new(struct watched, 1);
        *watched = (struct watched){.probes = g_ptr_array_new_with_free_func(probes_remove),
                                    .error = -EINPROGRESS};
        g_hash_table_insert(alloc.watched, GINT_TO_POINTER(pid), watched);
    }
    watched->reviewed = alloc.reviewed;

    bool was_unready = watched->error;
    watched->error = equip(watched, process);
    if (was_unready && !watched->error && !process->identified && !process->backlog.preloads)
        publish_idle(process);
}

static gboolean is_unwanted(void *pid, void *watched, void *unused) {
    return ((struct watched *)watched)->reviewed != alloc.reviewed;
}

static bool must_wait(const struct waiter *waiter) {
    for (guint i = 0; i < waiter->pids->len; i++) {
        const struct watched *watched = find(g_array_index(waiter->pids, pid_t, i));

        if (watched && watched->error == -EINPROGRESS)
            return alloc.reviewed < waiter->until;
    }
    return false;
}

static void release_waiters(void) {
    GQueue all = alloc.waiters;

    g_queue_init(&alloc.waiters);
    for (struct waiter *waiter; (waiter = g_queue_pop_head(&all));) {
        if (must_wait(waiter)) {
            g_queue_push_tail(&alloc.waiters, waiter);
            continue;
        }
        waiter->done(waiter->context);
        g_array_unref(waiter->pids);
        g_free(waiter);
    }
}

void alloc_review(void) {
    uint64_t now = clock_now();

    if (now - alloc.reviewed < REVIEW_INTERVAL_NS && !alloc.waiters.length)
        return;
    alloc.reviewed = now;
    alloc.watched = alloc.watched ?: g_hash_table_new_full(NULL, NULL, NULL, free_watched);
    recording_each_wanting(PROFILE_KIND_ALLOC, review_process);
    g_hash_table_foreach_remove(alloc.watched, is_unwanted, NULL);
    release_waiters();
    agents_review();
}

void alloc_settle(const GArray *pids, void (*done)(void *context), void *context) {
    struct waiter waiter = {g_array_copy((GArray *)pids), clock_now() + PATIENCE_NS, done, context};

    g_queue_push_tail(&alloc.waiters, g_memdup2(&waiter, sizeof(waiter)));
    alloc_review();
}

bool alloc_is_wanted(pid_t pid) {
    return find(pid);
}

const char *alloc_source(pid_t pid) {
    const struct watched *watched = find(pid);

    if (!watched)
        return NULL;
    if (watched->error == -EINPROGRESS)
        return "the daemon is still setting that up";
    if (watched->error)
        return g_strerror(-watched->error);
    return watched->own ? "own" : watched->probes->len ? "malloc" : "none";
}
