/*
 * Usage: laps SECONDS
 *
 * Runs equal laps of a microsecond or two below 60 frames, and prints the seconds that it lost to
 * interruptions. That shows a profiler's few microseconds, which the time of a whole run does not.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/workloads/spin.h"

#define DEPTH 60
#define FRAME_BYTES 64
#define LAP_STEPS 3000
/* A lap was interrupted if it took this many times as long as the best. */
#define SLOW_FACTOR 3
/* Longer than this, it was another task's turn. */
#define INTERRUPTION_MAX 200e-6

static double now(void) {
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static FRAME double run_laps(double seconds) {
    double best = INTERRUPTION_MAX;
    double lost = 0;
    double start = now();

    while (seconds > 0) {
        for (unsigned step = 0; step < LAP_STEPS; step++)
            __asm__ volatile("" : "+r"(step));

        double lap = now() - start;
        start += lap;
        if (lap > INTERRUPTION_MAX)
            continue;
        seconds -= lap;
        best = lap < best ? lap : best;
        lost += lap > SLOW_FACTOR * best ? lap - best : 0;
    }
    return lost;
}

static FRAME double descend(int depth, double seconds) {
    char locals[FRAME_BYTES];
    double lost = depth > 1 ? descend(depth - 1, seconds) : run_laps(seconds);

    __asm__ volatile("" : : "r"(locals) : "memory");
    return lost;
}

int main(int argc, char **argv) {
    if (argc != 2)
        errx(2, "usage: laps SECONDS");
    printf("%.6f\n", descend(DEPTH, strtod(argv[1], NULL)));
    return 0;
}
