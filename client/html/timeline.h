/*
 * When, and on which thread, each node of a query's tree got its weight.
 *
 * Time is cut into at most TIMELINE_BUCKETS_MAX buckets, which widen as the span grows, and samples
 * that share a node, a thread and a bucket become one cell. So a long history costs only what is
 * distinct in it.
 */
#pragma once

#include "client/gc/collections.h"
#include "client/query/query.h"

#define TIMELINE_BUCKETS_MAX 4096

struct timeline_cell {
    uint64_t time; /* wall; once finished, the number of its bucket */
    uint64_t weight;
    uint64_t count;
    uint32_t node;
    uint32_t thread;
};

struct timeline_thread {
    uint32_t process; /* an entry of the query */
    uint32_t tid;
    const char *name; /* printable */
    const struct gc_subject *subject;
};

struct timeline {
    GArray *cells;
    GPtrArray *threads;
    uint64_t bucket_ns;
    uint64_t start; /* once finished, the wall time at which bucket 0 begins */
    uint32_t n_buckets;

    struct query *query;
    struct collections *collections;
    struct profile_span span;
    uint64_t grain_ns; /* the samples' times are no finer */
    guint merge_at;    /* this many cells */
    GHashTable *known; /* each thread's index */
    GArray *by_id;     /* the same, plus one, by a batch's ids */
};

/* Listens to a QUERY_STACKS that folds no recursion. Borrows both. */
struct timeline *timeline_new(struct query *query, struct collections *collections);
void timeline_free(struct timeline *timeline);

/* Call with each batch, after `collections` has it and before the query does. */
void timeline_follow(struct timeline *timeline, const struct profile_batch *batch);

/* Gives each cell the node `ranks[node]`, and sorts them by it. Call once. */
void timeline_finish(struct timeline *timeline, const uint32_t *ranks);

typedef struct timeline Timeline;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)
