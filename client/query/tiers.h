/*
 * How each managed owner ran, how often it was compiled, and what its runtime says about it.
 *
 * Counts are those of the one process, or isolate, that has the most: a hundred processes that each
 * compile a function once are no loop.
 */
#pragma once

#include "client/query/category.h"
#include "client/query/sites.h"

#define TIERS_REMARKS_MAX 64 /* listed for one owner; further ones are still counted */

struct tiers_remark {
    enum profile_remark kind;
    const char *reason; /* a target's bytes */
    uint32_t count;
};

struct tiers_row {
    uint32_t entry;
    bool sampled; /* it was on some stack */
    uint64_t ns;  /* with it as the innermost managed frame, so with the engine time it caused */
    uint64_t tier_ns[TIER_NONE + 1];
    uint64_t low_ns; /* in its own code, below a tier that its runtime has */
    uint64_t osr_ns;
    uint64_t last_time; /* of its latest sample, which the next three describe */
    const char *last_variant;
    unsigned last_tier;
    bool last_osr;
    uint32_t compilations;
    uint32_t deoptimizations;
    GArray *remarks; /* of struct tiers_remark */
};

struct tiers;

/* Borrows everything. Whoever adds a batch has had the last two follow it. */
struct tiers *tiers_new(struct entries *entries, struct sites *sites,
                        const struct categories *categories);
void tiers_free(struct tiers *tiers);

void tiers_add(struct tiers *tiers, const struct profile_batch *batch);
void tiers_add_remark(struct tiers *tiers, const struct profile_batch *tables,
                      const struct profile_record *record);

/* A new array of borrowed rows, in no order. */
GPtrArray *tiers_rows(const struct tiers *tiers);
