/*
 * How the frames of a tree of stacks are coded: most are among the last few that followed their
 * parent's frame. The writer and the reader each keep these, alike. See docs/format.md.
 */
#pragma once

#include "lib/profile/columns.h"

#define GUESS_LISTS 16384
#define GUESS_WAYS 4
#define GUESS_NEAR 32 /* how far below the highest frame the writer takes one to be new */

/* Between these two, a code is a place in the parent's list, from 1. */
#define GUESS_NONE 0
#define GUESS_NEW (GUESS_WAYS + 1)

struct guesses {
    uint32_t highest;
    uint32_t lists[GUESS_LISTS][GUESS_WAYS]; /* by the parent's frame; the latest comes first */
};

static inline void guesses_learn(struct guesses *guesses, uint32_t *list, unsigned code,
                                 uint32_t frame) {
    unsigned n_moved = MIN(code - 1, GUESS_WAYS - 1);

    for (unsigned i = GUESS_WAYS - 1; i > 0; i--)
        list[i] = list[i - (i <= n_moved)];
    list[0] = frame;
    guesses->highest = MAX(guesses->highest, frame);
}

static inline void guesses_put(struct guesses *guesses, struct columns_out *out, uint32_t above,
                               uint32_t frame) {
    uint32_t *list = guesses->lists[above % GUESS_LISTS];
    unsigned code = 1;

    while (code <= GUESS_WAYS && list[code - 1] != frame)
        code++;
    if (code == GUESS_NEW && frame + GUESS_NEAR > guesses->highest) {
        columns_put(out, COLUMN_NODE_NEW_FRAME, zigzag((uint64_t)frame - guesses->highest));
    } else if (code == GUESS_NEW) {
        code = GUESS_NONE;
        columns_put(out, COLUMN_NODE_FRAME, frame);
    }
    columns_put(out, COLUMN_NODE_GUESS, code);
    guesses_learn(guesses, list, code, frame);
}

/* The caller checks the frame. */
static inline uint32_t guesses_get(struct guesses *guesses, struct columns_in *in, uint32_t above) {
    uint32_t *list = guesses->lists[above % GUESS_LISTS];
    unsigned code = columns_get_below(in, COLUMN_NODE_GUESS, GUESS_NEW + 1);
    uint64_t frame;

    if (code == 1)
        return list[0];
    if (code == GUESS_NONE)
        frame = columns_get(in, COLUMN_NODE_FRAME);
    else if (code == GUESS_NEW)
        frame = guesses->highest + unzigzag(columns_get(in, COLUMN_NODE_NEW_FRAME));
    else
        frame = list[code - 1];
    frame = MIN(frame, UINT32_MAX);
    guesses_learn(guesses, list, code, (uint32_t)frame);
    return (uint32_t)frame;
}
