/*
 * Every selected stack, merged into one tree, from which the views are computed.
 *
 * Node 0 is the root, and stands for no frame. A parent's id is lower than its child's.
 *
 * A tree may fold recursion. A call then goes back to an earlier call of its entry, unless some
 * entry made its first appearance between them: a b a b c becomes a b c. So each entry keeps its
 * total and its self time, and each call that is left was made.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "client/query/lineage.h"
#include "lib/profile/vocabulary.h"

#define CALLS_ID_BITS 28
#define CALLS_MAX (UINT32_C(1) << CALLS_ID_BITS) /* nodes */
#define TIER_BITS 4
#define TIER_NONE PROFILE_TIER_COUNT /* of what is not code, such as a process */

/* An entry, running in one tier, with a frame of its own or in its caller's. */
struct site {
    uint32_t entry : 31 - TIER_BITS;
    uint32_t tier : TIER_BITS;
    uint32_t inlined : 1;
};

struct call {
    uint64_t ns; /* self time, which calls_finish() turns into total time */
    uint32_t parent : CALLS_ID_BITS;
    uint32_t repeat : 1;    /* its entry is also above it */
    uint32_t recursive : 1; /* deeper calls of its entry were folded into it */
    struct site site;
};

struct call_link {
    uint32_t child; /* the first, or 0 */
    uint32_t sibling;
};

struct calls {
    struct call *nodes;
    struct call_link *links; /* by node, once finished */
    uint32_t n_nodes;
    uint32_t capacity;
    bool full; /* a node was refused, so the tree is of no use */
    bool folds_recursion;
    struct lineage lineage; /* of the node that was last added to */

    /* Most nodes come right after their parent. Only the others are in this hash table. */
    struct call_slot *branches;
    uint32_t n_branches;
    uint32_t n_slots;
};

/* The time of a row or a node of a view. */
struct times {
    uint64_t total_ns;
    uint64_t self_ns;
    uint64_t total_tiers[TIER_NONE + 1];
    uint64_t self_tiers[TIER_NONE + 1];
};

void calls_init(struct calls *calls, bool folds_recursion);
void calls_clear(struct calls *calls);

/* Leaves only the root, in a tree that is no longer finished. */
void calls_restart(struct calls *calls);

/* Finds or adds a child, or what that folds into. It may move `nodes`. */
uint32_t calls_child(struct calls *calls, uint32_t parent, struct site site);

/* Call one of these once, after the last node is added. */
void calls_finish(struct calls *calls);
/* Adds the tree to `sums`, by entry. Only an entry's outermost call adds to its total. */
void calls_sum(struct calls *calls, struct times *sums);

static inline uint64_t calls_self(const struct calls *calls, uint32_t id) {
    uint64_t ns = calls->nodes[id].ns;

    for (uint32_t child = calls->links[id].child; child; child = calls->links[child].sibling)
        ns -= calls->nodes[child].ns;
    return ns;
}

static inline void times_add(struct times *times, unsigned tier, uint64_t total, uint64_t self) {
    times->total_ns += total;
    times->self_ns += self;
    times->total_tiers[tier] += total;
    times->self_tiers[tier] += self;
}
