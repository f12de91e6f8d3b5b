#include "client/query/graft.h"

#include "client/query/category.h"

#define MEMO_SLOTS_MIN (1 << 16)
#define MEMO_SPREAD UINT32_C(0x9e3779b1) /* 2^32 over the golden ratio */

/* The node that a stack became in one way, whose members are packed beside the ids. */
struct graft_memo {
    uint32_t top : CALLS_ID_BITS;
    uint32_t native : 32 - CALLS_ID_BITS;
    uint32_t node : CALLS_ID_BITS; /* 0 in an empty slot */
    uint32_t end : 32 - CALLS_ID_BITS;
    uint32_t mapper;
};

G_STATIC_ASSERT(PROFILE_END_COUNT <= 1 << (32 - CALLS_ID_BITS));

void graft_clear(struct graft *graft) {
    g_clear_pointer(&graft->memos, g_free);
    g_clear_pointer(&graft->pending, g_free);
}

void graft_follow(struct graft *graft, const struct profile_batch *batch) {
    if (!batch->new_stacks && batch->n_stacks <= graft->n_memos)
        return;
    graft_clear(graft);
    graft->n_memos = MAX((size_t)1 << g_bit_storage(batch->n_stacks), MEMO_SLOTS_MIN);
    graft->memos = g_new0(struct graft_memo, graft->n_memos);
    graft->pending = g_new(uint32_t, graft->n_memos);
}

static struct graft_memo *memo_slot(const struct graft *graft, struct graft_way way,
                                    uint32_t stack) {
    uint32_t start = (way.top + way.mapper + (way.native << 8) + (way.end << 12)) * MEMO_SPREAD;

    return &graft->memos[(start + stack) & (graft->n_memos - 1)];
}

static bool memo_holds(const struct graft_memo *memo, struct graft_way way) {
    return memo->node && memo->top == way.top && memo->mapper == way.mapper &&
           memo->native == way.native && memo->end == way.end;
}

/* Whether the stack has no frames but scopes. */
static bool is_bare(const struct profile_batch *batch, uint32_t stack) {
    return !stack || frame_is_scope(&batch->frames[batch->stacks[stack].frame]);
}

static uint32_t add_child(struct graft *graft, uint32_t node, struct site site) {
    if (node && sites_folds(graft->sites, graft->calls->nodes[node].site.entry))
        return node;
    return calls_child(graft->calls, node, site);
}

static uint32_t mark_end(struct graft *graft, uint32_t node, struct graft_way way) {
    if (profile_end_is_complete(way.end))
        return node;
    return add_child(graft, node, sites_truncated(graft->sites, way.end));
}

static bool keeps_engine_frame(const struct graft *graft, uint32_t above, unsigned marks,
                               enum native_shown native) {
    return marks & graft->spared || (native == NATIVE_ONE && !(marks & MARK_GLUE) &&
                                     tier_is_managed(graft->calls->nodes[above].site.tier));
}

static uint32_t add_frame(struct graft *graft, uint32_t node, struct frame_site frame,
                          enum native_shown native) {
    if (frame.site.tier == TIER_NONE)
        return graft->scopes ? add_child(graft, node, frame.site) : node;
    if (native == NATIVE_ALL || tier_is_managed(frame.site.tier) ||
        keeps_engine_frame(graft, node, frame.marks, native))
        return add_child(graft, node, frame.site);
    graft->hid_engine = true;
    return node;
}

/* What is left out whatever its name is needs no debug information. */
static uint32_t add_frames(struct graft *graft, uint32_t node, const struct profile_batch *batch,
                           uint32_t frame, struct graft_way way) {
    unsigned tier = batch->frames[frame].tier;
    size_t count;

    if (way.native != NATIVE_ALL && !graft->spared && !tier_is_managed(tier) &&
        !frame_is_scope(&batch->frames[frame]) && !keeps_engine_frame(graft, node, 0, way.native)) {
        graft->hid_engine = true;
        return node;
    }

    const struct frame_site *sites = sites_expand(graft->sites, frame, way.mapper, &count);
    for (size_t i = 0; i < count; i++)
        node = add_frame(graft, node, sites[i], way.native);
    return node;
}

uint32_t graft_stack(struct graft *graft, const struct profile_batch *batch, uint32_t stack,
                     struct graft_way way) {
    size_t n_pending = 0;
    uint32_t node = way.top;

    for (uint32_t id = stack; id; id = batch->stacks[id].parent) {
        const struct graft_memo *memo = memo_slot(graft, way, id);

        if (memo_holds(memo, way)) {
            node = memo->node;
            break;
        }
        graft->pending[n_pending++] = id;
    }
    while (n_pending > 0) {
        uint32_t id = graft->pending[--n_pending];
        const struct profile_stack *step = &batch->stacks[id];

        if (way.end && is_bare(batch, step->parent) && !is_bare(batch, id))
            node = mark_end(graft, node, way);
        node = add_frames(graft, node, batch, step->frame, way);
        *memo_slot(graft, way, id) =
            (struct graft_memo){way.top, way.native, node, way.end, way.mapper};
    }
    if (is_bare(batch, stack))
        return add_child(graft, mark_end(graft, node, way), sites_empty(graft->sites));
    return node;
}
