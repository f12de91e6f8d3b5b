/*
 * Every selected stack, merged into one tree, from which the views are computed.
 *
 * Node 0 is the root, and stands for no frame. A parent's id is lower than its child's.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/profile/vocabulary.h"

#define CALLS_MAX (UINT32_C(1) << 28) /* nodes */
#define TIER_BITS 4
#define TIER_NONE PROFILE_TIER_COUNT /* of what is not code, such as a process */

/* An entry, running in one tier. */
struct site {
    uint32_t entry : 32 - TIER_BITS;
    uint32_t tier : TIER_BITS;
};

struct call {
    uint64_t ns; /* self time, which calls_finish() turns into total time */
    uint32_t parent;
    uint32_t child; /* the first, or 0 */
    uint32_t sibling;
    struct site site;
};

struct calls {
    struct call *nodes;
    uint32_t n_nodes;
    uint32_t capacity;
    bool full; /* a node was refused, so the tree is of no use */

    /* Most nodes have one child. Only the others' later children are in this hash table. */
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

void calls_init(struct calls *calls);
void calls_clear(struct calls *calls);

/* Finds or adds a child, which may move `nodes`. */
uint32_t calls_child(struct calls *calls, uint32_t parent, struct site site);

/* Call once, after the last node is added. */
void calls_finish(struct calls *calls);

/* Adds a finished tree to `sums`, by entry. Only an entry's outermost call adds to its total. */
void calls_sum(const struct calls *calls, struct times *sums, size_t n_entries);

static inline uint64_t calls_self(const struct calls *calls, uint32_t id) {
    uint64_t ns = calls->nodes[id].ns;

    for (uint32_t child = calls->nodes[id].child; child; child = calls->nodes[child].sibling)
        ns -= calls->nodes[child].ns;
    return ns;
}

static inline void times_add(struct times *times, unsigned tier, uint64_t total, uint64_t self) {
    times->total_ns += total;
    times->self_ns += self;
    times->total_tiers[tier] += total;
    times->self_tiers[tier] += self;
}
