/*
 * bustle PROCESSES EXECS: keeps that many processes alive, each of which works for a moment now and
 * then, and starts EXECS more each second. Prints how many it has started, once a second.
 */
#include <err.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/workloads/spin.h"

#define NS_PER_S 1000000000L
#define NAP_US 5000000
#define MOMENT_SECONDS 0.0001

static FRAME void reside(void) {
    for (srandom((unsigned)getpid());;) {
        usleep((useconds_t)(random() % (2L * NAP_US)));
        for (double end = cpu_seconds() + MOMENT_SECONDS; cpu_seconds() < end;)
            KEEP_FRAME();
    }
}

static void start(char *const *argv) {
    if (posix_spawn(NULL, argv[0], NULL, NULL, argv, environ))
        errx(1, "cannot start %s", argv[0]);
}

int main(int argc, char **argv) {
    struct timespec due;

    if (argc == 1)
        reside();
    if (argc != 3)
        errx(2, "usage: bustle PROCESSES EXECS");

    long rate = strtol(argv[2], NULL, 10);
    signal(SIGCHLD, SIG_IGN);
    setlinebuf(stdout);
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
        start((char *[]){argv[0], NULL});
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (long started = 0;; started++) {
        if (started % rate == 0)
            printf("%ld\n", started);
        start((char *[]){"/bin/true", NULL});
        due.tv_nsec += NS_PER_S / rate;
        due.tv_sec += due.tv_nsec / NS_PER_S;
        due.tv_nsec %= NS_PER_S;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}
