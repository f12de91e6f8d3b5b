/*
 * Finds which entries of the two sides of a comparison stand for the same thing. An entry has at
 * most one partner, so two functions of one side are never added together.
 */
#pragma once

#include <glib.h>

#include "client/diff/noise.h"
#include "client/query/entry.h"

enum diff_match {
    DIFF_SAME,   /* equal entries */
    DIFF_MOVED,  /* another line, path or generated suffix */
    DIFF_NEW,    /* only the current side has samples of it */
    DIFF_GONE,   /* only the baseline has */
    DIFF_UNSURE, /* one side has, and it may be any of several that the other has */
    DIFF_MATCH_COUNT,
};

extern const char *const diff_match_names[DIFF_MATCH_COUNT];

/* What a row or a node stands for. */
struct diff_owner {
    uint32_t entry;    /* the current one if there is one */
    uint32_t baseline; /* the baseline's if there is one, or else the same */
    enum diff_match match;
    bool by_place; /* its name alone did not tell which it was */
};

/* It owns its members. */
struct matching {
    GArray *owners;                 /* of struct diff_owner */
    uint32_t *owner_of[DIFF_SIDES]; /* by entry, if that side has it */
};

/*
 * `totals` has `n_entries` elements, by entry. Processes and threads become one owner for each
 * name, for which it adds entries.
 */
struct matching matching_find(struct entries *entries, const struct diff_sums *totals,
                              uint32_t n_entries);
void matching_clear(struct matching *matching);
