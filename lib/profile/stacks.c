#include "lib/profile/stacks.h"

#include <errno.h>

#include "lib/profile/guesses.h"

#define NODES_MAX (1u << 20)
#define CAPACITY_MIN 1024

struct stacks_node {
    uint32_t parent;
    uint32_t frame; /* by the file's id */
    uint16_t depth;
    bool is_timed; /* the answer holds only within its span */
    uint32_t out;  /* the last answer, or 0 */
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
    stacks_restart(stacks);
}

void stacks_clear(struct stacks *stacks) {
    g_free(stacks->guesses);
    g_free(stacks->nodes);
    g_free(stacks->spans);
    g_free(stacks->out);
    g_free(stacks->path);
}

void stacks_restart(struct stacks *stacks) {
    g_clear_pointer(&stacks->guesses, g_free);
    stacks->n_nodes = stacks->n_out = 1;
}

static void reserve_nodes(struct stacks *stacks, uint32_t count) {
    if (count <= stacks->nodes_capacity)
        return;
    stacks->nodes_capacity = 1u << g_bit_storage(count - 1);
    stacks->nodes = g_renew(struct stacks_node, stacks->nodes, stacks->nodes_capacity);
    if (stacks->spans)
        stacks->spans = g_renew(struct profile_span, stacks->spans, stacks->nodes_capacity);
}

void stacks_add(struct stacks *stacks, struct columns_in *in) {
    uint32_t n_frames = stacks->renames->tables->frame_ids->len;

    stacks->guesses = stacks->guesses ?: g_new0(struct guesses, 1);
    while (columns_more(in, COLUMN_BRANCH_PARENT)) {
        uint32_t n = stacks->n_nodes;
        uint32_t parent = n - 1 - columns_get_below(in, COLUMN_BRANCH_PARENT, n);
        uint32_t length = columns_get_below(in, COLUMN_BRANCH_LENGTH, NODES_MAX - n + 1);
        uint32_t depth = stacks->nodes[parent].depth;

        in->failed |= depth + length > PROFILE_DEPTH_MAX;
        reserve_nodes(stacks, n + length);
        for (uint32_t frame = stacks->nodes[parent].frame; length && !in->failed; length--) {
            frame = guesses_get(stacks->guesses, in, frame);
            if (!frame || frame >= n_frames) {
                in->failed = true;
                break;
            }
            stacks->nodes[n] = (struct stacks_node){parent, frame, (uint16_t)++depth};
            parent = n++;
        }
        stacks->n_nodes = n;
    }
}

static void reserve_out(struct stacks *stacks, size_t more) {
    if (stacks->n_out + more <= stacks->out_capacity)
        return;
    stacks->out_capacity = 1u << g_bit_storage(stacks->n_out + more - 1);
    stacks->out = g_renew(struct profile_stack, stacks->out, stacks->out_capacity);
}

static uint32_t frame_of(const struct stacks *stacks, const struct stacks_node *node) {
    return g_array_index(stacks->renames->tables->frame_ids, uint32_t, node->frame);
}

static uint32_t hand_out(struct stacks *stacks, uint32_t parent, uint32_t frame) {
    if (frame == stacks->renames->tables->hidden_frame && stacks->out[parent].frame == frame)
        return parent;
    stacks->out[stacks->n_out] = (struct profile_stack){parent, frame};
    return stacks->n_out++;
}

static struct profile_span span_of(const struct stacks *stacks, uint32_t node) {
    return stacks->nodes[node].is_timed ? stacks->spans[node]
                                        : (struct profile_span){0, UINT64_MAX};
}

static bool answer_holds(const struct stacks *stacks, uint32_t node, uint64_t time) {
    return stacks->nodes[node].out && span_of(stacks, node).first <= time &&
           time <= span_of(stacks, node).last;
}

/* For a node with a renamed frame at it or above it, whose parent has its answer. */
static bool answer_for_time(struct stacks *stacks, uint32_t id, uint64_t time) {
    struct stacks_node *node = &stacks->nodes[id];
    struct resolved frame = renames_resolve(stacks->renames, frame_of(stacks, node), time);
    struct profile_span above = span_of(stacks, node->parent);
    const struct profile_stack *was = &stacks->out[node->out];
    uint32_t parent = stacks->nodes[node->parent].out;

    if (!frame.id)
        return false;
    if (was->parent != parent || was->frame != frame.id)
        node->out = hand_out(stacks, parent, frame.id);
    stacks->spans = stacks->spans ?: g_new(struct profile_span, stacks->nodes_capacity);
    stacks->spans[id] =
        (struct profile_span){MAX(above.first, frame.since), MIN(above.last, frame.until)};
    node->is_timed = true;
    return true;
}

int stacks_resolve(struct stacks *stacks, uint32_t node, uint64_t time, uint32_t *id) {
    struct stacks_node *nodes = stacks->nodes;
    uint32_t *path = stacks->path;
    size_t n_stale = 0;
    uint32_t at = node;

    for (; at && !answer_holds(stacks, at, time); at = nodes[at].parent)
        path[n_stale++] = at;
    reserve_out(stacks, n_stale);

    /* Down to the first renamed frame, an answer holds at all times. */
    if (!nodes[at].is_timed)
        for (uint32_t out = nodes[at].out; n_stale; n_stale--) {
            struct stacks_node *stale = &nodes[path[n_stale - 1]];
            uint32_t frame = frame_of(stacks, stale);

            if (renames_concern(stacks->renames, frame))
                break;
            out = stale->out = hand_out(stacks, out, frame);
        }
    while (n_stale)
        if (!answer_for_time(stacks, path[--n_stale], time))
            return -EBADMSG;
    *id = nodes[node].out;
    return 0;
}

bool stacks_out_is_full(const struct stacks *stacks) {
    return stacks->n_out > NODES_MAX;
}

void stacks_restart_out(struct stacks *stacks) {
    for (uint32_t i = 0; i < stacks->n_nodes; i++)
        stacks->nodes[i].out = 0;
    stacks->n_out = 1;
}
