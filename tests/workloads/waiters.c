/*
 * waiters SCENE [COUNT]: threads that stay in known functions. It prints a line once they have
 * started, and exits with 1 if a wait is ever interrupted.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/workloads/spin.h"

#define NAP_NS 20000
#define STACK_SIZE (256 << 10)

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

/* Unlike most waits, this is not restarted after a stop by ptrace or a signal. */
FRAME static void *wait_for_event(void *unused) {
    struct epoll_event event;

    epoll_wait(epoll_create1(0), &event, 1, -1);
    _exit(1);
}

FRAME static void *wait_for_lock(void *unused) {
    pthread_mutex_lock(&held);
    _exit(1);
}

FRAME static void *keep_spinning(void *unused) {
    for (;;)
        KEEP_FRAME();
    return NULL;
}

/* Two ways down whose frames lie at the same places, so that a torn stack would still unwind. */
#define DESCENT(side)                                                                              \
    FRAME static void side(int depth) {                                                            \
        if (depth)                                                                                 \
            side(depth - 1);                                                                       \
        else if (nanosleep(&(struct timespec){0, NAP_NS}, NULL) < 0)                               \
            _exit(1);                                                                              \
        KEEP_FRAME();                                                                              \
    }

DESCENT(left)
DESCENT(right)

FRAME static void *alternate(void *unused) {
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
        left(399);
        right(399);
    }
    return NULL;
}

static void start(void *(*run)(void *unused), const char *name) {
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (pthread_create(&thread, &attributes, run, NULL) != 0)
        exit(2);
    pthread_setname_np(thread, name);
}

int main(int argc, char **argv) {
    const char *scene = argc > 1 ? argv[1] : "";

    pthread_mutex_lock(&held);
    /* Start times are counted in clock ticks, and the threads' are to differ from the process's. */
    if (strcmp(scene, "leaderless") == 0)
        usleep(2000000 / sysconf(_SC_CLK_TCK));
    start(wait_for_event, "poll\n\033[0m\xff");
    for (long i = argc > 2 ? strtol(argv[2], NULL, 10) : 1; i > 0; i--)
        start(wait_for_lock, "locker");
    if (strcmp(scene, "spin") == 0)
        start(keep_spinning, "spinner");
    if (strcmp(scene, "alternate") == 0)
        start(alternate, "alternator");
    if (strcmp(scene, "undumpable") == 0)
        prctl(PR_SET_DUMPABLE, 0);
    puts("started");
    fflush(stdout);
    if (strcmp(scene, "leaderless") == 0)
        pthread_exit(NULL);
    pause();
    return 1;
}
