#include "client/html/timeline.h"

#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/order.h"

#define MERGE_AT_MIN (1 << 20)

/* Each width divides the next, so that buckets merge whole, and a second or a minute is one. */
static uint64_t wider(uint64_t width) {
    static const uint64_t widths_ms[] = {2, 10, 20, 100, 200, 1000, 2000, 10000, 20000, 60000};

    for (size_t i = 0; i < G_N_ELEMENTS(widths_ms); i++)
        if (widths_ms[i] * NS_PER_MS > width)
            return widths_ms[i] * NS_PER_MS;
    return width * 2;
}

static uint64_t count_buckets(const struct timeline *timeline) {
    return timeline->span.last / timeline->bucket_ns - timeline->span.first / timeline->bucket_ns +
           1;
}

static int compare_cells(const void *left, const void *right) {
    const struct timeline_cell *a = left, *b = right;

    return ascending(a->node, b->node) ?: ascending(a->thread, b->thread) ?: ascending(a->time, b->time);
}

static void merge_cells(struct timeline *timeline) {
    struct timeline_cell *cells = (void *)timeline->cells->data;
    guint kept = 0;

    while (timeline->bucket_ns < timeline->grain_ns ||
           count_buckets(timeline) > TIMELINE_BUCKETS_MAX)
        timeline->bucket_ns = wider(timeline->bucket_ns);
    for (guint i = 0; i < timeline->cells->len; i++)
        cells[i].time -= cells[i].time % timeline->bucket_ns;
    qsort(cells, timeline->cells->len, sizeof(*cells), compare_cells);

    for (guint i = 1; i < timeline->cells->len; i++) {
        if (compare_cells(&cells[kept], &cells[i]) == 0) {
            cells[kept].weight += cells[i].weight;
            cells[kept].count += cells[i].count;
        } else {
            cells[++kept] = cells[i];
        }
    }
    g_array_set_size(timeline->cells, kept + 1);
    timeline->merge_at = MAX(MERGE_AT_MIN, 2 * timeline->cells->len);
}

static guint hash_thread(const void *data) {
    const struct timeline_thread *thread = data;

    return thread->tid + g_direct_hash(thread->name);
}

static gboolean equal_threads(const void *left, const void *right) {
    const struct timeline_thread *a = left, *b = right;

    return a->process == b->process && a->tid == b->tid && a->name == b->name;
}

static uint32_t find_thread(struct timeline *timeline, const struct profile_batch *batch,
                            uint32_t id) {
    const struct profile_thread *thread = &batch->threads[id];
    const char *name = *thread->name ? thread->name : batch->processes[thread->process].comm;
    struct timeline_thread wanted = {
        .process = sites_thread(timeline->query->sites, id, TIER_NONE).entry,
        .tid = thread->tid,
        .name = collections_keep(timeline->collections, name),
        .subject = collections_subject(timeline->collections, batch, id),
    };
    void *index = GUINT_TO_POINTER(timeline->threads->len);

    if (!g_hash_table_contains(timeline->known, &wanted)) {
        struct timeline_thread *kept = g_memdup2(&wanted, sizeof(wanted));

        g_ptr_array_add(timeline->threads, kept);
        g_hash_table_insert(timeline->known, kept, index);
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(timeline->known, &wanted));
}

static void on_placed(void *context, const struct profile_batch *batch,
                      const struct profile_sample *sample, uint32_t node) {
    struct timeline *timeline = context;
    uint32_t *thread = &g_array_index(timeline->by_id, uint32_t, sample->thread);

    if (!*thread)
        *thread = find_thread(timeline, batch, sample->thread) + 1;
    /* Old history is kept as totals by the minute, and long waits in slices of a second. */
    if (sample->count > 1)
        timeline->grain_ns = NS_PER_MINUTE;
    else if (sample->kind == PROFILE_KIND_OFF_CPU)
        timeline->grain_ns = MAX(timeline->grain_ns, NS_PER_S);
    profile_span_include(&timeline->span, sample->time);

    struct timeline_cell cell = {sample->time, sample->weight, sample->count, node, *thread - 1};
    if (g_array_append_val(timeline->cells, cell)->len >= timeline->merge_at)
        merge_cells(timeline);
}

struct timeline *timeline_new(struct query *query, struct collections *collections) {
    struct timeline *timeline = g_new(struct timeline, 1);

    *timeline = (struct timeline){
        .cells = g_array_new(false, false, sizeof(struct timeline_cell)),
        .threads = g_ptr_array_new_with_free_func(g_free),
        .bucket_ns = NS_PER_MS,
        .query = query,
        .collections = collections,
        .span = PROFILE_SPAN_EMPTY,
        .merge_at = MERGE_AT_MIN,
        .known = g_hash_table_new(hash_thread, equal_threads),
        .by_id = g_array_new(false, true, sizeof(uint32_t)),
    };
    query->placed = on_placed;
    query->placed_context = timeline;
    return timeline;
}

void timeline_free(struct timeline *timeline) {
    if (!timeline)
        return;
    g_array_unref(timeline->cells);
    g_hash_table_unref(timeline->known);
    g_ptr_array_unref(timeline->threads);
    g_array_unref(timeline->by_id);
    g_free(timeline);
}

void timeline_follow(struct timeline *timeline, const struct profile_batch *batch) {
    if (batch->new_names)
        g_array_set_size(timeline->by_id, 0);
    g_array_set_size(timeline->by_id, batch->n_threads);
}

void timeline_finish(struct timeline *timeline, const uint32_t *ranks) {
    struct timeline_cell *cells = (void *)timeline->cells->data;

    if (!timeline->cells->len)
        return;
    COLLECTIONS_FOR_EACH (entry, timeline->collections)
        profile_span_include(&timeline->span, entry->start);
    for (guint i = 0; i < timeline->cells->len; i++)
        cells[i].node = ranks[cells[i].node];
    merge_cells(timeline);

    timeline->start = timeline->span.first - timeline->span.first % timeline->bucket_ns;
    timeline->n_buckets = count_buckets(timeline);
    for (guint i = 0; i < timeline->cells->len; i++)
        cells[i].time = (cells[i].time - timeline->start) / timeline->bucket_ns;
}
