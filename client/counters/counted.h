/*
 * The exact block counts that profiles hold: the latest reading of each array of counters.
 * Records are not trusted, and strings are a target's bytes.
 */
#pragma once

#include "client/counters/runs.h"

#define COUNTED_BYTES_MAX (UINT64_C(1) << 30)

/* One array. */
struct counted {
    uint64_t id;
    uint32_t pid;
    uint64_t process;      /* its profile_process_key() */
    uint32_t function;     /* an entry */
    uint64_t read, listed; /* the wall times of its two records */
    uint64_t total;
    GVariant *record;  /* NULL if only a listing was found */
    GVariant *listing; /* its record, or NULL */
};

/* Owns everything in it but the tally. */
struct counts {
    struct tally *tally;
    GHashTable *all; /* of struct counted */
    struct runs *runs;
    uint64_t bytes;
    bool full;
};

struct counts *counts_new(struct tally *tally);
void counts_free(struct counts *counts);

/* A visitor that fills both it and its tally. */
struct profile_visitor counts_visitor(struct counts *counts);

struct counted_block {
    uint32_t id, offset, size; /* a size of 0 is unknown */
    uint32_t n_successors;
    const uint32_t *successors;
    uint64_t count;
    bool is_placed;        /* in the code, so that `sampled` means something */
    struct weight sampled; /* self time */
};

/* All that is shown of one. It borrows from that, and owns the rest. */
struct counted_view {
    const struct counted *counted;
    uint64_t since, freed; /* wall times; the second may be 0 */
    uint64_t address;
    uint8_t tier;
    const char *variant;
    char *schedule, *listing; /* printable, but for tabs and newlines */
    struct weight sampled;
    struct counted_block *blocks; /* the highest count first */
    size_t n_blocks;
};

struct counted_view counted_view(const struct counts *counts, const struct counted *counted);
void counted_view_clear(struct counted_view *view);

#define auto_counted_view __attribute__((cleanup(counted_view_clear)))

static inline uint64_t counted_add(uint64_t a, uint64_t b) {
    return a + MIN(b, UINT64_MAX - a);
}

typedef struct counts Counts;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Counts, counts_free)
