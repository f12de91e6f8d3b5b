/* Spends a known amount of CPU time, so that a profile has a right answer on a busy machine too. */
#pragma once

#include <time.h>

/* A function that keeps its own frame and its plain name in the binary. */
#if __has_attribute(noipa)
#define FRAME __attribute__((noipa))
#else
#define FRAME __attribute__((noinline))
#endif

/* After a call, keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

/* Enough work between two looks at the clock, a system call, to make them a small share. */
#define SPIN_STEPS 200000

static inline double cpu_seconds(void) {
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The time is the caller's own. */
static inline __attribute__((always_inline)) void spin(double seconds) {
    double end = cpu_seconds() + seconds;

    while (cpu_seconds() < end)
        for (unsigned step = 0; step < SPIN_STEPS; step++)
            __asm__ volatile("" : "+r"(step));
}
