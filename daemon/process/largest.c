#include "daemon/process/largest.h"

/* A runtime is never small. The largest binaries are tried, and then as many again. */
#define RUNTIME_CANDIDATES 6
#define PRELOADED_SIZE_MIN (2U << 20)

static int by_falling_size(const void *left, const void *right) {
    const struct span *a = *(const struct span *const *)left;
    const struct span *b = *(const struct span *const *)right;

    return (a->end - a->start < b->end - b->start) - (a->end - a->start > b->end - b->start);
}

static bool is_loaded(struct process *process, struct mapping *mapping) {
    if (!process->backlog.preloads)
        return process_place(process, mapping).place != UNWIND_PLACE_PENDING;
    return mapping->span.end - mapping->span.start < PRELOADED_SIZE_MIN ||
           mapping_place(mapping, &process->target).place != UNWIND_PLACE_PENDING;
}

bool largest_are_loaded(struct process *process) {
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    bool loaded = true;

    for (struct mapping *mapping = span_map_next(&process->space.mappings, 0); mapping;
         mapping = span_map_next(&process->space.mappings, mapping->span.end))
        if (mapping->file)
            g_ptr_array_add(files, mapping);
    g_ptr_array_sort(files, by_falling_size);
    for (guint i = 0; i < MIN(files->len, 2 * RUNTIME_CANDIDATES); i++) {
        if (i == RUNTIME_CANDIDATES && (!loaded || process->runtime || process->backlog.preloads))
            break;
        loaded &= is_loaded(process, files->pdata[i]);
    }
    return loaded;
}
