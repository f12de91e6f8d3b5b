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
    graft->n_memos = graft->highest = 0;
}

void graft_follow(struct graft *graft, const struct profile_batch *batch) {
    /* A table that grows large is seldom followed by a small one. */
    if (batch->new_stacks && graft->highest > graft->n_memos / 4) {
        memset(graft->memos, 0, graft->n_memos * sizeof(*graft->memos));
        graft->highest = 0;
    } else if (batch->new_stacks) {
        graft_clear(graft);
    }
    if (batch->n_stacks > graft->n_memos) {
        graft_clear(graft);
        graft->n_memos = MAX((size_t)1 << g_bit_storage(batch->n_stacks - 1), MEMO_SLOTS_MIN);
        graft->memos = g_new0(struct graft_memo, graft->n_memos);
        graft->pending = g_new(uint32_t, PROFILE_DEPTH_MAX);
    }
    graft->frames = sites_known(graft->sites);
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
static bool is_bare(const struct graft *graft, const struct profile_batch *batch, uint32_t stack) {
    return !stack || graft->frames[batch->stacks[stack].frame].is_scope;
}

static bool stands_for_callees(const struct graft *graft, uint32_t node) {
    return node && sites_folds(graft->sites, graft->calls->nodes[node].site.entry);
}

static uint32_t add_child(struct graft *graft, uint32_t node, struct site site) {
    return stands_for_callees(graft, node) ? node : calls_child(graft->calls, node, site);
}

static uint32_t mark_end(struct graft *graft, uint32_t node, struct graft_way way) {
    if (profile_end_is_complete(way.end))
        return node;
    return add_child(graft, node, sites_truncated(graft->sites, way.end));
}

/* Where a stack has got to. */
struct place {
    uint32_t node;
    bool is_managed;
    bool is_closed; /* the node stands for all that it calls */
};

static struct place place_at(const struct graft *graft, uint32_t node) {
    return (struct place){node, tier_is_managed(graft->calls->nodes[node].site.tier),
                          stands_for_callees(graft, node)};
}

static bool keeps_engine_frame(const struct graft *graft, struct place above, unsigned marks,
                               enum native_shown native) {
    return native == NATIVE_ALL || marks & graft->spared ||
           (native == NATIVE_ONE && !(marks & MARK_GLUE) && above.is_managed);
}

static inline struct place add_frame(struct graft *graft, struct place at, struct frame_site frame,
                                     enum native_shown native) {
    bool is_managed = tier_is_managed(frame.site.tier);

    if (frame.site.tier == TIER_NONE && !graft->scopes)
        return at;
    if (frame.site.tier != TIER_NONE && !is_managed &&
        !keeps_engine_frame(graft, at, frame.marks, native)) {
        graft->hid_engine = true;
        return at;
    }
    return (struct place){calls_child(graft->calls, at.node, frame.site), is_managed,
                          frame.marks & MARK_FOLDS};
}

static struct place add_frames(struct graft *graft, struct place at, uint32_t frame,
                               struct graft_way way) {
    const struct known_frame *known = &graft->frames[frame];
    size_t count;

    /* What is left out whatever its name is needs no debug information. */
    if (known->is_engine && !graft->spared && !keeps_engine_frame(graft, at, 0, way.native)) {
        graft->hid_engine = true;
        return at;
    }
    if (known_is_plain(known, way.mapper))
        return add_frame(graft, at, known->found, way.native);

    const struct frame_site *sites = sites_expand(graft->sites, frame, way.mapper, &count);
    for (size_t i = 0; i < count && !at.is_closed; i++)
        at = add_frame(graft, at, sites[i], way.native);
    return at;
}

/* Goes up to the nearest stack that has been grafted in this way, and returns its node. */
static uint32_t climb(struct graft *graft, const struct profile_batch *batch, uint32_t stack,
                      struct graft_way way, size_t *n_pending) {
    for (; stack; stack = batch->stacks[stack].parent) {
        const struct graft_memo *memo = memo_slot(graft, way, stack);

        if (stack <= graft->highest && memo_holds(memo, way))
            return memo->node;
        graft->pending[(*n_pending)++] = stack;
    }
    return way.top;
}

uint32_t graft_stack(struct graft *graft, const struct profile_batch *batch, uint32_t stack,
                     struct graft_way way) {
    size_t n_pending = 0;
    struct place at = place_at(graft, climb(graft, batch, stack, way, &n_pending));

    graft->highest = MAX(graft->highest, stack);
    while (n_pending > 0) {
        uint32_t id = graft->pending[--n_pending];
        const struct profile_stack *step = &batch->stacks[id];

        if (way.end && is_bare(graft, batch, step->parent) && !is_bare(graft, batch, id))
            at = place_at(graft, mark_end(graft, at.node, way));
        if (!at.is_closed)
            at = add_frames(graft, at, step->frame, way);
        *memo_slot(graft, way, id) =
            (struct graft_memo){way.top, way.native, at.node, way.end, way.mapper};
    }
    if (is_bare(graft, batch, stack))
        return add_child(graft, mark_end(graft, at.node, way), sites_empty(graft->sites));
    return at.node;
}
