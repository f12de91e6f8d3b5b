#include "client/query/calls.h"

#include <glib.h>
#include <xxhash.h>

#define INITIAL_SIZE 1024

/* With the hash at hand, neither a collision nor growing has to fetch a node from memory. */
struct call_slot {
    uint32_t id; /* 0 if empty */
    uint32_t hash;
};

void calls_init(struct calls *calls) {
    *calls = (struct calls){
        .nodes = g_new0(struct call, INITIAL_SIZE),
        .n_nodes = 1,
        .capacity = INITIAL_SIZE,
        .branches = g_new0(struct call_slot, INITIAL_SIZE),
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

static uint32_t branch_hash(uint32_t parent, struct site site) {
    uint64_t key = (uint64_t)parent << 32 | (uint64_t)site.entry << TIER_BITS | site.tier;

    return (uint32_t)XXH3_64bits(&key, sizeof(key));
}

/* The slot that holds this child, or the empty one where it belongs. */
static struct call_slot *find_branch(const struct calls *calls, uint32_t parent, struct site site) {
    uint32_t hash = branch_hash(parent, site);

    for (uint32_t i = hash;; i++) {
        struct call_slot *slot = &calls->branches[i & (calls->n_slots - 1)];
        const struct call *node = &calls->nodes[slot->id];

        if (!slot->id) {
            slot->hash = hash;
            return slot;
        }
        if (slot->hash == hash && node->parent == parent && site_equal(node->site, site))
            return slot;
    }
}

static void grow_branches(struct calls *calls) {
    g_autofree struct call_slot *old = calls->branches;
    uint32_t n_old = calls->n_slots;

    calls->n_slots *= 2;
    calls->branches = g_new0(struct call_slot, calls->n_slots);
    for (uint32_t i = 0; i < n_old; i++) {
        uint32_t place = old[i].hash;

        if (!old[i].id)
            continue;
        while (calls->branches[place & (calls->n_slots - 1)].id)
            place++;
        calls->branches[place & (calls->n_slots - 1)] = old[i];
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
    struct call_slot *slot = NULL;

    if (first) {
        if (site_equal(calls->nodes[first].site, site))
            return first;
        slot = find_branch(calls, parent, site);
        if (slot->id)
            return slot->id;
    }
    if (calls->full || !reserve_node(calls))
        return parent;

    uint32_t id = calls->n_nodes++;
    uint32_t *link = first ? &calls->nodes[first].sibling : &calls->nodes[parent].child;

    calls->nodes[id] = (struct call){.parent = parent, .sibling = *link, .site = site};
    *link = id;
    if (slot) {
        slot->id = id;
        if (++calls->n_branches > calls->n_slots / 4 * 3)
            grow_branches(calls);
    }
    return id;
}

void calls_finish(struct calls *calls) {
    g_clear_pointer(&calls->branches, g_free);
    for (uint32_t id = calls->n_nodes - 1; id > 0; id--)
        calls->nodes[calls->nodes[id].parent].ns += calls->nodes[id].ns;
}

void calls_sum(const struct calls *calls, struct times *sums, size_t n_entries) {
    g_autofree uint32_t *active = g_new0(uint32_t, n_entries);
    const struct call *nodes = calls->nodes;

    for (uint32_t id = nodes[0].child; id;) {
        struct site site = nodes[id].site;
        uint64_t total = active[site.entry]++ ? 0 : nodes[id].ns;

        times_add(&sums[site.entry], site.tier, total, calls_self(calls, id));
        if (nodes[id].child) {
            id = nodes[id].child;
            continue;
        }
        for (; id; id = nodes[id].parent) {
            active[nodes[id].site.entry]--;
            if (nodes[id].sibling)
                break;
        }
        id = nodes[id].sibling;
    }
}
