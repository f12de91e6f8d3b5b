/*
 * Tells a live script from a dead one. A dead object can stay intact long after what it points to
 * has been replaced by others of the same types, and would then yield their names. Only the list
 * that its isolate keeps of all scripts is put right at once. The heap is hostile.
 */
#pragma once

#include "daemon/runtime/v8/heap.h"

/*
 * Fails the memory unless the Script is in that list. Both hints start as 0 and are kept up to
 * date: where an isolate has the list, and where the list has this script.
 */
void v8_require_live(const struct v8_heap *heap, uint64_t script, uint32_t *root, uint32_t *slot);
