/*
 * Blocks in known places, and prints for how many seconds as JSON, by the scheduler's own account.
 *
 *   blocking known          after a line of input: sleeps, then waits for a lock
 *   blocking flurry         thousands of short sleeps a second, with a few long ones among them
 *   blocking crowd          threads that only ever compete for one CPU
 *   blocking deadlock
 *   blocking relay N        two threads take N turns each, and it prints the CPU time
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define TURN_SECONDS 18e-6
#define KEPT __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both;
static sem_t turns[2];
static long rounds;

static double seconds(clockid_t clock) {
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A clock that runs only while this thread is neither on a CPU nor waiting for one. */
static double blocked(void) {
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    char line[128];

    if (!file || !fgets(line, sizeof(line), file))
        abort();
    fclose(file);
    return seconds(CLOCK_MONOTONIC) - seconds(CLOCK_THREAD_CPUTIME_ID) -
           strtod(strchr(line, ' '), NULL) / 1e9;
}

static void started(void) {
    puts("started");
    fflush(stdout);
}

KEPT static void nap(void) {
    usleep(25000);
}

KEPT static void doze(void) {
    usleep(100);
}

KEPT static void wait_for_lock(int which) {
    pthread_mutex_lock(&locks[which]);
}

static void *hold(void *unused) {
    pthread_mutex_lock(&locks[0]);
    pthread_barrier_wait(&both);
    usleep(600000);
    pthread_mutex_unlock(&locks[0]);
    return unused;
}

static void known(void) {
    pthread_t holder;

    started();
    getchar();

    double start = blocked();
    for (int i = 0; i < 20; i++)
        nap();
    double napped = blocked() - start;

    pthread_create(&holder, NULL, hold, NULL);
    pthread_barrier_wait(&both);
    start = blocked();
    wait_for_lock(0);
    printf("{\"nap\": %f, \"wait_for_lock\": %f}\n", napped, blocked() - start);
}

static void flurry(void) {
    double dozed = 0, napped = 0;

    prctl(PR_SET_TIMERSLACK, 1);
    for (int round = 0; round < 20; round++) {
        double start = blocked();

        for (int i = 0; i < 600; i++)
            doze();
        double middle = blocked();
        nap();
        dozed += middle - start;
        napped += blocked() - middle;
    }
    printf("{\"doze\": %f, \"nap\": %f}\n", dozed, napped);
}

KEPT static void work(long n_steps) {
    for (volatile long i = 0; i < n_steps; i++)
        continue;
}

KEPT static void *compete(void *unused) {
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < 0.1) {
        work(100000);
        sched_yield();
    }
    return unused;
}

static void run_two(void *(*run)(void *)) {
    pthread_t threads[2];

    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, run, (void *)i);
    for (long i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void stay_on_this_cpu(void) {
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
}

KEPT static void *embrace(void *which) {
    pthread_mutex_lock(&locks[which != NULL]);
    if (pthread_barrier_wait(&both) != 0)
        started();
    wait_for_lock(which == NULL);
    return NULL;
}

KEPT static void *take_turns(void *which) {
    for (long i = 0; i < rounds; i++) {
        sem_wait(&turns[which != NULL]);
        for (double end = seconds(CLOCK_MONOTONIC) + TURN_SECONDS; seconds(CLOCK_MONOTONIC) < end;)
            continue;
        sem_post(&turns[which == NULL]);
    }
    return NULL;
}

/* On one CPU each turn is a switch, and all that a profiler adds to it is in the CPU time. */
static void relay(long n_rounds) {
    rounds = n_rounds;
    stay_on_this_cpu();
    /* Or a wakeup would preempt the waker, which then need not block. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    started();
    getchar();

    double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
    run_two(take_turns);
    printf("%f\n", seconds(CLOCK_PROCESS_CPUTIME_ID) - start);
}

int main(int argc, char **argv) {
    const char *scene = argc > 1 ? argv[1] : "";

    pthread_barrier_init(&both, NULL, 2);
    if (strcmp(scene, "known") == 0) {
        known();
    } else if (strcmp(scene, "flurry") == 0) {
        flurry();
    } else if (strcmp(scene, "crowd") == 0) {
        stay_on_this_cpu();
        run_two(compete);
    } else if (strcmp(scene, "deadlock") == 0) {
        run_two(embrace);
    } else if (strcmp(scene, "relay") == 0 && argc == 3) {
        relay(strtol(argv[2], NULL, 10));
    } else {
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
