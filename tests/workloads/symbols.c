/*
 * symbols SECONDS: spends a third of the time each in an exported function, in a local one that
 * lies between two exported ones, and in one with a C++ name.
 */
#include <err.h>
#include <stdlib.h>

#include "tests/workloads/spin.h"

void exported_work(double seconds);
void local_work(double seconds) __attribute__((visibility("hidden")));
void method_work(double seconds) __asm__("_ZN6shapes6CircleIdE4growEd");

FRAME void exported_work(double seconds) {
    spin(seconds);
}

FRAME void local_work(double seconds) {
    spin(seconds);
}

FRAME void method_work(double seconds) {
    spin(seconds);
}

int main(int argc, char **argv) {
    if (argc != 2)
        errx(2, "usage: symbols SECONDS");

    double third = strtod(argv[1], NULL) / 3;

    exported_work(third);
    local_work(third);
    method_work(third);
    return 0;
}
