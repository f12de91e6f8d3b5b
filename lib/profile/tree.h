/*
 * The writer's tree of stacks. Input is trusted.
 *
 * What a stack adds to the tree is one branch: nodes with consecutive ids, each the child of the
 * one before. So only a branch's first node needs a hash table to be found.
 */
#pragma once

#include "lib/profile/columns.h"
#include "lib/profile/model.h"

#define TREE_PATHS 16

/* All zero is empty. */
struct tree {
    uint32_t *frames; /* by node; the first of a branch is marked */
    uint32_t n_nodes; /* the highest id */
    uint32_t capacity;
    struct tree_branch *slots;
    uint32_t n_slots, n_branches;
    struct guesses *guesses;
    struct tree_path *paths[TREE_PATHS]; /* the last stack of the threads that map to each */
};

/* Whether the tree must start again before it takes a stack this deep. */
bool tree_is_full(const struct tree *tree, size_t n_frames);

/* Returns the stack's id, and puts the branch that it adds, if any, in `out`. */
uint32_t tree_add(struct tree *tree, uint32_t thread, const uint32_t *frames, size_t n_frames,
                  struct columns_out *out);
size_t tree_memory(const struct tree *tree);
void tree_clear(struct tree *tree);
