/*
 * regress SECONDS EXTRA: spends SECONDS of CPU time in five functions, and EXTRA percent more than
 * its part in `parse`.
 */
#include <stdio.h>
#include <stdlib.h>

#include "tests/workloads/spin.h"

/* Several sampling periods for each function, and no multiple of one. */
#define ROUND_SECONDS 0.0517

#define BURN(name)                                                                                 \
    static FRAME void name(double seconds) {                                                       \
        spin(seconds);                                                                             \
    }

BURN(render)
BURN(parse)
BURN(check)
BURN(load)
BURN(store)

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: regress SECONDS EXTRA\n", stderr);
        return 2;
    }

    int rounds = (int)(strtod(argv[1], NULL) / ROUND_SECONDS);
    for (int i = 0; i < rounds; i++) {
        render(ROUND_SECONDS * 0.25);
        parse(ROUND_SECONDS * 0.4 * (1 + strtod(argv[2], NULL) / 100));
        check(ROUND_SECONDS * 0.15);
        load(ROUND_SECONDS * 0.1);
        store(ROUND_SECONDS * 0.1);
    }
    return 0;
}
