/*
 * Usage: scopes
 *
 * Prints the mean CPU time of a call that enters or leaves a scope, and of one that changes a label
 * on a thread that has two. It calls the shared library.
 */
#include <err.h>
#include <jitprof/jitprof.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/clock.h"

#define CALLS 20000000

static const char *const names[] = {"/srv/app/index.js", "/api/orders"};

static double mean_since(uint64_t start) {
    return (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / CALLS;
}

int main(void) {
    if (jitprof_label("tenant", "example") < 0)
        errx(EXIT_FAILURE, "cannot set a label");

    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < CALLS / 2; i++)
        jitprof_scope_leave(jitprof_scope_enter(names[i % 2]));
    double scope_ns = mean_since(start);

    start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < CALLS; i++)
        jitprof_label("route", names[i % 2]);
    printf("{\"scope_ns\":%.1f,\"label_ns\":%.1f}\n", scope_ns, mean_since(start));
    return EXIT_SUCCESS;
}
