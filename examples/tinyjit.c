/* SPDX-License-Identifier: MIT */
/*
 * Usage: tinyjit [SECONDS]
 *
 * A two-tier JIT for x86-64 that shows how to use libjitprof. For SECONDS (5 by default) it calls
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

#define EMIT(out, literal, text) emit(out, literal, sizeof(literal) - 1, text)

/* Returns its offset. Code that several threads run would need a lock prefix to count exactly. */
static uint32_t start_block(struct assembly *out, enum block id) {
    out->blocks[id].id = id;
    out->blocks[id].offset = out->size;
    APPEND(out->listing, "#%d:\n", id);
    if (out->counters) {
        uint64_t *counter = &out->counters[id];

        EMIT(out, "\x48\xb9", "mov rcx, counter");
        emit_bytes(out, &counter, sizeof(counter));
        EMIT(out, "\x48\xff\x01", "inc qword [rcx]");
    }
    return out->blocks[id].offset;
}

static void mark_line(struct assembly *out, uint32_t line) {
    out->lines[out->n_lines++] = (struct jitprof_line){.offset = out->size, .line = line};
}

static void emit_operation(struct assembly *out, const struct statement *statement) {
    if (statement->operation == MULTIPLY)
        EMIT(out, "\x48\x69\xc0", "imul rax, rax, operand");
    else if (statement->operation == ADD)
        EMIT(out, "\x48\x05", "add rax, operand");
    else
        EMIT(out, "\x48\x35", "xor rax, operand");
    emit_bytes(out, &statement->operand, sizeof(statement->operand));
}

static void emit_repeat(struct assembly *out, uint32_t loop) {
    EMIT(out, "\x0f\x85", "jnz loop");
    int32_t distance = (int32_t)(loop - out->size - sizeof(distance));
    emit_bytes(out, &distance, sizeof(distance));
}

/* Variables live in the frame. With a frame pointer, unwind rows are not needed. */
static void compile_baseline(struct assembly *out, const struct function *function) {
    EMIT(out, "\x55", "push rbp");
    EMIT(out, "\x48\x89\xe5", "mov rbp, rsp");
    EMIT(out, "\x57\x56", "push rdi; push rsi");

    uint32_t loop = start_block(out, LOOP);
    for (uint32_t i = 0; i < STATEMENTS; i++) {
        mark_line(out, function->line + 1 + i);
        EMIT(out, "\x48\x8b\x45\xf0", "mov rax, [rbp-16]");
        emit_operation(out, &function->body[i]);
        EMIT(out, "\x48\x89\x45\xf0", "mov [rbp-16], rax");
    }
    mark_line(out, function->line);
    EMIT(out, "\x48\xff\x4d\xf8", "dec qword [rbp-8]");
    emit_repeat(out, loop);
    start_block(out, EXIT);
    EMIT(out, "\xc9\xc3", "leave; ret");
}

/* Variables live in registers. A walk by frame pointer would miss this code's caller. */
static void compile_optimized(struct assembly *out, const struct function *function) {
    out->unwind[out->n_unwind++] =
        (struct jitprof_unwind){.cfa = JITPROF_CFA_SP, .cfa_offset = 8, .return_address = -8};
    EMIT(out, "\x48\x89\xf0", "mov rax, rsi");

    uint32_t loop = start_block(out, LOOP);
    for (uint32_t i = 0; i < STATEMENTS; i++) {
        mark_line(out, function->line + 1 + i);
        emit_operation(out, &function->body[i]);
    }
    mark_line(out, function->line);
    EMIT(out, "\x48\xff\xcf", "dec rdi");
    emit_repeat(out, loop);
    start_block(out, EXIT);
    EMIT(out, "\xc3", "ret");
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
    mark_line(&assembly, function->line);
    start_block(&assembly, ENTRY);
    if (tier == JITPROF_TIER_BASELINE)
        compile_baseline(&assembly, function);
    else
        compile_optimized(&assembly, function);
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
