/*
 * Sums the batches of any number of profiles into counters, and either one tree of calls, the
 * times of each entry, or how each owner was compiled. It is given samples of one kind, and every
 * time in it is a sum of their weights, in that kind's unit.
 */
#pragma once

#include "client/query/counters.h"
#include "client/query/graft.h"
#include "client/query/tiers.h"

/* The values of --by. Ends with NULL. */
extern const char *const query_by_names[];

struct query {
    enum query_by by;
    struct shape shape;
    struct sourcemaps *sourcemaps; /* or NULL if none are applied */
    struct natives *natives;       /* or NULL if no debug information is read */
    struct entries *entries;
    struct calls calls;  /* once finished, empty unless it is QUERY_STACKS */
    GArray *sums;        /* of struct times, by entry; what the QUERY_BY kinds are left with */
    struct tiers *tiers; /* for QUERY_TIERS */
    bool keeps_tiers;    /* in QUERY_STACKS, as in sums, the time of hidden frames keeps its tier */

    /* All but `selected_ns` leave out the samples that are not in focus. */
    struct counters counters;
    uint64_t category_ns[CATEGORY_COUNT];
    uint64_t selected_ns;

    /* May be set. With QUERY_STACKS the node lasts. */
    void (*placed)(void *context, const struct profile_batch *batch,
                   const struct profile_sample *sample, uint32_t node);
    /* Otherwise it lasts until this, which may be set too. */
    void (*draining)(void *context, const struct calls *calls);
    void *placed_context;
    uint64_t n_segments; /* how often the tables of names have started again */

    struct sites *sites;
    struct categories *categories;
    struct graft graft;
    GArray *focused; /* the samples of one batch */
};

struct query *query_new(enum query_by by, struct shape shape, bool source_maps, bool debug_info);
void query_free(struct query *query);

void query_add(struct query *query, const struct profile_batch *batch);

/* The tier of a sample's innermost frame, or TIER_NONE. */
unsigned innermost_tier(const struct profile_batch *batch, const struct profile_sample *sample);

/* Call once, before any view. Returns 0, or -ENOMEM if there were too many distinct stacks. */
int query_finish(struct query *query);

/* Logs which source maps and debug information could not be applied. */
void query_warn(const struct query *query);

/* Forgets the samples of a finished QUERY_STACKS, and keeps the entries and what named them. */
void query_restart(struct query *query);

#define QUERY_TOO_LARGE                                                                            \
    "too many distinct stacks to hold in memory; select fewer with --since, --until or --pid"

typedef struct query Query;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)
