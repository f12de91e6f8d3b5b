/*
 * The stacks of the segment being read. Input is not trusted.
 *
 * The tree that is handed out is not the file's: it holds only what selected samples use, with late
 * names applied and hidden kernel frames merged. Two of its nodes may be equal.
 */
#pragma once

#include "lib/profile/renames.h"

struct stacks {
    struct renames *renames; /* borrowed */
    struct guesses *guesses; /* of this tree, or NULL while it is empty */
    struct stacks_node *nodes;
    struct profile_span *spans; /* by node, when its answer holds; NULL until that matters */
    uint32_t n_nodes, nodes_capacity;
    struct profile_stack *out;
    uint32_t n_out, out_capacity;
    uint32_t *path;
};

void stacks_init(struct stacks *stacks, struct renames *renames);
void stacks_clear(struct stacks *stacks);

/* Empties both trees. */
void stacks_restart(struct stacks *stacks);

/* Adds the branches of a stacks block. `in->failed` says whether they were sound. */
void stacks_add(struct stacks *stacks, struct columns_in *in);

/*
 * The id to hand out for a node of the file at a time. Returns 0 or -EBADMSG.
 * After new renames, call stacks_restart_out() first.
 */
int stacks_resolve(struct stacks *stacks, uint32_t node, uint64_t time, uint32_t *id);

/* Renames can make the tree that is handed out grow without end. Then it has to start again. */
bool stacks_out_is_full(const struct stacks *stacks);
void stacks_restart_out(struct stacks *stacks);
