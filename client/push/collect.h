/*
 * Takes from the store what has not been taken yet, and moves the position past it.
 *
 * Time alone would miss a sample that is stored late, or after the clock was set back. Offsets
 * alone would not outlast a rewrite of a segment. So a sample is taken if it is from the position's
 * time on, or beyond its segment's mark; and once a segment has been rewritten, by time alone.
 * What that misses is found by counting: the segment has more early samples than were taken.
 */
#pragma once

#include "client/push/state.h"
#include "lib/profile/reader.h"

/* A segment of the store, open. */
struct segment {
    struct profile_file file;
    int64_t generation;
    bool closed;
};

/* The store at one moment. It borrows. */
struct listing {
    const int64_t *serials; /* rising */
    size_t n_serials;
    bool all_users;
    int64_t daemon, evictions;
    /* Returns 0, -ENOENT if it has gone since, or another -errno. The caller closes the files. */
    int (*open)(void *context, int64_t serial, struct segment *segment);
    void *context;
};

/* Nothing waited from before this time when the position was last moved. */
uint64_t collect_next_time(const struct position *position);

/*
 * Gives `visitor` the batches of those samples that are earlier than `until`, or than the position
 * if that is later. Sets `lost` to this round's losses. After a failure, which is -errno, the
 * position is as it was, and the samples are to be thrown away.
 */
int collect(struct position *position, const struct listing *listing, uint64_t until,
            const struct profile_visitor *visitor, struct losses *lost);
