/*
 * Counts the objects of one page of a heap that runs on. A page is copied between two collections,
 * and nothing of it is counted unless its maps were read before the next full one.
 */
#pragma once

#include "daemon/runtime/v8/page.h"
#include "daemon/runtime/v8/spaces.h"

enum v8_outcome {
    V8_COUNTED,
    V8_MOVED,     /* a young collection has taken the page away */
    V8_COLLECTED, /* a full collection has run: `n_full` is the new count */
    V8_LOST,      /* the heap has gone, or stays in a collection, or time is up */
};

/* It owns the last three, and borrows the rest. */
struct v8_counter {
    struct v8_spaces spaces;
    struct census_tally *tally;
    uint64_t deadline;
    uint64_t sweep_patience; /* the nanoseconds that it may still wait for pages to be swept */
    uint32_t n_full;
    uint64_t unread;  /* bytes, */
    uint64_t unswept; /* of which these were for that reason */
    struct v8_shapes *shapes;
    GArray *objects;
    uint64_t *copy;
};

struct v8_counter v8_counter_over(const struct v8_spaces *spaces, struct census_tally *tally,
                                  uint64_t deadline);
void v8_counter_clear(struct v8_counter *counter);

/* Waits until no collection runs. Returns V8_COUNTED, or one of the last two. */
enum v8_outcome v8_counter_settle(struct v8_counter *counter, struct v8_moment *moment);

/* A young page as it was at `listed`, and up to `end` if that lies in it. */
enum v8_outcome v8_count_young(struct v8_counter *counter, const struct v8_page *page, uint64_t end,
                               const struct v8_moment *listed);

/* A page of any other space. */
enum v8_outcome v8_count_page(struct v8_counter *counter, enum v8_space space, uint64_t address);

#define V8_POLL_US 500
