/*
 * Grafts the stacks of a segment onto a tree of calls, without the frames that the shape leaves
 * out. Their time goes to the nearest frame above that stays. What stacks share is followed once.
 */
#pragma once

#include "client/query/sites.h"

/* How the frames of one sample are treated. */
struct graft_way {
    uint32_t top;             /* the node that they go below */
    uint32_t mapper;          /* from sites_mapper() */
    enum native_shown native; /* NATIVE_ALL unless there is a managed frame */
    uint8_t end; /* enum profile_end: one that is not complete is marked below the scopes */
};

/* Set the first four members, and zero the rest. It borrows. */
struct graft {
    struct calls *calls;
    struct sites *sites;
    bool scopes;     /* they become nodes */
    unsigned spared; /* an engine frame with one of these marks always stays */
    bool hid_engine;

    /*
     * Processes share stacks, but each needs nodes of its own. So this is a cache with a slot for
     * every stack, in which each way starts at a different place.
     */
    struct graft_memo *memos;
    size_t n_memos;
    uint32_t highest; /* no later stack is in it */
    const struct known_frame *frames;
    uint32_t *pending; /* stacks on the way up to one that is known */
};

void graft_clear(struct graft *graft);

/* Call with each batch. The tree may start again only when its table of stacks does. */
void graft_follow(struct graft *graft, const struct profile_batch *batch);

/* Returns the node that gets the stack's self time. */
uint32_t graft_stack(struct graft *graft, const struct profile_batch *batch, uint32_t stack,
                     struct graft_way way);
