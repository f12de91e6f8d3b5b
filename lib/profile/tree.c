#include "lib/profile/tree.h"

#include "lib/profile/guesses.h"

#define NODES_MAX (1u << 18)     /* 1 MiB */
#define BRANCHES_MAX (3u << 14)  /* 512 KiB of slots */
#define STARTS_BRANCH (1u << 31) /* beside a frame's id */
#define SLOTS_MIN 64
#define PATH_DEPTH_MAX 512
#define PATH_STRIDE 16 /* frames that are compared at once */
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct tree_branch {
    uint32_t parent;
    uint32_t first; /* 0 in an empty slot */
};

struct tree_path {
    size_t depth;
    uint32_t frames[PATH_DEPTH_MAX];
    uint32_t nodes[PATH_DEPTH_MAX];
};

bool tree_is_full(const struct tree *tree, size_t n_frames) {
    return tree->n_nodes + n_frames >= NODES_MAX || tree->n_branches == BRANCHES_MAX;
}

/* The slot of the branch that starts with `frame` below `parent`, or the empty one for it. */
static struct tree_branch *find_branch(const struct tree *tree, uint32_t parent, uint32_t frame) {
    uint64_t hash = ((uint64_t)parent * NODES_MAX + frame) * GOLDEN_RATIO;

    for (uint64_t i = hash >> (64 - g_bit_storage(tree->n_slots - 1));; i++) {
        struct tree_branch *slot = &tree->slots[i & (tree->n_slots - 1)];

        if (!slot->first ||
            (slot->parent == parent && tree->frames[slot->first] == (frame | STARTS_BRANCH)))
            return slot;
    }
}

static uint32_t find_node(const struct tree *tree, uint32_t parent, uint32_t frame) {
    if (parent < tree->n_nodes && tree->frames[parent + 1] == frame)
        return parent + 1;
    return tree->n_slots ? find_branch(tree, parent, frame)->first : 0;
}

static void grow_slots(struct tree *tree) {
    g_autofree struct tree_branch *old = tree->slots;
    uint32_t n_old = tree->n_slots;

    tree->n_slots = MAX(SLOTS_MIN, n_old * 2);
    tree->slots = g_new0(struct tree_branch, tree->n_slots);
    for (uint32_t i = 0; i < n_old; i++)
        if (old[i].first)
            *find_branch(tree, old[i].parent, tree->frames[old[i].first] & ~STARTS_BRANCH) = old[i];
}

/* Adds `frames`, from `depth` on. Returns the first of their nodes. */
static uint32_t add_branch(struct tree *tree, uint32_t parent, const uint32_t *frames, size_t depth,
                           size_t n_frames, struct columns_out *out) {
    uint32_t first = tree->n_nodes + 1, length = (uint32_t)(n_frames - depth);

    if (tree->n_nodes + length >= tree->capacity) {
        tree->capacity = 1u << g_bit_storage(tree->n_nodes + length);
        tree->frames = g_renew(uint32_t, tree->frames, tree->capacity);
    }
    if (tree->n_branches++ == tree->n_slots / 4 * 3)
        grow_slots(tree);
    *find_branch(tree, parent, frames[depth]) = (struct tree_branch){parent, first};
    memcpy(tree->frames + first, frames + depth, length * sizeof(*frames));
    tree->frames[first] |= STARTS_BRANCH;

    columns_put(out, COLUMN_BRANCH_PARENT, tree->n_nodes - parent);
    columns_put(out, COLUMN_BRANCH_LENGTH, length);
    tree->guesses = tree->guesses ?: g_new0(struct guesses, 1);
    for (; depth < n_frames; depth++)
        guesses_put(tree->guesses, out, depth ? frames[depth - 1] : 0, frames[depth]);
    tree->n_nodes += length;
    return first;
}

static size_t shared_depth(const struct tree_path *path, const uint32_t *frames, size_t n_frames) {
    size_t most = MIN(path->depth, n_frames), depth = 0;

    while (depth + PATH_STRIDE <= most &&
           memcmp(path->frames + depth, frames + depth, PATH_STRIDE * sizeof(*frames)) == 0)
        depth += PATH_STRIDE;
    while (depth < most && path->frames[depth] == frames[depth])
        depth++;
    return depth;
}

uint32_t tree_add(struct tree *tree, uint32_t thread, const uint32_t *frames, size_t n_frames,
                  struct columns_out *out) {
    if (!tree->paths[thread % TREE_PATHS])
        tree->paths[thread % TREE_PATHS] = g_new0(struct tree_path, 1);

    struct tree_path *path = tree->paths[thread % TREE_PATHS];
    size_t depth = shared_depth(path, frames, n_frames);
    uint32_t id = depth ? path->nodes[depth - 1] : 0;

    for (; depth < n_frames; depth++) {
        id = find_node(tree, id, frames[depth])
                 ?: add_branch(tree, id, frames, depth, n_frames, out);
        if (depth < PATH_DEPTH_MAX) {
            path->frames[depth] = frames[depth];
            path->nodes[depth] = id;
        }
    }
    path->depth = MIN(n_frames, PATH_DEPTH_MAX);
    return id;
}

size_t tree_memory(const struct tree *tree) {
    return tree->capacity * sizeof(*tree->frames) + tree->n_slots * sizeof(*tree->slots) +
           (tree->guesses ? sizeof(*tree->guesses) : 0);
}

void tree_clear(struct tree *tree) {
    for (size_t i = 0; i < TREE_PATHS; i++)
        g_free(tree->paths[i]);
    g_free(tree->frames);
    g_free(tree->slots);
    g_free(tree->guesses);
    *tree = (struct tree){0};
}
