/*
 * Usage: calls [NAME N]
 *
 * Makes one kind of call to libjitprof N times, and prints the CPU nanoseconds of all of them. What
 * they need first, such as code to unload, is not counted. Any failure ends it. With no arguments
 * it lists the names, each with a fitting N.
 */
#include <err.h>
#include <jitprof/collector.h>
#include <jitprof/counters.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"

#define CODE_START UINT64_C(0x7f0000000000)
#define CODE_SIZE 256
#define ROWS 16 /* of a line table */
#define BLOCKS 8
#define CLASSES 1000
#define OBJECT_SIZE 32
#define PAGE_SIZE 4096
#define NAME_SIZE 24
#define NAMES 20000
#define SCATTER 2654435761U

static size_t n;
static char names[NAMES][NAME_SIZE];
static uint64_t **arrays;
static struct jitprof_survey *survey;
static volatile size_t sink;

static void check(int result) {
    if (result < 0)
        errx(EXIT_FAILURE, "a call failed: %s", strerror(-result));
}

static const char *name_of(uintptr_t key, void *unused) {
    return names[key % NAMES];
}

static const char *address_of(size_t i) {
    return (const char *)CODE_START + i * CODE_SIZE;
}

static struct jitprof_owner owner_of(size_t i) {
    return (struct jitprof_owner){name_of(i, NULL), "/srv/app/index.js", i % NAMES + 1};
}

static struct jitprof_code code_of(size_t i) {
    return (struct jitprof_code){sizeof(struct jitprof_code), address_of(i), CODE_SIZE, owner_of(i),
                                 JITPROF_TIER_OPTIMIZED};
}

static void load(size_t i) {
    struct jitprof_code code = code_of(i);

    check(jitprof_load(&code));
}

static void load_with_tables(size_t i) {
    static const uint8_t bytes[CODE_SIZE];
    static const struct jitprof_line lines[ROWS] = {[ROWS - 1] = {CODE_SIZE / 2, 1, 1}};
    struct jitprof_code code = code_of(i);

    code.bytes = bytes;
    code.lines = lines;
    code.n_lines = ROWS;
    code.inlinees = &(struct jitprof_inlinee){owner_of(i + 1)};
    code.n_inlinees = 1;
    check(jitprof_load(&code));
}

static void load_in_place(size_t i) {
    load(i * SCATTER % n);
}

static void move(size_t i) {
    check(jitprof_move(address_of(i), address_of(n + i), CODE_SIZE));
}

static void unload(size_t i) {
    check(jitprof_unload(address_of(i), CODE_SIZE));
}

static void remark(size_t i) {
    struct jitprof_owner owner = owner_of(i);

    check(jitprof_remark(&owner, JITPROF_REMARK_DEOPTIMIZED, "wrong map", 0));
}

static void scope(size_t i) {
    int entered = jitprof_scope_enter(names[i % 2]);

    check(entered);
    jitprof_scope_leave(entered);
}

static void label(size_t i) {
    check(jitprof_label("route", names[i % 2]));
}

static void alloc(size_t i) {
    jitprof_alloc(name_of(i % CLASSES, NULL), OBJECT_SIZE);
}

static void alloc_sample(size_t i) {
    sink = jitprof_alloc_sample(name_of(i % CLASSES, NULL), OBJECT_SIZE);
}

static void switches(size_t i) {
    sink = jitprof_switches();
}

static void wanted(size_t i) {
    sink = jitprof_wanted(JITPROF_GC);
}

static void collection(size_t i) {
    struct jitprof_collection state;

    jitprof_collection_begin(&state, i % BLOCKS ? "minor" : "major", "allocation", 0, i);
    jitprof_collection_phase(&state, "mark");
    jitprof_collection_phase(&state, "sweep");
    check(jitprof_collection_end(&state, i / 2));
}

static void begin_survey(size_t i) {
    if (!survey && !(survey = jitprof_survey_begin(JITPROF_HEAP | JITPROF_MARKING, 0)))
        errx(EXIT_FAILURE, "a survey needs `jitprof-run --heap --marking`");
}

static void survey_count(size_t i) {
    jitprof_survey_count(survey, i % CLASSES, 1, OBJECT_SIZE);
}

static void survey_page(size_t i) {
    jitprof_survey_page(survey, i % BLOCKS, address_of(i), PAGE_SIZE, i * SCATTER % PAGE_SIZE);
}

static void survey_mark(size_t i) {
    jitprof_survey_mark(survey, i % CLASSES, OBJECT_SIZE, i % 2);
}

static void survey_root(size_t i) {
    jitprof_survey_root(survey, i % CLASSES, OBJECT_SIZE, i % 2);
}

/* One survey with N classes in a tree, and as many pages. */
static void survey_whole(size_t i) {
    begin_survey(i);
    jitprof_survey_count(survey, i, 1, OBJECT_SIZE + i);
    survey_page(i);
    (i ? jitprof_survey_mark : jitprof_survey_root)(survey, i, OBJECT_SIZE + i, i / 2);
}

static void counters_new(size_t i) {
    check(jitprof_counters_new(BLOCKS, &arrays[i]));
}

static void counters_describe(size_t i) {
    check(jitprof_counters_describe(
        arrays[i], &(struct jitprof_counted){sizeof(struct jitprof_counted), owner_of(i)}));
    arrays[i][i % BLOCKS] += i;
}

static void counters_zero(size_t i) {
    check(jitprof_counters_zero(arrays[i]));
}

static void counters_free(size_t i) {
    check(jitprof_counters_free(arrays[i]));
}

static const struct scene {
    const char *name;
    size_t fitting;
    void (*call)(size_t i), (*prepare)(size_t i);
} scenes[] = {
    {"load", 20000, load},
    {"load_with_tables", 10000, load_with_tables},
    {"load_in_place", 20000, load_in_place, load},
    {"move", 20000, move, load},
    {"unload", 20000, unload, load},
    {"remark", 20000, remark},
    {"scope", 1000000, scope},
    {"label", 1000000, label},
    {"alloc", 1000000, alloc},
    {"alloc_sample", 10000, alloc_sample},
    {"switches", 1000000, switches},
    {"wanted", 1000000, wanted},
    {"collection", 1000, collection},
    {"survey_count", 1000000, survey_count, begin_survey},
    {"survey_page", 1000000, survey_page, begin_survey},
    {"survey_mark", 1000000, survey_mark, begin_survey},
    {"survey_root", 1000000, survey_root, begin_survey},
    {"survey_whole", 1000, survey_whole},
    {"counters_new", 10000, counters_new},
    {"counters_describe", 10000, counters_describe, counters_new},
    {"counters_zero", 10000, counters_zero, counters_new},
    {"counters_free", 10000, counters_free, counters_new},
};

static uint64_t play(const struct scene *scene) {
    arrays = calloc(n, sizeof(*arrays));
    for (size_t i = 0; i < NAMES; i++)
        snprintf(names[i], NAME_SIZE, "name%zu", i);
    for (size_t i = 0; scene->prepare && i < n; i++)
        scene->prepare(i);

    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < n; i++)
        scene->call(i);
    check(jitprof_survey_end(survey, name_of, NULL));
    return clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

int main(int argc, char **argv) {
    n = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++) {
        if (argc == 1) {
            printf("%s %zu\n", scenes[i].name, scenes[i].fitting);
        } else if (n && strcmp(argv[1], scenes[i].name) == 0) {
            printf("%lu\n", play(&scenes[i]));
            return EXIT_SUCCESS;
        }
    }
    if (argc > 1)
        errx(2, "usage: calls [NAME N]");
    return EXIT_SUCCESS;
}
