/*
 * family SECONDS: for each line of input, spends SECONDS each in a thread that exists from the
 * start, in a new thread and in a new child. Prints a line whenever it waits for input.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/spin.h"

static double seconds;
static pthread_barrier_t turn;

static FRAME void *present_thread(void *unused) {
    prctl(PR_SET_NAME, "present");
    for (;;) {
        pthread_barrier_wait(&turn);
        spin(seconds);
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

static FRAME void *future_thread(void *unused) {
    prctl(PR_SET_NAME, "future");
    spin(seconds);
    return NULL;
}

static FRAME void later_child(void) {
    spin(seconds);
}

static pthread_t start_thread(void *(*body)(void *)) {
    pthread_t thread;

    if (pthread_create(&thread, NULL, body, NULL) != 0)
        errx(1, "cannot start a thread");
    return thread;
}

int main(int argc, char **argv) {
    if (argc != 2)
        errx(2, "usage: family SECONDS");
    seconds = strtod(argv[1], NULL);
    setlinebuf(stdout);
    pthread_barrier_init(&turn, NULL, 2);
    start_thread(present_thread);

    while (puts("ready") >= 0 && getchar() == '\n') {
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
        pthread_join(start_thread(future_thread), NULL);
        if (fork() == 0) {
            later_child();
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}
