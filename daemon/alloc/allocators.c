#include "daemon/alloc/allocators.h"

#include "daemon/runtime/runtime.h"

const char *const allocator_symbols[ALLOC_PROBE_NONE] = {
    [ALLOC_PROBE_MALLOC] = "malloc",
    [ALLOC_PROBE_CALLOC] = "calloc",
    [ALLOC_PROBE_REALLOC] = "realloc",
    [ALLOC_PROBE_ALIGNED_ALLOC] = "aligned_alloc",
    [ALLOC_PROBE_MEMALIGN] = "memalign",
    [ALLOC_PROBE_POSIX_MEMALIGN] = "posix_memalign",
    [ALLOC_PROBE_V8] = "_ZN2v88internal20SamplingHeapProfiler12SampleObjectEmm",
};

void allocators_find(const struct runtime_probe *probe, bool is_runtime, struct allocators *found) {
    uint64_t *addresses = found->addresses;

    if (is_runtime)
        addresses[ALLOC_PROBE_V8] = probe->address(probe, allocator_symbols[ALLOC_PROBE_V8]);
    for (int i = ALLOC_PROBE_MALLOC; i < ALLOC_PROBE_V8; i++) {
        addresses[i] = probe->address(probe, allocator_symbols[i]);
        if (!addresses[ALLOC_PROBE_MALLOC])
            return;
    }

    if (addresses[ALLOC_PROBE_MEMALIGN] == addresses[ALLOC_PROBE_ALIGNED_ALLOC])
        addresses[ALLOC_PROBE_MEMALIGN] = 0;
    found->defers =
        probe->address(probe, "gnu_get_libc_version") || probe->address(probe, "_int_malloc");
    /* In musl, these always call one of the others. */
    if (!found->defers && (probe->address(probe, "__dls3") || probe->address(probe, "__init_tp")))
        addresses[ALLOC_PROBE_CALLOC] = addresses[ALLOC_PROBE_MEMALIGN] =
            addresses[ALLOC_PROBE_POSIX_MEMALIGN] = 0;
}
