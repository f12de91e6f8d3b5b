/* Which constructor made the objects that have a map. The heap is hostile, and may move. */
#pragma once

#include "daemon/runtime/v8/heap.h"

#define V8_MAP_WORDS 8 /* a byte: the size of its objects, or 0 if that varies */
#define V8_MAP_PROTOTYPE 24

/* All zeros is none. It owns its strings. */
struct v8_constructor {
    char *name;
    char *script; /* may be NULL or empty */
};

void v8_constructor_clear(struct v8_constructor *constructor);

/*
 * The two steps by which V8's own heap snapshots name an object. The first returns false if the map
 * does not tell, as that of a derived class or a literal does not. Either result is right only if
 * the memory has not failed and no collection has run meanwhile.
 */
bool v8_constructor_of_map(const struct v8_heap *heap, uint64_t map, struct v8_constructor *found);
void v8_constructor_of_prototype(const struct v8_heap *heap, uint64_t prototype,
                                 struct v8_constructor *found);
