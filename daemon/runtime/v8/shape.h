/*
 * What V8's maps say of their objects: how large they are, and which class of a census they belong
 * to. Only a full collection moves or frees a map, so the table must be cleared after one. The heap
 * is hostile.
 */
#pragma once

#include "daemon/runtime/v8/heap.h"
#include "lib/profile/census.h"

enum v8_extent {
    V8_EXTENT_FIXED,
    V8_EXTENT_COUNTED, /* a header, then as many items as a field of it says */
    V8_EXTENT_OPEN,    /* one of V8's rarer kinds, which holds no map: it ends where one follows */
};

struct v8_shape {
    uint64_t map;
    struct census_counts *counts; /* NULL until it is named */
    uint16_t type;
    uint16_t header; /* in bytes; all of a fixed one */
    uint8_t extent;
    uint8_t item;        /* bytes */
    uint8_t count_shift; /* of the count in its second word */
    uint8_t count_bits;
    bool is_free; /* a gap between objects */
};

struct v8_shapes;

/* Borrows both. */
struct v8_shapes *v8_shapes_new(const struct v8_build *build, struct census_tally *tally);
void v8_shapes_free(struct v8_shapes *shapes);

/* Both free the shapes: all, or all if there are too many. */
void v8_shapes_clear(struct v8_shapes *shapes);
void v8_shapes_trim(struct v8_shapes *shapes);

/* NULL unless `word` points to a map. Only a spent allowance fails the memory. */
struct v8_shape *v8_shapes_find(struct v8_shapes *shapes, struct memory *memory, uint64_t word);

/*
 * The row for its objects, or NULL if that cannot be read. It is right only if the heap's count of
 * collections is still `n_collections` afterwards.
 */
struct census_counts *v8_shapes_name(struct v8_shapes *shapes, int memory,
                                     const struct v8_shape *shape, uint32_t n_collections);
