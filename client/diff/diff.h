/*
 * A comparison of two profiles. Both go through one query, whose entries the result refers to:
 * give it the baseline's batches and the current ones, finish it, and then ask for rows or a tree.
 *
 * The baseline is scaled by the factor that most functions agree on, so what did not change has a
 * `change` near 0, even if the runs differ in length or another function grew.
 */
#pragma once

#include "client/diff/match.h"
#include "client/query/query.h"

/* Other values of a wanted scale are the factor itself. */
#define DIFF_SCALE_TYPICAL 0.0
#define DIFF_SCALE_TOTAL (-1.0) /* compares shares */

struct diff {
    struct query *query;
    enum profile_kind kind;
    uint64_t samples[DIFF_SIDES];
    uint64_t whole[DIFF_SIDES]; /* their weight */
    bool folds_recursion;

    /* Once finished. */
    struct diff_scale scale;
    struct matching matching;

    /* While it is fed. */
    enum diff_side side;
    uint64_t heaviest[DIFF_SIDES]; /* sample */
    GArray *nodes;                 /* of struct diff_sums, by node of the query: its own */
    GArray *selves, *totals;       /* likewise, by entry */
    GHashTable *calls;             /* own weights, by entry and caller */
};

/* As query_new(), for any `by` that has rows, or QUERY_STACKS for a tree. */
struct diff *diff_new(enum profile_kind kind, enum query_by by, struct shape shape,
                      bool source_maps, bool debug_info);
void diff_free(struct diff *diff);

void diff_add(struct diff *diff, enum diff_side side, const struct profile_batch *batch);

/* Call once. Fails as query_finish() does. */
int diff_finish(struct diff *diff, double wanted_scale);

/* A row, or a node of the merged tree. */
struct diff_row {
    struct diff_owner owner;
    struct diff_amount self, total;
    /* In a tree: */
    uint32_t depth;   /* 0 for a process */
    bool first, last; /* of its parent's visible children */
    bool recursive;   /* a run of recursion was folded into it */
};

struct diff_limits {
    double threshold;   /* hides what has a smaller percentage of the total on both sides */
    bool keeps_marked;  /* but not what is beyond noise, nor the way to it */
    uint32_t max_depth; /* hides nodes that are deeper */
};

/* It owns `rows`. */
struct diff_view {
    GArray *rows; /* of struct diff_row */
    size_t n_hidden;
    size_t n_marked; /* those that are beyond noise, shown or not */
};

/* Of any query but QUERY_STACKS: what grew, what shrank, and then what is within noise. */
struct diff_view diff_flat(const struct diff *diff, struct diff_limits limits);

/*
 * Of QUERY_STACKS: depth first, so a node's parent is the last one before it that is less deep.
 * Branches with something beyond noise come first. Processes of one name, and the tiers of a
 * function, are one node. `rows` is NULL if there are too many nodes to hold.
 */
struct diff_view diff_tree(const struct diff *diff, struct diff_limits limits);

void diff_view_clear(struct diff_view *view);

/* That of its own weight if that is beyond noise, or else that of its total. */
static inline enum diff_verdict diff_row_verdict(const struct diff_row *row) {
    return row->self.verdict ?: row->total.verdict;
}

static inline const struct diff_owner *diff_owner(const struct diff *diff, uint32_t id) {
    return &g_array_index(diff->matching.owners, struct diff_owner, id);
}

/* Whether a total reaches the threshold on either side. */
bool diff_is_large(const struct diff *diff, const struct diff_sums *total, double threshold);

#define auto_diff_view __attribute__((cleanup(diff_view_clear)))
typedef struct diff Diff;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)
