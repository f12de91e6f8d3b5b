/*
 * Tells live objects from dead ones. A dead object can stay intact long after what it points to has
 * been replaced by others of the same types, and would then yield their names. The heap is hostile.
 */
#pragma once

#include "daemon/runtime/v8/heap.h"

/* The full collections that the heap of `object` has begun, as a note's detail counts them. */
uint32_t v8_epoch(const struct v8_heap *heap, uint64_t object);

/* Whether a note was taken after that many had begun, so that its code outlived them. */
bool v8_is_since(uint32_t detail, uint32_t epoch);

/* Whether machine code is still at the `start` that it had when a note was taken. */
bool v8_has_stayed(const struct v8_heap *heap, uint32_t detail, uint64_t start);

/*
 * Fails the memory unless the Script is in its isolate's list of them, which a collection puts
 * right at once. Both hints start as 0 and are kept up to date: where an isolate has the list, and
 * where the list has this script.
 */
void v8_require_live(const struct v8_heap *heap, uint64_t script, uint32_t *root, uint32_t *slot);
