/*
 * crowd SECONDS: spends the time below the first, the middle and the last of 500,000 functions.
 * They take a while to assemble, so the one test that needs them generates them and links this.
 */
#include <err.h>
#include <stdlib.h>

#include "tests/workloads/spin.h"

typedef void member_fn(void (*callee)(void));
member_fn one_of_a_great_crowd_0, one_of_a_great_crowd_250000, one_of_a_great_crowd_499999;

static double seconds;

static FRAME void work(void) {
    spin(seconds / 3);
}

int main(int argc, char **argv) {
    if (argc != 2)
        errx(2, "usage: crowd SECONDS");
    seconds = strtod(argv[1], NULL);
    one_of_a_great_crowd_0(work);
    one_of_a_great_crowd_250000(work);
    one_of_a_great_crowd_499999(work);
    return 0;
}
