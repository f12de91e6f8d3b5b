/*
 * Address ranges with lifetimes, so that a sample finds what was there when it was taken. Mappings
 * and regions of generated code both start with a span.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/clock.h"

struct span {
    uint64_t start;
    uint64_t end;
    uint64_t born;
    uint64_t died;      /* CLOCK_NEVER while it is live */
    uint64_t published; /* since when the collector has had its unwind table, or CLOCK_NEVER */
};

/* Owns its spans. Live ones do not overlap. All zeros is an empty map. */
struct span_map {
    GTree *live;
    GPtrArray *retired;
};

/* The times that may still be asked about: from `since` on, and those at which children forked. */
struct span_horizon {
    uint64_t since;
    uint64_t first_fork;
    uint64_t last_fork;
};

static inline struct span span_new(uint64_t start, uint64_t end, uint64_t born) {
    return (struct span){start, end, born, CLOCK_NEVER, CLOCK_NEVER};
}

static inline bool span_lives_at(const struct span *span, uint64_t time) {
    return span->born <= time && time < span->died;
}

void span_map_clear(struct span_map *map, GDestroyNotify free_span);
size_t span_map_count(const struct span_map *map);
size_t span_map_count_retired(const struct span_map *map);

/* Some span that overlapped the range at `time`, which is CLOCK_NEVER for any live one. */
void *span_map_find(const struct span_map *map, uint64_t start, uint64_t end, uint64_t time);

/* The lowest live span that ends above `address`. */
void *span_map_next(const struct span_map *map, uint64_t address);

/* The range must be free. */
void span_map_insert(struct span_map *map, struct span *span);
void span_map_retire(struct span_map *map, struct span *span, uint64_t time);

/* Frees the retired spans that are past the horizon, or the cap. Returns whether there were any. */
bool span_map_prune(struct span_map *map, struct span_horizon horizon, GDestroyNotify free_span);
