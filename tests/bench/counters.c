/*
 * Usage: counters [FUNCTIONS]
 *
 * Prints the CPU time that a described array of 8 counters costs, and that a forked child spends on
 * getting its own. Then for each line of input it adds to ten of the arrays, for a daemon to read.
 */
#include <err.h>
#include <jitprof/counters.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"

#define FUNCTIONS_DEFAULT 100000
#define BLOCKS 8
#define HOT 10
#define NAME_SIZE 32

int main(int argc, char **argv) {
    size_t n_functions = argc > 1 ? strtoul(argv[1], NULL, 10) : FUNCTIONS_DEFAULT;
    uint64_t start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t *hot[HOT];
    char name[NAME_SIZE];
    struct jitprof_counted what = {sizeof(what), {name, "bench.js"}};

    if (n_functions < HOT)
        errx(2, "usage: counters [FUNCTIONS], of at least %d", HOT);
    for (size_t i = 0; i < n_functions; i++) {
        snprintf(name, sizeof(name), "function%zu", i);
        if (jitprof_counters_new(BLOCKS, &hot[i % HOT]) < 0 ||
            jitprof_counters_describe(hot[i % HOT], &what) < 0)
            errx(EXIT_FAILURE, "no counters for %s", name);
    }
    printf("%lu ns a function\n", (clock_read(CLOCK_PROCESS_CPUTIME_ID) - start) / n_functions);
    fflush(stdout);
    if (fork() == 0) {
        printf("%lu us a fork\n", clock_read(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_US);
        return EXIT_SUCCESS;
    }
    wait(NULL);
    while (fgets(name, sizeof(name), stdin))
        for (size_t i = 0; i < HOT; i++)
            hot[i][0]++;
    return EXIT_SUCCESS;
}
