/*
 * Writes some of a profile's samples again, with only the names that they use and with late names
 * applied. Saving, shrinking and resetting are all this. The source is not trusted.
 */
#pragma once

#include "lib/profile/reader.h"

struct profile_rewrite {
    struct profile_file from;
    struct profile_file to; /* gets one segment for each that has anything selected */
    const struct profile_selection *selection;
    bool totals;         /* adds up the samples of each thread, stack and minute */
    bool with_code;      /* keeps the records of machine code, as well as all others */
    bool keeps_origins;  /* renames of the source's frames can be appended to the result */
    uint64_t size_limit; /* of what is written: -ENOSPC rather than more; 0 is none */

    /* It adds to these. */
    uint64_t n_samples;
    uint64_t n_records;
    struct profile_damage damage;
};

/* Fails as profile_read() does, or as writing does. */
int profile_rewrite(struct profile_rewrite *rewrite);
