/*
 * Positions in source code, as they are shown: after source maps, and with the calls that they are
 * inlined at. Equal ones are one pointer. Strings are a target's bytes.
 */
#pragma once

#include <glib.h>

#include "client/native/native.h"
#include "client/query/entry.h"
#include "client/sourcemap/sourcemaps.h"

struct locus {
    const struct locus *caller; /* the call that it is inlined at, or NULL */
    const char *script;         /* that `line` is in */
    const char *product;        /* the binary, or the script that a source map led from; or NULL */
    uint32_t function;          /* an entry */
    uint32_t line;              /* or 0 */
    uint32_t depth;             /* how many callers it has */
};

/* Owns everything in it. */
struct loci {
    struct entries *entries;
    struct sourcemaps *sourcemaps; /* or NULL if none are applied */
    struct natives *natives;
    GHashTable *all;
    GStringChunk *strings;
};

void loci_init(struct loci *loci, bool source_maps);
void loci_clear(struct loci *loci);

/* The innermost at an address in `module`. `symbol` serves where there is no debug information. */
const struct locus *loci_add_native(struct loci *loci, struct native *native, const char *module,
                                    const char *symbol, uint64_t address);

/* Uses only the line and column of `frame`. */
const struct locus *loci_add_frame(struct loci *loci, const struct locus *caller,
                                   const struct profile_process *process,
                                   const struct profile_owner *owner,
                                   const struct profile_frame *frame);
