/*
 * Usage: scoped SCENE SECONDS
 *
 * Spends CPU time in scopes and under labels. Each function that burns time has one right answer.
 */
#include <err.h>
#include <jitprof/jitprof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/spin.h"

#define ROUNDS 10
#define CHURN_STEPS 10000

#define BURNER(name)                                                                               \
    FRAME static void name(double seconds) {                                                       \
        spin(seconds);                                                                             \
    }

BURNER(burn_50)
BURNER(burn_30)
BURNER(burn_20)
BURNER(burn_bare)

static double duration;

static void split(void) {
    for (int round = 0; round < ROUNDS; round++) {
        jitprof_label("tenant", "a");
        int outer = jitprof_scope_enter("outer.js");
        burn_50(0.5 * duration / ROUNDS);

        jitprof_label("tenant", "b");
        jitprof_label("route", "/x");
        jitprof_scope_enter("inner.js");
        burn_30(0.3 * duration / ROUNDS);

        jitprof_scope_leave(outer);
        jitprof_label("tenant", NULL);
        burn_20(0.2 * duration / ROUNDS);
        jitprof_label("route", NULL);
    }
}

static void *labelled_thread(void *unused) {
    jitprof_scope_enter("first thread");
    jitprof_label("who", "first");
    burn_50(duration);
    return NULL;
}

/* It gets the first one's stack, and then its context. */
static void *next_thread(void *unused) {
    burn_bare(duration);
    jitprof_label("other", "second");
    burn_30(duration);
    return NULL;
}

static void run_thread(void *(*body)(void *)) {
    pthread_t thread;

    if (pthread_create(&thread, NULL, body, NULL) || pthread_join(thread, NULL))
        errx(EXIT_FAILURE, "cannot run a thread");
}

static void family(void) {
    jitprof_scope_enter("parent");
    jitprof_label("who", "parent");
    run_thread(labelled_thread);
    run_thread(next_thread);
    if (fork() == 0) {
        jitprof_scope_enter("child");
        burn_20(duration);
        execl("/proc/self/exe", "scoped", "bare", "0.1", NULL);
        err(EXIT_FAILURE, "cannot run itself");
    }
    wait(NULL);
}

static void bare(void) {
    burn_bare(duration);
}

static void stay(void) {
    jitprof_scope_enter("once");
    jitprof_label("set", "once");
    burn_50(duration);
}

/* Nearly every sample interrupts a call, and no value comes twice. */
static void churn(void) {
    char name[JITPROF_TEXT_MAX / 2] = "", value[64];
    unsigned long serial = 0;

    while (cpu_seconds() < duration)
        for (int step = 0; step < CHURN_STEPS; step++, serial++) {
            size_t letter = serial % 26;

            memset(name, 'a' + (int)letter, 4 * (letter + 1));
            name[4 * (letter + 1)] = '\0';
            snprintf(value, sizeof(value), "%lx-%lx", serial, serial);
            int scope = jitprof_scope_enter(name);
            jitprof_label("request", value);
            jitprof_scope_leave(scope);
        }
    printf("%lu\n", serial);
}

static void overflow(void) {
    char text[2 * JITPROF_TEXT_MAX] = "x";
    int first = jitprof_scope_enter("level");

    for (int i = 0; i < JITPROF_SCOPES_MAX + 8; i++) {
        jitprof_scope_enter("level");
        jitprof_label((char[]){(char)('A' + i % 26), '\0'}, "set");
    }
    burn_50(duration);

    jitprof_scope_leave(first);
    for (int i = 0; i < 26; i++)
        jitprof_label((char[]){(char)('A' + i), '\0'}, NULL);
    for (char *end = text + 1; end < text + JITPROF_TEXT_MAX + 8;)
        end = stpcpy(end, "é");
    jitprof_scope_enter(text);
    jitprof_label("forged", "a\ntenant=b");
    burn_30(duration);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"split", split}, {"family", family}, {"bare", bare},
                  {"stay", stay},   {"churn", churn},   {"overflow", overflow}};

    for (size_t i = 0; argc == 3 && i < sizeof(scenes) / sizeof(*scenes); i++)
        if (strcmp(argv[1], scenes[i].name) == 0) {
            duration = strtod(argv[2], NULL);
            scenes[i].play();
            return EXIT_SUCCESS;
        }
    errx(2, "usage: scoped SCENE SECONDS");
}
