/* Stores garbage collections, whoever saw them. Everything is borrowed; strings are not trusted. */
#pragma once

#include "daemon/resolver/timed.h"

struct gc_phase {
    const char *name; /* "mark", "sweep", "compact", or the collector's own word */
    uint64_t start;   /* monotonic */
    uint64_t duration;
};

struct gc_collection {
    const char *kind;  /* the collector's own word: "scavenge" */
    const char *cause; /* may be NULL */
    uint64_t duration;
    bool concurrent;        /* the program ran meanwhile, so it is no pause */
    uint64_t before, after; /* bytes in the heap, or PROFILE_HEAP_UNKNOWN */
    const struct gc_phase *phases;
    size_t n_phases;
};

/* The occasion is its start. One that cannot be stored is counted. */
void collection_store(const struct occasion *occasion, const struct gc_collection *collection);

/* Tells whoever reads the process's collections what they lack, if not NULL, and of `lost` more. */
void collection_notice(const struct occasion *occasion, const char *lack, uint64_t lost);
