/*
 * Bun rewrites each file before the engine sees it, and keeps a source map in its memory. This
 * takes a place in the rewritten text back to the file. The memory is hostile.
 */
#pragma once

#include "daemon/runtime/jsc/heap.h"

/* All zeros has found nothing yet. */
struct jsc_bun {
    uint32_t machine; /* Bun's own VM, in a global object */
    uint32_t table;   /* its source maps, in that */
    uint32_t searches;
    GHashTable *marks; /* by map, places from which its text can be decoded */
};

/* From 0. */
struct jsc_place {
    uint32_t line;
    uint32_t column;
};

void jsc_bun_free(struct jsc_bun *bun);

/* Leaves `place` as it is if `global`'s VM has no map of `path`, or that cannot be read. */
void jsc_bun_map(struct jsc_bun *bun, struct memory *memory, uint64_t global, const char *path,
                 struct jsc_place *place);
