/* What the steps of matching share. */
#pragma once

#include "client/diff/match.h"

/* An entry that one side has samples of. Its strings are interned, so they compare by address. */
struct member {
    uint32_t entry;
    enum diff_side side;
    const char *file; /* its script or binary, or "" */
    const char *name; /* with its kind, and without what a compiler or runtime numbers afresh */
    uint32_t line, column;
    bool anonymous;
    bool by_place; /* its name is not enough */
    bool unsure;
    struct member *partner; /* or NULL */
};

/* Gives the baseline's members the current path of each file that has only changed its path. */
void members_follow_files(struct member *members, size_t n_members);

/* Sorts the members, and pairs those of each file. */
void members_pair(struct member *members, size_t n_members);
