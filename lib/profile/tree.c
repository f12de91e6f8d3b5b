#include "lib/profile/tree.h"

#define NODES_MAX (1u << 18)    /* 2 MiB */
#define BRANCHES_MAX (1u << 16) /* 512 KiB of slots */
#define SLOTS_MIN 64
#define PATH_DEPTH_MAX 512
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct tree_path {
    size_t depth;
    uint32_t frames[PATH_DEPTH_MAX];
    uint32_t nodes[PATH_DEPTH_MAX];
};

bool tree_is_full(const struct tree *tree, size_t n_frames) {
    return tree->n_nodes + n_frames >= NODES_MAX || tree->n_branches == BRANCHES_MAX;
}

static bool node_is(const struct tree *tree, uint32_t id, struct profile_stack node) {
    return tree->nodes[id].parent == node.parent && tree->nodes[id].frame == node.frame;
}

/* The slot of the branch that starts with `node`, or the empty one where it belongs. */
static uint32_t *find_branch(const struct tree *tree, struct profile_stack node) {
    uint64_t hash = ((uint64_t)node.parent * NODES_MAX + node.frame) * GOLDEN_RATIO;

    for (uint64_t i = hash >> (64 - g_bit_storage(tree->n_slots - 1));; i++) {
        uint32_t *slot = &tree->slots[i & (tree->n_slots - 1)];

        if (!*slot || node_is(tree, *slot, node))
            return slot;
    }
}

static uint32_t find_node(const struct tree *tree, struct profile_stack node) {
    if (node.parent < tree->n_nodes && node_is(tree, node.parent + 1, node))
        return node.parent + 1;
    return tree->n_slots ? *find_branch(tree, node) : 0;
}

static void grow_slots(struct tree *tree) {
    g_autofree uint32_t *old = tree->slots;
    uint32_t n_old = tree->n_slots;

    tree->n_slots = MAX(SLOTS_MIN, n_old * 2);
    tree->slots = g_new0(uint32_t, tree->n_slots);
    for (uint32_t i = 0; i < n_old; i++)
        if (old[i])
            *find_branch(tree, tree->nodes[old[i]]) = old[i];
}

static void add_branch(struct tree *tree, uint32_t parent, const uint32_t *frames, size_t length,
                       struct columns_out *out) {
    if (tree->n_nodes + length >= tree->capacity) {
        tree->capacity = 1u << g_bit_storage(tree->n_nodes + length);
        tree->nodes = g_renew(struct profile_stack, tree->nodes, tree->capacity);
    }
    if (tree->n_branches++ == tree->n_slots / 2)
        grow_slots(tree);
    *find_branch(tree, (struct profile_stack){parent, frames[0]}) = tree->n_nodes + 1;

    columns_put(out, COLUMN_BRANCH_PARENT, tree->n_nodes - parent);
    columns_put(out, COLUMN_BRANCH_LENGTH, length);
    for (size_t i = 0; i < length; i++) {
        columns_put(out, COLUMN_NODE_FRAME, frames[i]);
        tree->nodes[++tree->n_nodes] = (struct profile_stack){parent, frames[i]};
        parent = tree->n_nodes;
    }
}

uint32_t tree_add(struct tree *tree, uint32_t thread, const uint32_t *frames, size_t n_frames,
                  struct columns_out *out) {
    if (!tree->paths[thread % TREE_PATHS])
        tree->paths[thread % TREE_PATHS] = g_new0(struct tree_path, 1);

    struct tree_path *path = tree->paths[thread % TREE_PATHS];
    size_t shared = MIN(path->depth, n_frames);
    size_t depth = 0;
    while (depth < shared && path->frames[depth] == frames[depth])
        depth++;

    uint32_t id = depth ? path->nodes[depth - 1] : 0;
    for (; depth < n_frames; depth++) {
        uint32_t child = find_node(tree, (struct profile_stack){id, frames[depth]});

        if (!child) {
            child = tree->n_nodes + 1;
            add_branch(tree, id, frames + depth, n_frames - depth, out);
        }
        id = child;
        if (depth < PATH_DEPTH_MAX) {
            path->frames[depth] = frames[depth];
            path->nodes[depth] = id;
        }
    }
    path->depth = MIN(n_frames, PATH_DEPTH_MAX);
    return id;
}

size_t tree_memory(const struct tree *tree) {
    return tree->capacity * sizeof(*tree->nodes) + tree->n_slots * sizeof(*tree->slots);
}

void tree_clear(struct tree *tree) {
    for (size_t i = 0; i < TREE_PATHS; i++)
        g_free(tree->paths[i]);
    g_free(tree->nodes);
    g_free(tree->slots);
    *tree = (struct tree){0};
}
