/* SPDX-License-Identifier: MIT */
/*
 * Usage: tinyjit [SECONDS]
 *
 * A two-tier JIT that shows how to use libjitprof. For SECONDS (5 by default) it calls
 * three generated functions from C, in this script and with these shares of the time:
 *
 *   demo.tiny:1   scramble  50%
 *   demo.tiny:6   stir      30%
 *   demo.tiny:11  settle    20%
 *
 * They run as baseline code, which keeps a frame pointer, for the first quarter of the time. Then
 * optimized code, which has no frame and so needs an unwind row, takes its place.
 *
 * Each function has three blocks, which count how often they run: see `jitprof-annotate --blocks`.
 */
#include <err.h>
#include <jitprof/counters.h>
#include <jitprof/jitprof.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SECONDS_DEFAULT 5
#define ROUNDS_PER_SHARE 1009
#define CODE_MAX 4096
#define TEXT_MAX 2048

/*
 * The language. A function repeats its statements, one on each line, and then returns x:
 *
 *   scramble(rounds, x):
 *       x *= 69069
 *       x += 12345
 *       x ^= 21845
 */
enum operation {
    MULTIPLY,
    ADD,
    XOR,
};

#define STATEMENTS 3

struct statement {
    enum operation operation;
    int32_t operand;
};

struct function {
    const char *name;
    uint32_t line;
    uint64_t share;
    struct statement body[STATEMENTS];
    uint64_t (*code)(uint64_t rounds, uint64_t x);
    uint64_t *counters;
};

static struct function functions[] = {
    {"scramble", 1, 50, {{MULTIPLY, 69069}, {ADD, 12345}, {XOR, 21845}}},
    {"stir", 6, 30, {{MULTIPLY, 48271}, {ADD, 54321}, {XOR, 13107}}},
    {"settle", 11, 20, {{MULTIPLY, 16807}, {ADD, 10007}, {XOR, 30583}}},
};

enum block {
    ENTRY,
    LOOP,
    EXIT,
    BLOCKS,
};

static const uint32_t after_entry[] = {LOOP}, after_loop[] = {EXIT, LOOP};

/* The compiler. Beside the code it gathers what the profiler wants to know about it. */
struct assembly {
    uint8_t *code;
    uint32_t size;
    struct jitprof_line lines[STATEMENTS + 2];
    size_t n_lines;
    struct jitprof_unwind unwind[1];
    size_t n_unwind;
    uint64_t *counters; /* or NULL */
    struct jitprof_block blocks[BLOCKS];
    char listing[TEXT_MAX];
};

static void emit_bytes(struct assembly *out, const void *bytes, uint32_t size) {
    memcpy(out->code + out->size, bytes, size);
    out->size += size;
}

#define APPEND(text, ...) snprintf((text) + strlen(text), TEXT_MAX - strlen(text), __VA_ARGS__)

static void emit(struct assembly *out, const char *bytes, uint32_t size, const char *text) {
    APPEND(out->listing, "%4x  %s\n", out->size, text);
    emit_bytes(out, bytes, size);
}

/* The instructions of this machine: examples/arch has a file for each. */
#include TINYJIT_ARCH

/* Returns its offset. Code that several threads run would need an atomic add to count exactly. */
static uint32_t start_block(struct assembly *out, enum block id) {
    out->blocks[id].id = id;
    out->blocks[id].offset = out->size;
    APPEND(out->listing, "#%d:\n", id);
    if (out->counters)
        emit_count(out, &out->counters[id]);
    return out->blocks[id].offset;
}

static void mark_line(struct assembly *out, uint32_t line) {
    out->lines[out->n_lines++] = (struct jitprof_line){.offset = out->size, .line = line};
}

/*
 * Baseline code keeps its variables in a frame, and with a frame pointer it needs no unwind rows.
 * Optimized code keeps them in registers, and a walk by frame pointer would miss its caller.
 */
static void emit_function(struct assembly *out, const struct function *function, bool has_frame) {
    if (!has_frame)
        out->unwind[out->n_unwind++] = FRAMELESS_ROW;
    mark_line(out, function->line);
    start_block(out, ENTRY);
    emit_enter(out, has_frame);

    uint32_t loop = start_block(out, LOOP);
    for (uint32_t i = 0; i < STATEMENTS; i++) {
        mark_line(out, function->line + 1 + i);
        emit_statement(out, &function->body[i], has_frame);
    }
    mark_line(out, function->line);
    emit_repeat(out, loop, has_frame);
    start_block(out, EXIT);
    emit_return(out, has_frame);
}

static void announce(const struct function *function, enum jitprof_tier tier,
                     const struct assembly *assembly) {
    int error = jitprof_load(&(struct jitprof_code){
        .struct_size = sizeof(struct jitprof_code),
        .address = assembly->code,
        .size = assembly->size,
        .owner = {.name = function->name, .script = "demo.tiny", .line = function->line},
        .tier = tier,
        .lines = assembly->lines,
        .n_lines = assembly->n_lines,
        .unwind = assembly->unwind,
        .n_unwind = assembly->n_unwind,
        .bytes = assembly->code, /* it may be gone before the daemon looks */
    });

    if (error)
        warnx("%s will have no name in profiles: %s", function->name, strerror(-error));
}

static void describe_counters(const struct function *function, enum jitprof_tier tier,
                              struct assembly *assembly) {
    static const char *const operators[] = {[MULTIPLY] = "*=", [ADD] = "+=", [XOR] = "^="};
    struct jitprof_block *blocks = assembly->blocks;
    char schedule[TEXT_MAX] = "#0: enter\n";

    for (uint32_t i = 0; i < STATEMENTS; i++)
        APPEND(schedule, "#1: x %s %d\n", operators[function->body[i].operation],
               function->body[i].operand);
    APPEND(schedule, "#1: repeat while --rounds\n#2: return x\n");
    for (uint32_t id = 0; id < BLOCKS; id++)
        blocks[id].size = (id == EXIT ? assembly->size : blocks[id + 1].offset) - blocks[id].offset;
    jitprof_counters_describe(
        assembly->counters,
        &(struct jitprof_counted){
            .struct_size = sizeof(struct jitprof_counted),
            .owner = {.name = function->name, .script = "demo.tiny", .line = function->line},
            .tier = tier,
            .address = assembly->code,
            .blocks = blocks,
            .schedule = schedule,
            .listing = assembly->listing,
        });
}

static void compile(struct function *function, enum jitprof_tier tier) {
    struct assembly assembly = {
        .code = mmap(NULL, CODE_MAX, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .blocks = {[ENTRY] = {.n_successors = COUNT(after_entry), .successors = after_entry},
                   [LOOP] = {.n_successors = COUNT(after_loop), .successors = after_loop}},
    };

    if (assembly.code == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map memory for code");
    jitprof_counters_new(BLOCKS, &assembly.counters);
    emit_function(&assembly, function, tier == JITPROF_TIER_BASELINE);
    __builtin___clear_cache((char *)assembly.code, (char *)assembly.code + assembly.size);
    if (mprotect(assembly.code, CODE_MAX, PROT_READ | PROT_EXEC) < 0)
        err(EXIT_FAILURE, "cannot make the code executable");
    announce(function, tier, &assembly);
    describe_counters(function, tier, &assembly);
    function->code = (void *)assembly.code;
    function->counters = assembly.counters;
}

/* The name goes first, since the address may be reused as soon as it is unmapped. */
static void discard(struct function *function) {
    jitprof_unload(function->code, CODE_MAX);
    jitprof_counters_free(function->counters);
    munmap(function->code, CODE_MAX);
}

static double now(void) {
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Not inlined, so that profiles show it between main and the generated code. */
__attribute__((noinline)) static uint64_t run_tier(enum jitprof_tier tier, double seconds) {
    uint64_t x = 1, passes = 0;

    jitprof_label("phase", tier == JITPROF_TIER_BASELINE ? "warm-up" : "steady");
    for (size_t i = 0; i < COUNT(functions); i++)
        compile(&functions[i], tier);
    for (double end = now() + seconds; now() < end; passes++)
        for (size_t i = 0; i < COUNT(functions); i++)
            x = functions[i].code(functions[i].share * ROUNDS_PER_SHARE, x);
    for (size_t i = 0; i < COUNT(functions); i++)
        discard(&functions[i]);
    return passes;
}

int main(int argc, char **argv) {
    char *rest = "";
    double seconds = argc > 1 ? strtod(argv[1], &rest) : SECONDS_DEFAULT;

    if (argc > 2 || *rest || !(seconds > 0))
        errx(2, "usage: tinyjit [SECONDS]");
    int scope = jitprof_scope_enter("demo.tiny");
    printf("baseline: %lu passes\n", run_tier(JITPROF_TIER_BASELINE, seconds / 4));
    printf("optimized: %lu passes\n", run_tier(JITPROF_TIER_OPTIMIZED, seconds / 4 * 3));
    jitprof_scope_leave(scope);
    return EXIT_SUCCESS;
}
