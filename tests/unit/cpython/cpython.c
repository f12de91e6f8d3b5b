/* The daemon's half of the CPython reader, on a made-up process whose memory is a file. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/codemap/describe.h"
#include "daemon/runtime/cpython/cpython.h"
#include "tests/unit/unit.h"

/*
 * co_linetable, and the line of each unit by co_lines(), from CPython 3.12 for this at line 1:
 *
 *   def f(a):
 *       try:
 *           g(a,
 *   (100 blank lines)
 *             a)
 *       finally: pass
 */
static const char table[] =
    "\x80\x00\xf0\x02\x67\x01\x05\x12\xdc\x08\x09\x88\x21\xf0\x4a\x03\x00\x0b\x0c\xf4\x4b\x03\x65"
    "\x01\x09\x0d\xf0\x4c\x03\x00\x0e\x12\xf8\x88\x54\xfa";
static const uint32_t table_lines[] = {1, 2, 3, 3, 3,   3, 3,   3, 104, 3,
                                       3, 3, 3, 3, 105, 0, 105, 0, 0,   0};

/* Addresses in the made-up process, which is a CPython 3.12. */
enum {
    RUNTIME = 0x100,
    INTERPRETER = 0x400,
    THREAD = 0x500,
    THREAD_POINTER = 0x600,
    CODE_TYPE = 0x700,
    STRING_TYPE = 0x800,
    BYTES_TYPE = 0x900,
    FRAME_TYPE = 0xa00,
    MEMBERS = 0xb00,
    TEXTS = 0xc00,
    CODE = 0xd00,
    NAME = 0xe00,
    FILE_NAME = 0xe80,
    LINES = 0xf00,
    IMAGE_SIZE = 0x1000,
};

static const struct cpython_facts facts = {0x030c0ff0,  RUNTIME,    1,         CODE_TYPE,
                                           STRING_TYPE, BYTES_TYPE, FRAME_TYPE};

static uint8_t image[IMAGE_SIZE];
static size_t next_text;
static struct runtime_note note;

static void put(size_t address, uint64_t word) {
    memcpy(image + address, &word, sizeof(word));
}

static void put_text(size_t address, const char *text) {
    put(address, next_text);
    next_text += g_strlcpy((char *)image + next_text, text, CODE - next_text) + 1;
}

static void put_type(size_t type, const char *name, uint64_t size) {
    put_text(type + 24, name);
    put(type + 32, size);
}

static void put_member(size_t index, const char *name, uint64_t offset) {
    put_text(MEMBERS + 40 * index, name);
    put(MEMBERS + 40 * index + 16, offset);
}

static void put_contents(size_t object, size_t at, const void *data, size_t size, size_t width) {
    uint64_t words[CPYTHON_PRINTED_BYTES / sizeof(uint64_t)] = {0};

    put(object + CPYTHON_OBJECT_SIZE, size / width);
    memcpy(image + object + at, data, size);
    memcpy(words, data, size);
    note.key[0] = cpython_print(note.key[0], words, object + at, size);
}

static void make_runtime(void) {
    memset(image, 0, sizeof(image));
    next_text = TEXTS;
    put(RUNTIME + 40, INTERPRETER);
    put(INTERPRETER + 72, THREAD);
    put(THREAD + 16, INTERPRETER);
    put(THREAD + 136, THREAD_POINTER);
    put(THREAD_POINTER, THREAD_POINTER);
    put_type(CODE_TYPE, "code", 192);
    put_type(STRING_TYPE, "str", 64);
    put_type(BYTES_TYPE, "bytes", 33);
    put_type(FRAME_TYPE, "frame", 120);
    put(CODE_TYPE + 240, MEMBERS);
    put_member(0, "co_filename", 112);
    put_member(1, "co_qualname", 128);
    put_member(2, "co_firstlineno", 68);
    put_member(3, "co_linetable", 136);
}

static void make_process(void) {
    const uint16_t file[] = {'/', 0x3b1, 0xdcff, 0xd800, 0};

    make_runtime();
    note = (struct runtime_note){{0, cpython_extent(G_N_ELEMENTS(table_lines), 1)}, CODE};
    put(CODE + CPYTHON_OBJECT_SIZE, G_N_ELEMENTS(table_lines));
    put(CODE + 68, 1);
    put(CODE + CPYTHON_CODE_NAME, NAME);
    put(CODE + CPYTHON_CODE_FILE, FILE_NAME);
    put(CODE + CPYTHON_CODE_LINES, LINES);
    put(NAME + CPYTHON_STRING_STATE, 1 << 2 | CPYTHON_STRING_COMPACT | CPYTHON_STRING_ASCII);
    put_contents(NAME, 40, "A.f", 3, 1);
    put(FILE_NAME + CPYTHON_STRING_STATE, 2 << 2 | CPYTHON_STRING_COMPACT);
    put_contents(FILE_NAME, 56, file, sizeof(file), 2);
    put_contents(LINES, CPYTHON_BYTES_DATA, table, sizeof(table) - 1, 1);
}

static struct memory open_image(void) {
    int fd = memfd_create("image", 0);

    ck_assert_int_eq(write(fd, image, sizeof(image)), sizeof(image));
    return memory_over(fd);
}

static int find_layout(const struct cpython_facts *given, struct cpython_layout *layout) {
    struct memory memory = open_image();
    const char *problem = NULL;
    int result = cpython_find_layout(given, 0, &memory, layout, &problem);

    ck_assert((result == -ENOTSUP) == (problem != NULL));
    close(memory.fd);
    return result;
}

static struct code *read_code(const struct cpython_layout *layout) {
    struct memory memory = open_image();
    struct code *code = cpython_read_code(layout, &memory, &note);

    close(memory.fd);
    return code;
}

static void assert_is_the_code(const struct code *code) {
    ck_assert_str_eq(code->owner.name, "A.f");
    ck_assert_str_eq(code->owner.script, "/\u03b1\xff\ufffd\ufffd");
    ck_assert_uint_eq(code->owner.line, 1);
    for (size_t unit = 0; unit < G_N_ELEMENTS(table_lines); unit++)
        ck_assert_uint_eq(describe_at(code, unit).line, table_lines[unit]);
    ck_assert_uint_eq(describe_at(code, G_N_ELEMENTS(table_lines)).line, 0);
}

START_TEST(reads_a_code_object) {
    struct cpython_layout layout;

    make_process();
    ck_assert_int_eq(find_layout(&facts, &layout), 0);

    struct code *code = read_code(&layout);
    ck_assert_ptr_nonnull(code);
    assert_is_the_code(code);
    code_unref(code);
}

static const struct {
    size_t address;
    uint64_t word;
    int result;
} changes[] = {
    {RUNTIME + 40, 0, -EAGAIN},         {INTERPRETER + 72, 0, -EAGAIN},
    {THREAD + 136, 0, -EAGAIN},         {THREAD + 136, THREAD, -ENOTSUP},
    {THREAD + 16, THREAD, -ENOTSUP},    {CODE_TYPE + 32, 208, -ENOTSUP},
    {STRING_TYPE + 32, 80, -ENOTSUP},   {FRAME_TYPE + 32, 128, -ENOTSUP},
    {BYTES_TYPE + 24, TEXTS, -ENOTSUP}, {MEMBERS + 16, 120, -ENOTSUP},
};

START_TEST(checks_the_layout) {
    struct cpython_layout layout;

    make_process();
    put(changes[_i].address, changes[_i].word);
    ck_assert_int_eq(find_layout(&facts, &layout), changes[_i].result);
}

static const uint32_t unknown_versions[] = {0, 0x030a0ff0, 0x030c00b1, 0x031000f0, 0x040c00f0};

START_TEST(refuses_unknown_versions) {
    struct cpython_facts other = facts;
    struct cpython_layout layout;

    make_process();
    other.version = unknown_versions[_i];
    ck_assert_int_eq(find_layout(&other, &layout), -ENOTSUP);
}

START_TEST(damaged_memory_gives_the_right_code_or_none) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct cpython_layout layout;
    struct cpython_layout ignored;
    size_t refused = 0;

    make_process();
    ck_assert_int_eq(find_layout(&facts, &layout), 0);
    for (size_t address = RUNTIME; address < IMAGE_SIZE; address++) {
        make_process();
        image[address] ^= (uint8_t)g_rand_int_range(random, 1, 256);
        find_layout(&facts, &ignored);

        struct code *code = read_code(&layout);
        if (code)
            assert_is_the_code(code);
        refused += !code;
        code_unref(code);
    }
    ck_assert_uint_gt(refused, sizeof(table));
}

START_TEST(any_table_gives_rising_offsets) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);

    for (int round = 0; round < 20000; round++) {
        size_t size = (size_t)g_rand_int_range(random, 1, sizeof(table));
        g_autofree uint8_t *damaged = g_memdup2(table, size);
        struct code *code = code_new();

        damaged[g_rand_int(random) % size] = (uint8_t)g_rand_int(random);
        cpython_decode_lines(cursor_over(damaged, size), code);
        for (size_t i = 1; i < code->n_lines; i++)
            ck_assert_uint_lt(code->lines[i - 1].offset, code->lines[i].offset);
        code_unref(code);
    }
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, reads_a_code_object);
    tcase_add_loop_test(tests, checks_the_layout, 0, G_N_ELEMENTS(changes));
    tcase_add_loop_test(tests, refuses_unknown_versions, 0, G_N_ELEMENTS(unknown_versions));
    tcase_add_test(tests, damaged_memory_gives_the_right_code_or_none);
    tcase_add_test(tests, any_table_gives_rising_offsets);
}
