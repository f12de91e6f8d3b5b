/*
 * split SECONDS [DEPTH]: spends 50, 30 and 20 percent of SECONDS of CPU time in burn_50, burn_30
 * and burn_20, below DEPTH (60) frames of three sizes.
 */
#include <stdio.h>
#include <stdlib.h>

#include "tests/workloads/spin.h"

#define DEFAULT_DEPTH 60
/* Many sampling periods long, and no multiple of one. */
#define ROUND_SECONDS 0.1037

static FRAME void burn_50(double round) {
    spin(round * 0.5);
}

static FRAME void burn_30(double round) {
    spin(round * 0.3);
}

static FRAME void burn_20(double round) {
    spin(round * 0.2);
}

static FRAME void run_rounds(double seconds) {
    int rounds = (int)(seconds / ROUND_SECONDS) + 1;

    for (int i = 0; i < rounds; i++) {
        burn_50(seconds / rounds);
        burn_30(seconds / rounds);
        burn_20(seconds / rounds);
    }
}

static void descend_a(int depth, double seconds);

#define DESCEND(name, next, frame_bytes)                                                           \
    static FRAME void name(int depth, double seconds) {                                            \
        char locals[frame_bytes];                                                                  \
                                                                                                   \
        if (depth > 1)                                                                             \
            next(depth - 1, seconds);                                                              \
        else                                                                                       \
            run_rounds(seconds);                                                                   \
        __asm__ volatile("" : : "r"(locals) : "memory");                                           \
    }

DESCEND(descend_c, descend_a, 136)
DESCEND(descend_b, descend_c, 56)
DESCEND(descend_a, descend_b, 8)

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: split SECONDS [DEPTH]\n", stderr);
        return 2;
    }
    descend_a(argc > 2 ? (int)strtol(argv[2], NULL, 0) : DEFAULT_DEPTH, strtod(argv[1], NULL));
    return 0;
}
