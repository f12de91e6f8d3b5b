/*
 * Turns positions in scripts into lines and columns. V8 seldom has a script's line ends, so they
 * are found in its source, which is streamed and not kept. The source is hostile.
 */
#pragma once

#include "daemon/runtime/v8/heap.h"

/* Counted. */
struct v8_script {
    uint32_t thread;
    uint32_t id;
    uint32_t size; /* of its source */
    uint32_t slot; /* a hint for v8_require_live() */
    int32_t line_offset;
    int32_t column_offset;
    char *name;
    GArray *line_starts; /* of uint32_t */
    uint32_t indexed;    /* positions beyond this have no line */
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

void v8_scripts_clear(struct v8_scripts *scripts);

/* A new reference to the index of a Script of the isolate on `thread`, or NULL. */
struct v8_script *v8_scripts_get(struct v8_scripts *scripts, const struct v8_heap *heap,
                                 uint32_t thread, uint64_t object);
void v8_script_unref(struct v8_script *script);

struct v8_place v8_script_place(const struct v8_script *script, int64_t position);
