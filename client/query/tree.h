/*
 * The call tree and its inverse, from a finished QUERY_STACKS.
 *
 * Neither is built: each node is worked out when its turn comes, so what is hidden costs nothing,
 * and memory does not grow with the output.
 */
#pragma once

#include "client/query/query.h"

struct tree_shape {
    bool inverted;      /* from the innermost frames to their callers */
    uint64_t min_ns;    /* hides nodes whose total is less */
    uint32_t max_depth; /* hides nodes that are deeper */
    bool near_callers;  /* shows the main callers of a visible function, even under `min_ns` */
};

struct tree_node {
    uint32_t entry;
    uint32_t depth; /* 0 at the top */
    bool first;     /* of its parent's visible children */
    bool last;
    bool recursive; /* a run of recursion was folded into it */
    struct times times;
    uint64_t inlined_ns; /* the part of its total in which it was inlined into its caller */
    uint64_t hidden_ns;  /* the total of its hidden children */
};

struct tree_visitor {
    void (*node)(void *context, const struct tree_node *node);
    void *context;
    /* For each entry, the one to count it as. If NULL, small processes of one name are merged. */
    const uint32_t *aliases;
};

/* Visits depth first, heaviest child first. May add entries. Returns the time that is hidden. */
uint64_t tree_walk(struct query *query, const struct tree_shape *shape,
                   const struct tree_visitor *visitor);
