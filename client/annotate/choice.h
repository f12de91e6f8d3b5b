/* Which functions to list, and in what order. */
#pragma once

#include "client/annotate/tally.h"

/* A tally_filter, whose context is the names that were asked for (char **). */
bool choice_filter(void *names, struct entries *entries, uint32_t function);

/* Of the entries that are not NULL in `all`, marks those that match best. False if none does. */
bool choice_mark_best(struct entries *entries, const GPtrArray *all, const char *name, bool *marks);

struct chosen {
    uint32_t function;
    struct weight weight; /* self time only, of all its copies */
    uint64_t rank;
    GPtrArray *copies; /* the heaviest first; the tally owns them */
};

/*
 * Returns an array of struct chosen, the hottest first: those that `names` match best, or all if
 * that is NULL, and at most `limit`. Adds the names that match nothing to `missing`.
 */
GPtrArray *choice_make(const struct tally *tally, char **names, uint32_t limit, GPtrArray *missing);
