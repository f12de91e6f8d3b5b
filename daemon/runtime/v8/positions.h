/* Decodes the tables that lead from V8's code back to its source. Their bytes are hostile. */
#pragma once

#include "daemon/runtime/v8/heap.h"

#define V8_POSITIONS_MAX 65536

/* From `offset` on, the code comes from `position` in a script. */
struct v8_position {
    uint32_t offset;
    int32_t position;  /* or -1 for none */
    uint32_t inlining; /* counts from 1; 0 is the function that was compiled */
};

/* Takes apart a SourcePosition. */
struct v8_position v8_position_unpack(uint64_t bits);

/*
 * A source position table as an array of struct v8_position, by rising offset. V8's offsets start
 * at -1, and have `bias` added. A table that is damaged or too long ends with no position.
 */
GArray *v8_positions_decode(const struct v8_build *build, GBytes *table, uint32_t bias);

/* Decodes the table that is a field of `object`. There are no positions if that is 0. */
GArray *v8_positions_read(const struct v8_heap *heap, uint64_t object, uint64_t offset,
                          uint32_t bias);

/* The entry that holds at `offset`, with that offset. */
struct v8_position v8_positions_find(const GArray *positions, uint32_t offset);

/*
 * The positions of baseline code, from those of its bytecode (with a bias of 1) and the table of
 * how much machine code each bytecode became. There are none unless the two end together.
 */
GArray *v8_positions_of_baseline(const struct v8_build *build, const GArray *positions,
                                 GBytes *bytecode, GBytes *table);
