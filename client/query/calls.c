#include "client/query/calls.h"

#include <glib.h>

#define INITIAL_SIZE 1024
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* With the hash at hand, neither a collision nor growing has to fetch a node from memory. */
struct call_slot {
    uint32_t id; /* 0 if empty */
    uint32_t hash;
};

void calls_init(struct calls *calls, bool folds_recursion) {
    *calls = (struct calls){
        .nodes = g_new0(struct call, INITIAL_SIZE),
        .n_nodes = 1,
        .capacity = INITIAL_SIZE,
        .folds_recursion = folds_recursion,
        .branches = g_new0(struct call_slot, INITIAL_SIZE),
        .n_slots = INITIAL_SIZE,
    };
    calls->nodes[0].site.tier = TIER_NONE;
    lineage_init(&calls->lineage);
}

void calls_clear(struct calls *calls) {
    g_clear_pointer(&calls->nodes, g_free);
    g_clear_pointer(&calls->links, g_free);
    g_clear_pointer(&calls->branches, g_free);
    lineage_clear(&calls->lineage);
}

void calls_restart(struct calls *calls) {
    lineage_move(&calls->lineage, calls->nodes, 0);
    g_clear_pointer(&calls->links, g_free);
    g_free(calls->branches);
    calls->branches = g_new0(struct call_slot, calls->n_slots);
    calls->n_branches = 0;
    calls->n_nodes = 1;
    calls->nodes[0].ns = 0;
    calls->full = false;
}

static bool site_equal(struct site a, struct site b) {
    return a.entry == b.entry && a.tier == b.tier && a.inlined == b.inlined;
}

static uint32_t branch_hash(uint32_t parent, struct site site) {
    uint64_t key = (uint64_t)parent << 32 | (uint64_t)site.entry << TIER_BITS | site.tier;

    return (uint32_t)((key ^ key >> 29) * GOLDEN_RATIO >> 32);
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

static void follow(struct calls *calls, uint32_t node) {
    if (lineage_node(&calls->lineage) != node)
        lineage_move(&calls->lineage, calls->nodes, node);
}

static uint32_t add_node(struct calls *calls, uint32_t parent, struct site site) {
    uint32_t id = calls->n_nodes++;

    follow(calls, parent);
    calls->nodes[id] = (struct call){
        .parent = parent, .repeat = lineage_find(&calls->lineage, site.entry) != 0, .site = site};
    lineage_push(&calls->lineage, id, site.entry);
    return id;
}

static uint32_t find_or_add(struct calls *calls, uint32_t parent, struct site site) {
    struct call_slot *slot = NULL;

    if (parent + 1 < calls->n_nodes) {
        const struct call *next = &calls->nodes[parent + 1];

        if (next->parent == parent && site_equal(next->site, site))
            return parent + 1;
        slot = find_branch(calls, parent, site);
        if (slot->id)
            return slot->id;
    }
    if (calls->full || !reserve_node(calls))
        return parent;

    uint32_t id = add_node(calls, parent, site);
    if (slot) {
        slot->id = id;
        if (++calls->n_branches > calls->n_slots / 4 * 3)
            grow_branches(calls);
    }
    return id;
}

/* The earlier call that a call from `parent` goes back to, or 0. */
static uint32_t find_fold(struct calls *calls, uint32_t parent, struct site site) {
    const struct lineage *lineage = &calls->lineage;

    /* Scopes of one name nest for a reason. */
    if (site.tier == TIER_NONE)
        return 0;
    follow(calls, parent);

    uint32_t depth = lineage_find(lineage, site.entry);
    return depth >= lineage->steps[lineage->depth].newest ? lineage->steps[depth].node : 0;
}

uint32_t calls_child(struct calls *calls, uint32_t parent, struct site site) {
    if (!calls->folds_recursion)
        return find_or_add(calls, parent, site);

    uint32_t earlier = find_fold(calls, parent, site);
    if (!earlier) {
        uint32_t id = find_or_add(calls, parent, site);

        if (id != parent && lineage_node(&calls->lineage) == parent)
            lineage_push(&calls->lineage, id, site.entry);
        return id;
    }

    /* What is inlined into itself is not therefore inlined into its first caller. */
    const struct call *call = &calls->nodes[earlier];
    site.inlined = call->site.inlined;

    uint32_t id = site_equal(site, call->site) ? earlier : find_or_add(calls, call->parent, site);
    calls->nodes[id].recursive = true;
    return id;
}

void calls_finish(struct calls *calls) {
    g_clear_pointer(&calls->branches, g_free);
    calls->links = g_new0(struct call_link, calls->n_nodes);
    for (uint32_t id = calls->n_nodes - 1; id > 0; id--) {
        uint32_t parent = calls->nodes[id].parent;

        calls->links[id].sibling = calls->links[parent].child;
        calls->links[parent].child = id;
        calls->nodes[parent].ns += calls->nodes[id].ns;
    }
}

void calls_sum(struct calls *calls, struct times *sums) {
    struct call *nodes = calls->nodes;

    for (uint32_t id = 1; id < calls->n_nodes; id++)
        if (nodes[id].ns)
            times_add(&sums[nodes[id].site.entry], nodes[id].site.tier, 0, nodes[id].ns);
    for (uint32_t id = calls->n_nodes - 1; id > 0; id--) {
        struct times *sum = &sums[nodes[id].site.entry];
        uint64_t total = nodes[id].repeat ? 0 : nodes[id].ns;

        sum->total_ns += total;
        sum->total_tiers[nodes[id].site.tier] += total;
        nodes[nodes[id].parent].ns += nodes[id].ns;
    }
}
