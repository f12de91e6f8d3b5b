/* The late names of the segment being read: what each frame was, when. Input is not trusted. */
#pragma once

#include "lib/profile/intern.h"
#include "lib/profile/tables.h"

struct renames {
    struct tables *tables; /* borrowed */
    GArray *rows;          /* of struct profile_rename, in the order of the file */
    GArray *stretches;     /* where each rename holds, without overlaps */
    GByteArray *concerned; /* by frame, whether it has any; as far as that has been asked */
    GArray *latest;        /* of struct resolved, by frame: the last answer */
    struct intern pairs;   /* a frame and a rename that has been applied to it */
    GArray *pair_frames;   /* of uint32_t, by pair: the frame that they make */
};

void renames_init(struct renames *renames, struct tables *tables);
void renames_clear(struct renames *renames);

/* Adds the rows of a renames block: all of them, or none if it sets `in->failed`. */
void renames_add(struct renames *renames, struct columns_in *in);

/* Called between adding blocks and resolving. */
void renames_index(struct renames *renames);

/* Fills in `concerned` for all frames. */
void renames_follow_frames(struct renames *renames);

/* Whether a frame of the tables was ever something else. */
static inline bool renames_concern(struct renames *renames, uint32_t frame) {
    if (!renames->rows->len)
        return false;
    if (frame >= renames->concerned->len)
        renames_follow_frames(renames);
    return renames->concerned->data[frame];
}

/* What a frame of the tables was at a time. The id is 0 if that takes too much memory. */
struct resolved renames_resolve(struct renames *renames, uint32_t frame, uint64_t time);
