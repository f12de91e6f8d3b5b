/* Finds where JavaScriptCore's fields are, from the objects of a live process. */
#pragma once

#include "daemon/runtime/jsc/heap.h"

/*
 * Fills in `layout`, whose ranges are known, from the set of CodeBlocks at `blocks`. Returns as a
 * reader's open() does.
 */
int jsc_find_layout(const struct jsc_heap *heap, uint64_t blocks, struct jsc_layout *layout,
                    const char **problem);
