/*
 * What the weights of a report are, by the kind of its samples. A query sums weights whatever they
 * are, also where it calls them times; only a renderer gives them their unit, from here.
 */
#pragma once

#include <stdint.h>

#include "lib/profile/vocabulary.h"

struct measure {
    const char *option;    /* that records such samples, and shows them; NULL for CPU time */
    const char *title;     /* what a report is called */
    const char *noun;      /* "2.5 s of CPU time" */
    const char *whole;     /* "where 3% of the time ends up" */
    const char *key;       /* of the sum in json, before its unit */
    const char *unit;      /* which ends the json key of each weight */
    uint64_t folded_scale; /* how many of those are counted as 1 in folded stacks */
    char *(*format)(uint64_t weight); /* a new string (g_free) */
};

extern const struct measure measures[PROFILE_KIND_COUNT];
