/*
 * One segment being rewritten, smaller, into files that then take its place.
 *
 * replacement_run() is for a job's thread and touches only descriptors. The rest is for the loop.
 */
#pragma once

#include "daemon/store/ring.h"

struct replacement {
    const struct profile_selection *deleted; /* borrowed; NULL shrinks to totals instead */
    bool was_totals;
    struct entry next;
    struct profile_file from, to;
    uint64_t size_limit;
    int to_error; /* why `to` could not be made, which matters only if something is kept */

    /* The outcome. */
    int result;
    uint64_t n_deleted;
    bool deletes;             /* samples or records */
    struct profile_span span; /* of what is kept */
};

/* Opens the files and reserves the space. A failure is left in `result`. */
void replacement_start(struct replacement *replacement, struct ring *ring,
                       const struct entry *entry, const struct profile_selection *deleted);
void replacement_run(struct replacement *replacement);

/* Gives the space back at once, even while it runs. It must not be committed afterwards. */
void replacement_cancel(struct replacement *replacement, struct ring *ring);

/*
 * Puts the new files in the place of `entry`, or removes it if nothing was kept, unless `entry` is
 * NULL or nothing was gained. Releases everything in any case, and returns the outcome.
 */
int replacement_finish(struct replacement *replacement, struct ring *ring, struct entry *entry);
