/*
 * A generated script together with its map: finds and reads both, and says where the script's
 * functions and lines come from. Here lines and columns are V8's: from 1, and 0 is unknown.
 */
#pragma once

#include "client/sourcemap/script.h"
#include "lib/profile/model.h"

enum bundle_state {
    BUNDLE_NO_MAP,
    BUNDLE_MAPPED,
    BUNDLE_BAD_MAP, /* not valid, not readable or too large */
    BUNDLE_OLD_MAP, /* left beside the script by an earlier build */
};

struct bundle {
    enum bundle_state state;
    uint64_t changed; /* the wall time of the last change to either file */
    size_t cost;      /* roughly the memory that it holds */

    /* The rest is only for BUNDLE_MAPPED. */
    struct script *script;
    struct map *map;
    char *map_path;
};

/* Never NULL. A map that would cost more than `budget` is a bad one. */
struct bundle *bundle_load(int root, const char *path, size_t budget);
void bundle_free(struct bundle *bundle);

/* A place in an original file. `script` is new (g_free), and NULL if the map does not say. */
struct place {
    char *script;
    uint32_t line, column;
    const char *name; /* a function's original name, if the map has it; borrowed */
};

struct place bundle_find_function(const struct bundle *bundle, const struct profile_owner *owner);
struct place bundle_find_line(const struct bundle *bundle, const struct profile_owner *owner,
                              const struct profile_frame *frame);
