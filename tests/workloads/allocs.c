/*
 * allocs SOURCE MIB: three sites allocate 50%, 30% and 20% of that much, in turns, as small, medium
 * and large objects. SOURCE is malloc, api or counted; "-" for MIB reads amounts from stdin.
 */
#include <jitprof/jitprof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SITE __attribute__((noipa)) static void
#define ROUND (10 << 20)
#define MEDIUM (24 << 10)
#define LARGE (1 << 20)

static enum {
    MALLOC,
    API,
    COUNTED
} source;
static size_t small = 64, until_sample;

/* As a bump allocator would. */
static inline __attribute__((always_inline)) void announce(const char *class, size_t size) {
    if (source == API)
        jitprof_alloc(class, size);
    else if (size <= until_sample)
        until_sample -= size;
    else
        until_sample = jitprof_alloc_sample(class, size);
}

SITE release(void *memory) {
    free(memory);
}

SITE small_50(void) {
    for (size_t done = 0; done < ROUND / 10 * 5; done += small)
        source ? announce("Small", small) : release(malloc(small));
}

SITE medium_30(void) {
    static void *volatile nothing;

    for (size_t done = 0; done < ROUND / 10 * 3; done += MEDIUM)
        source ? announce("Medium;\n\xff", MEDIUM) : release(realloc(nothing, MEDIUM));
}

SITE large_20(void) {
    void *memory;

    for (size_t done = 0; done < ROUND / 10 * 2; done += LARGE)
        if (source)
            announce(NULL, LARGE);
        else if (posix_memalign(&memory, done ? 16 : 64, LARGE) == 0)
            release(memory);
}

static void *allocate(void *amount) {
    for (long mib = strtol(amount, NULL, 10); mib > 0; mib -= ROUND >> 20) {
        small_50();
        medium_30();
        large_20();
    }
    return NULL;
}

int main(int argc, char **argv) {
    char line[32];
    pthread_t thread;

    if (argc != 3)
        return 2;
    source = !strcmp(argv[1], "api") ? API : !strcmp(argv[1], "counted") ? COUNTED : MALLOC;
    if (source)
        until_sample = jitprof_alloc_sample(NULL, 0);
    else
        small = 2048; /* each call is a trap */
    allocate(argv[2]);
    while (*argv[2] == '-' && puts("ready") && !fflush(stdout) &&
           fgets(line, sizeof(line), stdin)) {
        pthread_create(&thread, NULL, allocate, line);
        pthread_join(thread, NULL);
    }
    return 0;
}
