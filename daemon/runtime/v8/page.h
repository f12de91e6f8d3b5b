/*
 * Splits a copy of part of a page of V8's heap into objects. The copy is hostile, and may be torn
 * or hold what is left of dead objects, as where another thread is about to allocate.
 */
#pragma once

#include "daemon/runtime/v8/shape.h"

struct v8_object {
    struct v8_shape *shape;
    uint64_t bytes;
};

struct v8_area {
    const uint64_t *words;
    size_t n_words;
    /* Its objects' types are below this, or, with `only_type`, are this. Gaps are always allowed.
     */
    uint32_t type_limit;
    bool only_type;
};

/*
 * Appends a struct v8_object for each that is sure, since another object, a gap or the end follows
 * it exactly. Returns the bytes that are neither those nor free.
 */
uint64_t v8_area_split(const struct v8_area *area, struct v8_shapes *shapes, struct memory *memory,
                       GArray *objects);
