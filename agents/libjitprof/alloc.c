/* SPDX-License-Identifier: MIT */
/*
 * Samples allocations as a Poisson process over bytes. It never learns whether anyone listens: a
 * report that nobody takes is one failed system call, which costs less than counting up to it did.
 */
#include "agents/libjitprof/alloc.h"

#include <jitprof/jitprof.h>

#include "agents/libjitprof/alloc_mark.h"
#include "agents/libjitprof/registry.h"
#include "lib/base/clock.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)
#define LN_2 0.6931471805599453

#undef jitprof_alloc

__thread size_t jitprof_alloc_countdown __attribute__((tls_model("initial-exec")));

/* SplitMix64. The clock keeps forked children from drawing alike. */
static uint64_t draw_bits(void) {
    static _Atomic uint64_t draws;
    uint64_t earlier = draws++;

    if (!earlier)
        registry_undisturbed(alloc_show_mark, NULL);

    uint64_t bits = earlier * GOLDEN_RATIO + clock_now();
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* Exponentially distributed. The logarithm is a short series, good to 0.0002, for want of libm. */
static size_t draw_distance(void) {
    uint64_t bits = draw_bits() | 1;
    int halvings = __builtin_clzll(bits);
    double rest = (double)(bits << halvings) * 0x1p-64;
    double z = (1 - rest) / (1 + rest);

    return (size_t)(ALLOC_INTERVAL *
                    (halvings * LN_2 + 2 * z * (1 + z * z * (1. / 3 + z * z / 5))));
}

__attribute__((always_inline)) static inline void report(const char *class_name, size_t size) {
    struct jitprof_wire_allocation allocation = {size, ALLOC_INTERVAL};

    /* The collector could not page the name in. */
    if (class_name)
        memcpy(allocation.class_name, class_name, strnlen(class_name, JITPROF_WIRE_CLASS_SIZE));
    alloc_report(&allocation);
}

__attribute__((noinline)) void jitprof_alloc(const char *class_name, size_t size) {
    if (__builtin_expect(size < jitprof_alloc_countdown, true)) {
        jitprof_alloc_countdown -= size;
        return;
    }
    if (!jitprof_alloc_countdown) {
        size_t first = draw_distance() + 1;

        if (size < first) {
            jitprof_alloc_countdown = first - size;
            return;
        }
    }
    jitprof_alloc_countdown = draw_distance() + 1;
    report(class_name, size);
}

__attribute__((noinline)) size_t jitprof_alloc_sample(const char *class_name, size_t size) {
    size_t distance = draw_distance();

    if (size)
        report(class_name, size);
    return distance;
}
