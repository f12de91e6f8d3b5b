/* JavaScriptCore's reader on a small heap of its own layout, and on what damage leaves of it. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/runtime/jsc/jsc.h"
#include "daemon/runtime/jsc/roots.h"
#include "daemon/runtime/jsc/wyhash.h"
#include "tests/unit/unit.h"

/* All of it lies in the first block of the structures, but for Bun's VM, which is far away. */
#define STRUCTURES (UINT64_C(1) << 32)
#define BASE (STRUCTURES + 16384)
#define FAR (UINT64_C(1) << 37)
#define POOL 0x1000000
#define TEXT 0x400000
#define SCRIPT "/app/main.js"
#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))
#define ADD(...) add((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

static uint64_t words[2048];
static size_t n_words;
static int file;
static struct jsc_facts facts;
static uint64_t hot, hot_name, hot_executable, inlined, classes[3], table;

static uint64_t *word_at(uint64_t address) {
    return &words[(address - BASE) / JSC_WORD];
}

static uint64_t add(const void *data, size_t size) {
    uint64_t address = BASE + n_words * JSC_WORD;

    memcpy(&words[n_words], data, size);
    n_words += (size + 15) / 16 * 2;
    return address;
}

static uint64_t add_text(const char *text) {
    return add(text, strlen(text) + 1);
}

static uint64_t add_string(const char *text) {
    return ADD(PAIR(2, strlen(text)), add_text(text), g_str_hash(text) << 8 | 4);
}

/* Returns the header of its cells. */
static uint64_t add_class(const char *name, uint64_t type) {
    uint64_t structure = ADD(0, 0, ADD(add_text(name))) - STRUCTURES;

    *word_at(STRUCTURES + structure) = type ? 1 : structure;
    return type << JSC_CELL_TYPE_SHIFT | structure;
}

static uint64_t add_executable(const char *name, uint64_t provider, uint64_t span, uint64_t place) {
    uint64_t unlinked = ADD(classes[0], 0, add_string(name), 0);

    return ADD(classes[1], unlinked, provider, span, place, 0);
}

static uint64_t add_block(uint64_t global, uint64_t executable, uint64_t code) {
    const uint64_t two_seconds = 0x4000000000000000;
    uint64_t block = ADD(classes[2], global, code, executable, two_seconds);

    word_at(executable)[5] = block;
    return block;
}

static uint64_t add_global(void) {
    uint64_t builtins = ADD(0, 0, 0, 0, 0, 0, 0, 0, add_string("(function (a) {})"));
    uint64_t builtin = add_executable("[Symbol.hasInstance]", builtins, PAIR(10, 16), PAIR(0, 10));

    return ADD(add_class("global", 9), ADD(add_class("Function", 8), builtin), FAR);
}

/* Generated lines 1 and 2 are lines 5 and 9 of the file. */
static void add_source_map(void) {
    struct {
        uint64_t size, count, lines;
        char text[16];
    } map = {24 + 14, 3, 9, "AAIA;AAIA,IAAE"};
    uint64_t keys = ADD(wyhash(SCRIPT, strlen(SCRIPT)));

    table = ADD(ADD(add(&map, sizeof(map))), keys, 1, 0x80) + 3 * JSC_WORD;
}

/* Code in which bytes 16 to 47, and call 1, are those of the inlined function. */
static uint64_t add_code(void) {
    uint64_t frame = ADD(0, inlined, 0);
    struct __attribute__((packed)) {
        uint8_t zero;
        uint64_t first;
        uint8_t steps[3];
    } steps = {0, POOL, {16, 32, 16}};
    struct __attribute__((packed)) {
        uint8_t before[4];
        uint64_t frame;
        uint8_t after[4];
    } origins = {{1, 0, 1, 1}, frame, {1, 0, 1, 0}};

    return ADD(0, PAIR(1, JSC_DFG), POOL, ADD(PAIR(1, 64), POOL), ADD(1, ADD(0, frame), PAIR(2, 2)),
               ADD(sizeof(steps), sizeof(origins), add(&steps, sizeof(steps)),
                   add(&origins, sizeof(origins)), POOL, POOL + 63));
}

static void build(void) {
    uint64_t handlers[401] = {[0 ... 399] = TEXT};

    n_words = 2;
    add_class("Structure", 0);
    classes[0] = add_class("UnlinkedFunctionExecutable", 1);
    classes[1] = add_class("FunctionExecutable", 2);
    classes[2] = add_class("FunctionCodeBlock", 3);

    uint64_t global = add_global();
    uint64_t provider =
        ADD(0, add_string("file://" SCRIPT), 0x101, 0, 0, 0, add_string(SCRIPT), 0, 0);
    inlined = add_block(global, add_executable("small", provider, PAIR(5, 9), PAIR(1, 4)),
                        ADD(0, PAIR(1, JSC_LLINT), POOL));
    hot_executable = add_executable("hot", provider, PAIR(0, 4), 0);
    hot_name = word_at(word_at(hot_executable)[1])[2];
    hot = add_block(global, hot_executable, add_code());
    words[1] = ADD(ADD(ADD(PAIR(1, 2), hot, inlined) + JSC_WORD));
    add_source_map();
    handlers[1] += 100;
    facts = (struct jsc_facts){ADD(POOL, 2 * (uint64_t)POOL, STRUCTURES, STRUCTURES),
                               add(handlers, sizeof(handlers)),
                               {TEXT, 4096},
                               true};
    file = memfd_create("heap", 0);
    ck_assert_int_eq(ftruncate(file, FAR + 4096), 0);
}

static void tear_down(void) {
    close(file);
}

static struct memory publish(void) {
    ck_assert_int_eq(pwrite(file, words, sizeof(words), BASE), sizeof(words));
    ck_assert_int_eq(pwrite(file, (uint64_t[]){0, table, FAR + JSC_WORD}, 24, FAR), 24);
    return memory_over(file);
}

static int open_reader(void **reader) {
    struct runtime_facts lent = {0};
    struct runtime_layout layout;
    struct memory memory = publish();
    const char *problem;

    memcpy(&lent, &facts, sizeof(facts));
    return jsc_reader.open(&lent, 0, &memory, &layout, reader, &problem);
}

static void *open_at_note(struct runtime_note *note) {
    struct memory memory = memory_over(file);
    void *reader;

    ck_assert_int_eq(open_reader(&reader), 0);
    ck_assert_uint_eq(jsc_reader.list(reader, &memory, note, 1), 1);
    ck_assert_uint_eq(note->pointer, hot);
    return reader;
}

static struct code *read_note(void *reader, const struct runtime_note *note) {
    struct memory memory = publish();

    return jsc_reader.read(reader, &memory, note);
}

START_TEST(a_layout_is_found_and_code_is_read) {
    struct runtime_note note;
    void *reader = open_at_note(&note);

    if (_i) {
        note.detail = 2;
        note.offset = 16;
    }

    struct code *code = read_note(reader, &note);
    ck_assert_str_eq(code->owner.name, "hot");
    ck_assert_str_eq(code->owner.script, SCRIPT);
    ck_assert_str_eq(code->variant, "DFG");
    ck_assert(code->start == POOL && code->size == 64 && code->owner.line == 5);
    ck_assert(code->n_lines == 2 && code->lines[0].offset == 16 && code->lines[0].inlinee == 1);
    ck_assert(code->lines[1].offset == (_i ? 17 : 48) && !code->lines[1].inlinee);
    ck_assert_str_eq(code->inlinees[0].owner.name, "small");
    ck_assert(code->inlinees[0].owner.line == 9 && code->inlinees[0].owner.column == 3);
    code_unref(code);
    jsc_reader.free(reader);
}

START_TEST(a_cell_that_is_used_again_gives_no_name) {
    uint64_t *changes[] = {word_at(hot) + 4, word_at(hot_name) + 2, word_at(hot_executable) + 3};
    struct runtime_note note;
    void *reader = open_at_note(&note);

    *changes[_i] += 256;
    ck_assert_ptr_null(read_note(reader, &note));
    jsc_reader.free(reader);
}

START_TEST(an_inlined_block_that_is_younger_than_the_code_is_not_used) {
    struct runtime_note note;
    void *reader = open_at_note(&note);

    word_at(inlined)[4]++;
    struct code *code = read_note(reader, &note);
    ck_assert_uint_eq(code->n_lines, 0);
    code_unref(code);
    jsc_reader.free(reader);
}

START_TEST(an_unknown_build_is_refused_and_one_that_is_starting_is_not) {
    void *reader;

    word_at(hot)[2] = word_at(inlined)[2] = 0;
    ck_assert_int_eq(open_reader(&reader), -ENOTSUP);
    words[1] = 0;
    ck_assert_int_eq(open_reader(&reader), -EAGAIN);
}

START_TEST(damage_does_no_harm) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct runtime_note note;
    void *reader = open_at_note(&note);
    int32_t count = (int32_t)((facts.config - BASE) / JSC_WORD);

    for (int i = 0; i < 600; i++) {
        uint64_t *word = &words[g_rand_int_range(random, 0, count)], was = *word;
        uint64_t values[] = {0, UINT64_MAX, g_rand_int(random), was ^ UINT64_C(1) << i % 64,
                             BASE + JSC_WORD * (uint64_t)g_rand_int_range(random, 0, count)};
        void *other;

        *word = values[i % G_N_ELEMENTS(values)];
        note.detail = (uint32_t)i % 3;

        struct code *code = read_note(reader, &note);
        for (size_t j = 0; code && j < code->n_lines; j++)
            ck_assert_uint_le(code->lines[j].inlinee, code->n_inlinees);
        code_unref(code);
        if (i % 3 == 0 && open_reader(&other) == 0)
            jsc_reader.free(other);
        *word = was;
    }
    jsc_reader.free(reader);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, build, tear_down);
    tcase_add_loop_test(tests, a_layout_is_found_and_code_is_read, 0, 2);
    tcase_add_loop_test(tests, a_cell_that_is_used_again_gives_no_name, 0, 3);
    tcase_add_test(tests, an_inlined_block_that_is_younger_than_the_code_is_not_used);
    tcase_add_test(tests, an_unknown_build_is_refused_and_one_that_is_starting_is_not);
    tcase_add_test(tests, damage_does_no_harm);
}
