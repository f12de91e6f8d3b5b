#include "daemon/codemap/span.h"

/* They are searched in a line. Beyond this, a sample that waited that long finds nothing. */
#define RETIRED_MAX 32768

static int compare_spans(const void *a, const void *b) {
    const struct span *left = a;
    const struct span *right = b;

    return (left->start >= right->end) - (left->end <= right->start);
}

void span_map_clear(struct span_map *map, GDestroyNotify free_span) {
    if (!map->live)
        return;
    for (GTreeNode *node = g_tree_node_first(map->live); node; node = g_tree_node_next(node))
        free_span(g_tree_node_value(node));
    g_ptr_array_set_free_func(map->retired, free_span);
    g_clear_pointer(&map->live, g_tree_unref);
    g_clear_pointer(&map->retired, g_ptr_array_unref);
}

size_t span_map_count(const struct span_map *map) {
    return map->live ? (size_t)g_tree_nnodes(map->live) : 0;
}

size_t span_map_count_retired(const struct span_map *map) {
    return map->live ? map->retired->len : 0;
}

void *span_map_next(const struct span_map *map, uint64_t address) {
    const struct span wanted = {address, address + 1};
    GTreeNode *node =
        map->live && address < UINT64_MAX ? g_tree_lower_bound(map->live, &wanted) : NULL;

    return node ? g_tree_node_value(node) : NULL;
}

void *span_map_find(const struct span_map *map, uint64_t start, uint64_t end, uint64_t time) {
    const struct span wanted = {start, end};

    for (struct span *span = span_map_next(map, start); span && span->start < end;
         span = span->end < end ? span_map_next(map, span->end) : NULL)
        if (span->born <= time)
            return span;

    for (size_t i = time == CLOCK_NEVER ? 0 : span_map_count_retired(map); i-- > 0;) {
        struct span *span = map->retired->pdata[i];

        if (compare_spans(span, &wanted) == 0 && span_lives_at(span, time))
            return span;
    }
    return NULL;
}

void span_map_insert(struct span_map *map, struct span *span) {
    if (!map->live)
        *map = (struct span_map){g_tree_new(compare_spans), g_ptr_array_new()};
    g_tree_insert(map->live, span, span);
}

void span_map_retire(struct span_map *map, struct span *span, uint64_t time) {
    g_tree_remove(map->live, span);
    span->died = MAX(time, span->born);
    g_ptr_array_add(map->retired, span);
}

static bool is_wanted(const struct span *span, struct span_horizon horizon) {
    return span->born < span->died &&
           (span->died > horizon.since ||
            (span->born <= horizon.last_fork && span->died > horizon.first_fork));
}

bool span_map_prune(struct span_map *map, struct span_horizon horizon, GDestroyNotify free_span) {
    size_t count = span_map_count_retired(map);
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        struct span *span = map->retired->pdata[i];

        if (count - i <= RETIRED_MAX && is_wanted(span, horizon))
            map->retired->pdata[kept++] = span;
        else
            free_span(span);
    }
    if (kept < count)
        g_ptr_array_set_size(map->retired, (int)kept);
    return kept < count;
}
