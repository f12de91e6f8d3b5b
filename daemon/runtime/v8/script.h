/*
 * Turns positions in scripts into lines and columns. V8 seldom has a script's line ends, so they
 * are found in its source, which is streamed and not kept. A script also keeps the functions that
 * were read from it. The source is hostile.
 */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/runtime/v8/heap.h"

/* What never changes about a function, and how its optimized code has fared. */
struct v8_known_function {
    struct code_owner owner;
    int32_t first; /* its positions */
    int32_t last;
    uint32_t column;             /* which the owner may lack */
    uint32_t deoptimizations[2]; /* for any other reason, and for what it embeds */
    uint32_t watched_size;
    uint64_t watched; /* its latest Code that was not yet deoptimized when it was read, or 0 */
};

/* Counted. */
struct v8_script {
    uint32_t thread;
    uint32_t id;
    uint32_t size; /* of its source */
    uint32_t slot; /* a hint for v8_require_live() */
    int32_t line_offset;
    int32_t column_offset;
    char *name;
    GArray *line_starts;   /* of uint32_t */
    uint32_t indexed;      /* positions beyond this have no line */
    uint32_t latest_line;  /* that was asked for: the next is mostly near it */
    GHashTable *functions; /* by literal id */
    size_t bytes;
    bool kept;
};

/* The scripts that were used last, up to a limit. All zeros is empty. */
struct v8_scripts {
    GQueue recent;
    size_t bytes;
    uint32_t root; /* a hint for v8_require_live() */
};

/* Both count from 1, and are 0 if unknown. */
struct v8_place {
    uint32_t line;
    uint32_t column;
};

/* Drops the scripts that were used longest ago, until they hold at most `bytes`. */
void v8_scripts_trim(struct v8_scripts *scripts, size_t bytes);

/* A new reference to the index of a live Script of the isolate on `thread`, or NULL. */
struct v8_script *v8_scripts_get(struct v8_scripts *scripts, const struct v8_heap *heap,
                                 uint32_t thread, uint64_t object);
void v8_script_unref(struct v8_script *script);

/* What was kept of a function, or NULL. It lives as long as the script. */
struct v8_known_function *v8_script_function(const struct v8_script *script, uint32_t literal_id);
/* Keeps a copy of a function, if there is room and it is new. */
void v8_scripts_keep(struct v8_scripts *scripts, struct v8_script *script, uint32_t literal_id,
                     const struct v8_known_function *function);

struct v8_place v8_script_place(struct v8_script *script, int64_t position);
