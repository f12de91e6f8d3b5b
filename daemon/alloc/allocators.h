/* Where a binary's allocators are. The worker finds them, and the daemon does not trust it. */
#pragma once

#include <stdint.h>

#include "bpf/alloc_layout.h"

struct runtime_probe;

struct allocators {
    uint64_t addresses[ALLOC_PROBE_NONE]; /* in the ELF file, or 0 */
    uint64_t defers;                      /* not 0 for ALLOC_PROBE_DEFERS */
};

/* The symbols, which for malloc's family also name the class. */
extern const char *const allocator_symbols[ALLOC_PROBE_NONE];

void allocators_find(const struct runtime_probe *probe, _Bool is_runtime, struct allocators *found);
