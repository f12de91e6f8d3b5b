/*
 * Usage: jitprof-run [--gc --marking] -- marking
 *
 * Prints the mean CPU time of asking for a switch, of reporting a collection with two phases, and
 * of a mark among 1,000 pairs of classes. It calls the shared library.
 */
#include <jitprof/collector.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/clock.h"

#define CALLS 20000000
#define COLLECTIONS 5000
#define PAIRS 1000
#define OBJECT_BYTES 32

static const char *name_of(uintptr_t key, void *unused) {
    return "Class";
}

static double mean_since(uint64_t *start, size_t calls) {
    uint64_t then = *start;

    *start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    return (double)(*start - then) / (double)calls;
}

int main(void) {
    unsigned on = jitprof_wanted(JITPROF_GC | JITPROF_MARKING);
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);

    for (size_t i = 0; i < CALLS; i++)
        on |= jitprof_wanted(JITPROF_MARKING);
    double ask_ns = mean_since(&start, CALLS);

    for (size_t i = 0; i < COLLECTIONS; i++) {
        struct jitprof_collection collection;

        jitprof_collection_begin(&collection, "minor", "allocation", 0, i);
        jitprof_collection_phase(&collection, "mark");
        jitprof_collection_phase(&collection, "sweep");
        jitprof_collection_end(&collection, i);
    }
    double collection_ns = mean_since(&start, COLLECTIONS);

    struct jitprof_survey *survey = jitprof_survey_begin(JITPROF_MARKING, 0);
    for (size_t i = 0; i < CALLS; i++)
        jitprof_survey_mark(survey, i % PAIRS * OBJECT_BYTES, OBJECT_BYTES, i % 2);
    jitprof_survey_end(survey, name_of, NULL);
    printf("{\"switches\":%u,\"ask_ns\":%.1f,\"collection_ns\":%.1f,\"mark_ns\":%.1f}\n", on,
           ask_ns, collection_ns, mean_since(&start, CALLS));
    return EXIT_SUCCESS;
}
