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
    calls->nodes[0].site.tier = TIER_NONE;
}

void calls_clear(struct calls *calls) {
    g_clear_pointer(&calls->nodes, g_free);
    g_clear_pointer(&calls->links, g_free);
    g_clear_pointer(&calls->branches, g_free);
}

static bool site_equal(struct site a, struct site b) {
    return a.entry == b.entry && a.tier == b.tier && a.inlined == b.inlined;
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

    uint32_t id = calls->n_nodes++;
    calls->nodes[id] = (struct call){.parent = parent, .site = site};
    if (slot) {
        slot->id = id;
        if (++calls->n_branches > calls->n_slots / 4 * 3)
            grow_branches(calls);
    }
    return id;
}

static void link_nodes(struct calls *calls) {
    g_clear_pointer(&calls->branches, g_free);
    calls->links = g_new0(struct call_link, calls->n_nodes);
    for (uint32_t id = calls->n_nodes - 1; id > 0; id--) {
        struct call_link *parent = &calls->links[calls->nodes[id].parent];

        calls->links[id].sibling = parent->child;
        parent->child = id;
    }
}

void calls_mark_repeats(struct calls *calls, size_t n_entries) {
    g_autofree uint32_t *active = g_new0(uint32_t, n_entries);
    const struct call_link *links = calls->links;
    struct call *nodes = calls->nodes;

    for (uint32_t id = links[0].child; id;) {
        nodes[id].repeat = active[nodes[id].site.entry]++ > 0;
        if (links[id].child) {
            id = links[id].child;
            continue;
        }
        for (; id; id = nodes[id].parent) {
            active[nodes[id].site.entry]--;
            if (links[id].sibling)
                break;
        }
        id = links[id].sibling;
    }
}

/* Adds a node of the old tree below `parent` of the new one, or further up if it folds. */
static uint32_t add_folded(struct calls *calls, uint32_t parent, struct call old) {
    /* Scopes of one name nest for a reason. */
    bool may_fold = old.repeat && old.site.tier != TIER_NONE;
    uint32_t earlier = parent;

    while (may_fold && calls->nodes[earlier].site.entry != old.site.entry &&
           calls->nodes[earlier].repeat)
        earlier = calls->nodes[earlier].parent;

    bool folds = may_fold && calls->nodes[earlier].site.entry == old.site.entry;
    /* What is inlined into itself is not therefore inlined into its first caller. */
    old.site.inlined = folds ? calls->nodes[earlier].site.inlined : old.site.inlined;

    uint32_t id = calls_child(calls, folds ? calls->nodes[earlier].parent : parent, old.site);

    calls->nodes[id].repeat = folds ? calls->nodes[earlier].repeat : old.repeat;
    calls->nodes[id].recursive |= folds;
    calls->nodes[id].ns += old.ns;
    return id;
}

uint32_t *calls_fold_and_map(struct calls *calls, size_t n_entries) {
    uint32_t n_old = calls->n_nodes;

    link_nodes(calls);
    calls_mark_repeats(calls, n_entries);
    g_clear_pointer(&calls->links, g_free);

    /* Each old node makes at most one new one, so the new tree never overtakes the old. */
    uint32_t *moved = g_new0(uint32_t, n_old);
    calls->branches = g_new0(struct call_slot, calls->n_slots);
    calls->n_branches = 0;
    calls->n_nodes = 1;
    for (uint32_t id = 1; id < n_old; id++)
        moved[id] = add_folded(calls, moved[calls->nodes[id].parent], calls->nodes[id]);
    return moved;
}

void calls_fold_recursion(struct calls *calls, size_t n_entries) {
    g_free(calls_fold_and_map(calls, n_entries));
}

void calls_finish(struct calls *calls) {
    link_nodes(calls);
    for (uint32_t id = calls->n_nodes - 1; id > 0; id--)
        calls->nodes[calls->nodes[id].parent].ns += calls->nodes[id].ns;
}

void calls_sum(struct calls *calls, struct times *sums, size_t n_entries) {
    calls_mark_repeats(calls, n_entries);
    for (uint32_t id = 1; id < calls->n_nodes; id++) {
        const struct call *node = &calls->nodes[id];

        times_add(&sums[node->site.entry], node->site.tier, node->repeat ? 0 : node->ns,
                  calls_self(calls, id));
    }
}
