/* Clocks, in nanoseconds. Everything inside jitprof is CLOCK_MONOTONIC unless it says "wall". */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NS_PER_MINUTE (60 * NS_PER_S)
#define CLOCK_NEVER UINT64_MAX

/* File times come from a clock that lags by up to a tick. */
#define CLOCK_FILE_LAG (10 * NS_PER_MS)

static inline uint64_t clock_from_timespec(struct timespec time) {
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_read(clockid_t id) {
    struct timespec time;

    clock_gettime(id, &time);
    return clock_from_timespec(time);
}

static inline uint64_t clock_now(void) {
    return clock_read(CLOCK_MONOTONIC);
}

/* What to add to a monotonic time to get nanoseconds since the epoch. */
static inline uint64_t clock_wall_offset(void) {
    return clock_read(CLOCK_REALTIME) - clock_now();
}
