/* The figures of finished collections. Only pauses count: concurrent work stops nobody. */
#pragma once

#include "client/gc/collections.h"

#define GC_BUCKETS 13

/* Percentiles are by nearest rank, so each is the length of a real pause. */
struct gc_figures {
    const char *kind; /* NULL for all */
    size_t count;
    uint64_t total, p50, p90, p99, max;
};

struct gc_phase_sum {
    const char *name;
    uint64_t total;
};

struct gc_summary {
    GPtrArray *pauses; /* of struct gc_entry, the longest first */
    struct gc_figures all;
    GArray *kinds;  /* of struct gc_figures, by falling total */
    GArray *phases; /* of struct gc_phase_sum, likewise */
    size_t buckets[GC_BUCKETS];
    uint64_t concurrent_ns;
    /* Summed over the processes that were watched. */
    size_t n_watched;
    uint64_t watched_ns, paused_ns, lost;
};

/* Bucket i has the pauses that are shorter than this, and not in an earlier one. */
extern const uint64_t gc_bucket_limits[GC_BUCKETS];

struct gc_summary gc_summary_compute(const struct collections *collections);
void gc_summary_clear(struct gc_summary *summary);

#define auto_gc_summary __attribute__((cleanup(gc_summary_clear)))
