#include "daemon/alloc/sample.h"

#include <math.h>

#include "daemon/alloc/allocators.h"

#define CLASS_MODULE "[class]"
/* Each size of each class is a frame, so that of a large object is rounded up to this many bits. */
#define SIZE_BITS 4
/* Sums of what a process claims must not wrap. */
#define WEIGHT_MAX 0x1p40

bool alloc_is_wrapper(const char *symbol) {
    for (int i = ALLOC_PROBE_MALLOC; symbol && i < ALLOC_PROBE_V8; i++)
        if (g_str_equal(symbol, allocator_symbols[i]))
            return true;
    /* C++'s operators new and new[], in all of their forms. */
    return symbol && (g_str_has_prefix(symbol, "_Znwm") || g_str_has_prefix(symbol, "_Znam"));
}

bool alloc_is_superseded(const struct process *process, const struct alloc_detail *detail) {
    return detail->probe < ALLOC_PROBE_V8 && process->space.reports_allocations;
}

uint64_t alloc_weight(const struct alloc_detail *detail) {
    double size = (double)detail->allocation.size;
    uint32_t interval = detail->allocation.interval;
    double reported = interval && size ? -expm1(-size / interval) : 1;
    double kept = MIN((double)detail->chance / (double)detail->out_of, 1);

    return (uint64_t)round(fmin(size / reported / kept, WEIGHT_MAX));
}

static uint64_t round_size(uint64_t size) {
    uint64_t step = UINT64_C(1) << (MAX(g_bit_storage(size), SIZE_BITS) - SIZE_BITS);

    return (size + step - 1) & -step;
}

static char *class_of(const struct alloc_detail *detail) {
    if (detail->probe < ALLOC_PROBE_V8)
        return g_strdup(allocator_symbols[detail->probe]);
    /* V8 samples an object before it has a class. */
    if (detail->probe == ALLOC_PROBE_V8)
        return g_strdup("JavaScript object");
    return g_strndup(detail->allocation.class_name, JITPROF_WIRE_CLASS_SIZE);
}

void alloc_name(struct naming *naming, const struct alloc_detail *detail) {
    const struct jitprof_wire_allocation *allocation = &detail->allocation;
    g_autofree char *name = class_of(detail);
    struct profile_owner owner = {name, "", .module = CLASS_MODULE, .build_id = ""};
    struct profile_frame frame = {.address =
                                      round_size(MIN(allocation->size, (uint64_t)WEIGHT_MAX)),
                                  .variant = "",
                                  .tier = PROFILE_TIER_NATIVE,
                                  .walker = PROFILE_WALKER_CLASS};
    size_t replaced = allocation->in_runtime && naming->n_unmanaged < naming->n_frames
                          ? naming->n_unmanaged
                          : MIN(1 + naming->n_wrappers, naming->n_frames);

    naming->n_frames -= replaced;
    memmove(naming->frames + 1, naming->frames + replaced,
            naming->n_frames * sizeof(*naming->frames));
    naming->frames[0] = profile_writer_frame(naming->segment->writer, &owner, &frame);
    naming->n_frames++;
}
