/*
 * Usage: announce [FUNCTIONS [ADDRESSES]]
 *
 * Times announcing functions through libjitprof against writing the same facts as flushed perf-map
 * lines, and prints the mean of each. The first call, page faults and sweeps are all counted. With
 * fewer addresses than functions, code is replaced as in a JIT that keeps recompiling.
 */
#include <err.h>
#include <errno.h>
#include <jitprof/jitprof.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/clock.h"

#define FUNCTIONS_DEFAULT 100000
#define CODE_START UINT64_C(0x7f0000000000)
#define CODE_SIZE 256
#define SCRIPT "/srv/app/index.js"
#define NAMES 1024
#define NAME_SIZE 32
#define TURN 5000 /* the two take turns, so that a noisy moment falls on both */

static char names[NAMES][NAME_SIZE];
static size_t n_addresses;

static uintptr_t address_of(size_t function) {
    return CODE_START + function % n_addresses * CODE_SIZE;
}

static uint64_t time_announcements(size_t from, size_t to) {
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);

    for (size_t i = from; i < to; i++) {
        struct jitprof_code code = {
            .struct_size = sizeof(code),
            .address = (const void *)address_of(i),
            .size = CODE_SIZE,
            .owner = {.name = names[i % NAMES], .script = SCRIPT, .line = i % NAMES + 1},
            .tier = JITPROF_TIER_OPTIMIZED,
        };

        if ((errno = -jitprof_load(&code)))
            err(EXIT_FAILURE, "cannot announce function %zu", i);
    }
    return clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

static uint64_t time_map_lines(FILE *map, size_t from, size_t to) {
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);

    for (size_t i = from; i < to; i++)
        if (fprintf(map, "%lx %x JS:*%s %s:%zu\n", address_of(i), CODE_SIZE, names[i % NAMES],
                    SCRIPT, i % NAMES + 1) < 0 ||
            fflush(map) != 0)
            err(EXIT_FAILURE, "cannot write the perf map");
    return clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

int main(int argc, char **argv) {
    size_t n_functions = argc > 1 ? strtoul(argv[1], NULL, 10) : FUNCTIONS_DEFAULT;
    uint64_t announcing = 0, writing = 0;

    n_addresses = argc > 2 ? strtoul(argv[2], NULL, 10) : n_functions;
    if (argc > 3 || !n_functions || !n_addresses)
        errx(2, "usage: announce [FUNCTIONS [ADDRESSES]]");
    FILE *map = tmpfile();
    if (!map)
        err(EXIT_FAILURE, "cannot create a file in /tmp");
    for (size_t i = 0; i < NAMES; i++)
        snprintf(names[i], NAME_SIZE, "function%zu", i);

    for (size_t from = 0; from < n_functions; from += TURN) {
        size_t to = from + TURN < n_functions ? from + TURN : n_functions;

        announcing += time_announcements(from, to);
        writing += time_map_lines(map, from, to);
    }
    fclose(map);
    printf("{\"announce_ns\":%.1f,\"perf_map_ns\":%.1f}\n",
           (double)announcing / (double)n_functions, (double)writing / (double)n_functions);
    return EXIT_SUCCESS;
}
