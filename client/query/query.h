/*
 * Sums the batches of any number of profiles into counters, and either one tree of calls or
 * the times of each entry.
 *
 * Each frame and each stack of a segment is translated once, and only if a sample uses it.
 * Where source maps apply, that is once for each process.
 */
#pragma once

#include "client/query/calls.h"
#include "client/query/counters.h"
#include "client/query/entry.h"
#include "client/sourcemap/sourcemaps.h"

/* What the nodes of the tree are. */
enum query_by {
    /* Each frame is a node that stands for this. */
    QUERY_BY_OWNER,
    QUERY_BY_LINE,
    QUERY_BY_MODULE,
    QUERY_BY_TIER,
    /* Each sample is a single node, with the tier of its innermost frame. */
    QUERY_BY_THREAD,
    QUERY_BY_PROCESS,
    QUERY_BY_CGROUP,
    /* Owners, below their process and any mark of truncation. */
    QUERY_STACKS,
    QUERY_COUNTERS, /* no tree */
};

/* The values of --by. Ends with NULL. */
extern const char *const query_by_names[];

struct query {
    enum query_by by;
    struct sourcemaps *sourcemaps; /* or NULL if none are applied */
    struct entries *entries;
    struct calls calls; /* once finished, empty unless it is QUERY_STACKS */
    GArray *sums;       /* of struct times, by entry; what the other kinds are left with */
    struct counters counters;
    struct translation *translation; /* of the current segment's ids */
};

struct query *query_new(enum query_by by, bool source_maps);
void query_free(struct query *query);

void query_add(struct query *query, const struct profile_batch *batch);

/* Call once, before any view. Returns 0, or -ENOMEM if there were too many distinct stacks. */
int query_finish(struct query *query);

typedef struct query Query;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)
