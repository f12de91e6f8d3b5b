/* Turns one tally and its description into records. The bytes are a target's. */
#pragma once

#include <glib.h>

#include "agents/libjitprof/ledger_layout.h"

/* Owns its members. */
struct reading {
    GVariant *tally;
    GVariant *listing; /* or NULL */
};

/* An array of struct reading that owns their members. */
GArray *readings_new(void);

/*
 * `tally` has the counts to report, and `zeroed` is when they start. `description` has `size`
 * bytes, or is NULL. Returns false if that is malformed: the counts are then reported without it.
 */
bool reading_make(struct reading *reading, uint64_t id, const struct ledger_tally *tally,
                  uint64_t zeroed, const void *description, size_t size);
