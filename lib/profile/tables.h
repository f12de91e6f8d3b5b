/*
 * The definitions of the segment being read, decoded and checked. Input is not trusted.
 *
 * Strings, processes and threads keep the ids that the file gives them. Owners and frames do not,
 * since the side file and renames add their own.
 */
#pragma once

#include "lib/profile/columns.h"
#include "lib/profile/model.h"

/* What a frame or a stack of the file is handed out as, between two times, inclusive. */
struct resolved {
    uint64_t since, until;
    uint32_t id; /* 0 until it is known */
};

static inline bool resolved_holds(const struct resolved *resolved, uint64_t time) {
    return resolved->id && resolved->since <= time && time <= resolved->until;
}

struct version {
    uint64_t id, start;
};

/* Each array starts with an unused entry 0. */
struct tables {
    GPtrArray *texts; /* the copies that every string points into */
    GPtrArray *strings;
    GArray *processes, *threads, *owners, *frames;
    GArray *versions;      /* of struct version */
    GArray *origins;       /* of uint32_t, by frame */
    GArray *owner_ids;     /* of uint32_t, by the file's id */
    GArray *frame_ids;     /* of uint32_t, by the file's id */
    GArray *kernel_ids;    /* of uint32_t, by the side file's id of an owner */
    uint32_t hidden_frame; /* "[kernel]", once it is needed */
    size_t memory;
};

void tables_init(struct tables *tables);
void tables_clear(struct tables *tables);

/* Adds the rows of a names block. `in->failed` says whether they were sound. */
void tables_add(struct tables *tables, struct columns_in *in);

/* Says that what was added so far came from the side file, and that the segment follows. */
void tables_end_side_file(struct tables *tables);

/* Counts memory that the file makes the reader hold. Returns false once that is too much. */
bool tables_charge(struct tables *tables, size_t size);

/* Makes the strings of a column outlive its block. */
void tables_keep_text(struct tables *tables, struct columns_in *in, enum column column);

/* A string of such a column, which fails if it is too long. */
const char *tables_get_text(struct columns_in *in, enum column column);

uint32_t tables_add_owner(struct tables *tables, const struct profile_owner *owner);
uint32_t tables_add_frame(struct tables *tables, const struct profile_frame *frame,
                          uint32_t origin);
