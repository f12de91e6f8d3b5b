#include "client/query/calls.h"

#include <glib.h>

#define INITIAL_SIZE 1024
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15) /* 2^64 over the golden ratio */

void calls_init(struct calls *calls) {
    *calls = (struct calls){
        .nodes = g_new0(struct call, INITIAL_SIZE),
        .n_nodes = 1,
        .capacity = INITIAL_SIZE,
        .branches = g_new0(uint32_t, INITIAL_SIZE),
        .n_slots = INITIAL_SIZE,
    };
}

void calls_clear(struct calls *calls) {
    g_clear_pointer(&calls->nodes, g_free);
    g_clear_pointer(&calls->branches, g_free);
}

static bool site_equal(struct site a, struct site b) {
    return a.entry == b.entry && a.tier == b.tier;
}

/* The slot that holds this child, or the empty one where it belongs. */
static uint32_t *find_branch(const struct calls *calls, uint32_t parent, struct site site) {
    uint64_t key = ((uint64_t)site.entry * (TIER_NONE + 1) + site.tier) << 32 | parent;

    for (uint32_t i = (key * HASH_MULTIPLIER) >> 32;; i++) {
        uint32_t *slot = &calls->branches[i & (calls->n_slots - 1)];
        const struct call *node = &calls->nodes[*slot];

        if (!*slot || (node->parent == parent && site_equal(node->site, site)))
            return slot;
    }
}

static void grow_branches(struct calls *calls) {
    g_autofree uint32_t *old = calls->branches;
    uint32_t n_old = calls->n_slots;

    calls->n_slots *= 2;
    calls->branches = g_new0(uint32_t, calls->n_slots);
    for (uint32_t i = 0; i < n_old; i++) {
        const struct call *node = &calls->nodes[old[i]];

        if (old[i])
            *find_branch(calls, node->parent, node->site) = old[i];
    }
}

static bool reserve_node(struct calls *calls) {
    if (calls->n_nodes < calls->capacity)
        return true;

    struct call *nodes = NULL;
    if (calls->capacity < CALLS_MAX)
        nodes = g_try_renew(struct call, calls->nodes, (size_t)calls->capacity * 2);
    if (!nodes) {
        calls->full = true;
        return false;
    }
    calls->nodes = nodes;
    calls->capacity *= 2;
    return true;
}

uint32_t calls_child(struct calls *calls, uint32_t parent, struct site site) {
    uint32_t first = calls->nodes[parent].child;
    uint32_t *slot = NULL;

    if (first) {
        if (site_equal(calls->nodes[first].site, site))
            return first;
        slot = find_branch(calls, parent, site);
        if (*slot)
            return *slot;
    }
    if (calls->full || !reserve_node(calls))
        return parent;

    uint32_t id = calls->n_nodes++;
    uint32_t *link = first ? &calls->nodes[first].sibling : &calls->nodes[parent].child;

    calls->nodes[id] = (struct call){.parent = parent, .sibling = *link, .site = site};
    *link = id;
    if (slot) {
        *slot = id;
        if (++calls->n_branches > calls->n_slots / 2)
            grow_branches(calls);
    }
    return id;
}

void calls_finish(struct calls *calls) {
    g_clear_pointer(&calls->branches, g_free);
    for (uint32_t id = calls->n_nodes - 1; id > 0; id--)
        calls->nodes[calls->nodes[id].parent].ns += calls->nodes[id].ns;
}
