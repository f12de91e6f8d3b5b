#include "client/trace/scopes.h"

#include "client/query/category.h"
#include "lib/base/clock.h"

/* A thread that has had no sample for longer may well have left its scopes and come back. */
#define GAP_MAX_NS (100 * NS_PER_MS)

struct thread {
    const struct gc_subject *subject;
    uint32_t tid;
    uint64_t latest;
    GArray *open; /* of guint: places in the runs, the outermost first */
};

static guint hash_thread(const void *thread) {
    return ((const struct thread *)thread)->tid;
}

static gboolean equal_threads(const void *left, const void *right) {
    const struct thread *a = left, *b = right;

    return a->subject == b->subject && a->tid == b->tid;
}

static void free_thread(void *thread) {
    g_array_unref(((struct thread *)thread)->open);
    g_free(thread);
}

struct scope_runs scope_runs_make(struct collections *collections) {
    return (struct scope_runs){collections, g_array_new(FALSE, FALSE, sizeof(struct scope_run)),
                               g_hash_table_new_full(hash_thread, equal_threads, free_thread, NULL),
                               g_array_new(FALSE, TRUE, sizeof(uint32_t))};
}

void scope_runs_clear(struct scope_runs *runs) {
    g_array_unref(runs->runs);
    g_hash_table_unref(runs->threads);
    g_array_unref(runs->innermost);
}

static const uint32_t *index_stacks(GArray *innermost, const struct profile_batch *batch) {
    uint32_t first = batch->new_stacks ? 1 : MAX(innermost->len, 1);
    uint32_t *nodes = (void *)g_array_set_size(innermost, MAX(batch->n_stacks, 1))->data;

    for (uint32_t id = first; id < batch->n_stacks; id++)
        nodes[id] = frame_is_scope(&batch->frames[batch->stacks[id].frame])
                        ? id
                        : nodes[batch->stacks[id].parent];
    return nodes;
}

static struct thread *find_thread(struct scope_runs *runs, const struct profile_batch *batch,
                                  uint32_t id) {
    struct thread wanted = {collections_subject(runs->collections, batch, id),
                            batch->threads[id].tid};
    struct thread *thread = g_hash_table_lookup(runs->threads, &wanted);

    if (!thread) {
        wanted.open = g_array_new(FALSE, FALSE, sizeof(guint));
        thread = g_memdup2(&wanted, sizeof(wanted));
        g_hash_table_add(runs->threads, thread);
    }
    return thread;
}

static struct scope_run *open_run(const struct scope_runs *runs, const struct thread *thread,
                                  guint depth) {
    return &g_array_index(runs->runs, struct scope_run, g_array_index(thread->open, guint, depth));
}

/* A sample stands for the time up to it. `names` has the innermost first. */
static void add_sample(struct scope_runs *runs, const struct profile_batch *batch,
                       const struct profile_sample *sample, const GPtrArray *names) {
    struct thread *thread = find_thread(runs, batch, sample->thread);
    uint64_t start = MAX(sample->time - MIN(sample->weight, sample->time), thread->latest);

    if (sample->time <= thread->latest)
        return;
    g_array_set_size(thread->open,
                     start - thread->latest > GAP_MAX_NS ? 0 : MIN(thread->open->len, names->len));
    for (guint depth = 0; depth < names->len; depth++) {
        const char *name = names->pdata[names->len - 1 - depth];

        if (depth >= thread->open->len || open_run(runs, thread, depth)->name != name) {
            struct scope_run run = {
                thread->subject, thread->tid,
                collections_keep(runs->collections, batch->threads[sample->thread].name), name,
                start};

            g_array_append_val(g_array_set_size(thread->open, depth), runs->runs->len);
            g_array_append_val(runs->runs, run);
        }
        open_run(runs, thread, depth)->end = sample->time;
    }
    thread->latest = sample->time;
}

void scope_runs_add(struct scope_runs *runs, const struct profile_batch *batch) {
    const uint32_t *innermost = index_stacks(runs->innermost, batch);
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (const struct profile_sample *each = batch->samples;
         each < batch->samples + batch->n_samples; each++) {
        if (each->kind != PROFILE_KIND_CPU || each->count != 1)
            continue;
        g_ptr_array_set_size(names, 0);
        for (uint32_t node = innermost[each->stack]; node;
             node = innermost[batch->stacks[node].parent])
            g_ptr_array_add(
                names, (void *)collections_keep(
                           runs->collections,
                           batch->owners[batch->frames[batch->stacks[node].frame].owner].name));
        add_sample(runs, batch, each, names);
    }
}
