/* What the collector says of a sampled allocation. It takes the place of the kernel's frames. */
#pragma once

#include "include/jitprof/wire.h"

/* What a probe is on. */
enum alloc_probe {
    ALLOC_PROBE_MALLOC,
    ALLOC_PROBE_CALLOC,
    ALLOC_PROBE_REALLOC,
    ALLOC_PROBE_ALIGNED_ALLOC,
    ALLOC_PROBE_MEMALIGN,
    ALLOC_PROBE_POSIX_MEMALIGN,
    ALLOC_PROBE_V8,
    ALLOC_PROBE_NONE, /* the process reported it */
};

/* With an enum alloc_probe: the function calls malloc() when that will do, as glibc's do. */
#define ALLOC_PROBE_DEFERS 0x80

/* What share/jitprof/alloc.cjs asks V8 for. */
#define ALLOC_V8_INTERVAL (128U << 10)

struct alloc_detail {
    struct jitprof_wire_allocation allocation; /* as the process likes it */
    uint64_t chance; /* the collector kept it with a probability of `chance` in `out_of`, or 1 */
    uint64_t out_of;
    uint64_t probe; /* enum alloc_probe */
};
