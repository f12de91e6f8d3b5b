#include "lib/profile/stacks.h"

#include <errno.h>

#define NODES_MAX (1u << 20)
#define CAPACITY_MIN 1024

struct stacks_node {
    struct resolved latest; /* the last answer */
    uint32_t parent;
    uint32_t frame;
    uint32_t depth;
};

void stacks_init(struct stacks *stacks, struct renames *renames) {
    *stacks = (struct stacks){
        .renames = renames,
        .nodes = g_new0(struct stacks_node, CAPACITY_MIN),
        .nodes_capacity = CAPACITY_MIN,
        .out = g_new0(struct profile_stack, CAPACITY_MIN),
        .out_capacity = CAPACITY_MIN,
        .path = g_new(uint32_t, PROFILE_DEPTH_MAX),
    };
    stacks->nodes[0].latest.until = UINT64_MAX;
    stacks_restart(stacks);
}

void stacks_clear(struct stacks *stacks) {
    g_free(stacks->nodes);
    g_free(stacks->out);
    g_free(stacks->path);
}

void stacks_restart(struct stacks *stacks) {
    stacks->n_nodes = stacks->n_out = 1;
}

void stacks_add(struct stacks *stacks, struct columns_in *in) {
    const GArray *frame_ids = stacks->renames->tables->frame_ids;

    while (columns_more(in, COLUMN_BRANCH_PARENT)) {
        uint32_t n = stacks->n_nodes;
        uint32_t parent = n - 1 - columns_get_below(in, COLUMN_BRANCH_PARENT, n);
        uint32_t length = columns_get_below(in, COLUMN_BRANCH_LENGTH, NODES_MAX - n + 1);
        uint32_t depth = stacks->nodes[parent].depth;

        in->failed |= depth + length > PROFILE_DEPTH_MAX;
        if (n + length > stacks->nodes_capacity) {
            stacks->nodes_capacity = 1u << g_bit_storage(n + length - 1);
            stacks->nodes = g_renew(struct stacks_node, stacks->nodes, stacks->nodes_capacity);
        }
        for (; length && !in->failed; length--) {
            uint32_t frame = columns_get_below(in, COLUMN_NODE_FRAME, frame_ids->len);

            in->failed |= !frame;
            stacks->nodes[stacks->n_nodes] =
                (struct stacks_node){.parent = parent,
                                     .frame = g_array_index(frame_ids, uint32_t, frame),
                                     .depth = ++depth};
            parent = stacks->n_nodes++;
        }
    }
}

static uint32_t hand_out(struct stacks *stacks, uint32_t parent, uint32_t frame) {
    if (frame == stacks->renames->tables->hidden_frame && stacks->out[parent].frame == frame)
        return parent;
    if (stacks->n_out == stacks->out_capacity) {
        stacks->out_capacity *= 2;
        stacks->out = g_renew(struct profile_stack, stacks->out, stacks->out_capacity);
    }
    stacks->out[stacks->n_out] = (struct profile_stack){parent, frame};
    return stacks->n_out++;
}

int stacks_resolve(struct stacks *stacks, uint32_t node, uint64_t time, uint32_t *id) {
    size_t n_stale = 0;

    for (; node && !resolved_holds(&stacks->nodes[node].latest, time);
         node = stacks->nodes[node].parent)
        stacks->path[n_stale++] = node;

    struct resolved stack = stacks->nodes[node].latest;
    while (n_stale) {
        struct stacks_node *stale = &stacks->nodes[stacks->path[--n_stale]];
        struct resolved frame = renames_resolve(stacks->renames, stale->frame, time);
        const struct profile_stack *was = &stacks->out[stale->latest.id];

        if (!frame.id)
            return -EBADMSG;
        stack.since = MAX(stack.since, frame.since);
        stack.until = MIN(stack.until, frame.until);
        stack.id = was->parent == stack.id && was->frame == frame.id
                       ? stale->latest.id
                       : hand_out(stacks, stack.id, frame.id);
        stale->latest = stack;
    }
    *id = stack.id;
    return 0;
}

bool stacks_out_is_full(const struct stacks *stacks) {
    return stacks->n_out > NODES_MAX;
}

void stacks_restart_out(struct stacks *stacks) {
    for (uint32_t i = 0; i < stacks->n_nodes; i++)
        stacks->nodes[i].latest.id = 0;
    stacks->n_out = 1;
}
