/* V8's reader on a small heap laid out as Node 24's, and on what is left of it by damage. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/runtime/v8/heap.h"
#include "daemon/runtime/v8/v8.h"
#include "tests/unit/unit.h"

#define BASE 0x40000   /* a page, whose header leads to an isolate that is there too */
#define COLLECTIONS 71 /* the heap is there as well */
#define SCRIPT_LIST 1000
#define SMI(number) ((uint64_t)(number) << V8_SMI_SHIFT)
#define OBJECT(type, ...)                                                                          \
    add_object(type, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

enum type {
    TWO_BYTE = 32,
    ONE_BYTE = 40,
    CONS,
    SLICED = 43,
    THIN = 45,
    OTHER = 128,
    SHARED,
    SCRIPT,
    SCOPE,
    CODE,
    DEOPT_DATA,
    BYTES,
    WEAK_LIST,
};

static struct constant {
    const char *part; /* of its symbol */
    int32_t value;
} constants[] = {
    {"major_", 13},
    {"TaggedSize", 8},
    {"minor_", 6},
    {"SHARED_FUNCTION_INFO_TYPE", SHARED},
    {"_SCRIPT_TYPE", SCRIPT},
    {"SCOPE_INFO_TYPE", SCOPE},
    {"_CODE_TYPE", CODE},
    {"PROTECTED_FIXED_ARRAY_TYPE", DEOPT_DATA},
    {"TRUSTED_BYTE_ARRAY_TYPE", BYTES},
    {"WEAK_ARRAY_LIST_TYPE", WEAK_LIST},
    {"_TYPE", 999},
    {"SmiShiftSize", 31},
    {"CodeKindBaseline", 10},
    {"IrregexpFrame", 31},
    {"instance_type", 12},
    {"String__length", 12},
    {"Script__source", 8},
    {"JSFunction__shared", 32},
    {"SharedFunctionInfo__flags", 56},
    {"BytecodeArray__data", 64},
    {"instruction_start", 32},
    {"Code__flags", 52},
    {"instruction_size", 56},
    {"OptimizationIdIndex", 6},
    {"LiteralArrayIndex", 3},
};

static uint64_t words[1536];
static size_t n_words;
static int file;
static void *reader;
static uint64_t outer, optimized;
static uint32_t detail; /* of the next note */

static bool read_constant(const struct runtime_probe *probe, const char *symbol, void *data,
                          size_t size) {
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++)
        if (strstr(symbol, constants[i].part))
            return memcpy(data, &constants[i].value, size);
    return false;
}

/* movl $2, 0x220(%rdi); incl 0x238(%r12); ret */
static struct cursor find_section(const struct runtime_probe *probe, const char *name,
                                  uint64_t *address) {
    static const uint8_t collector[] = {0xc7, 0x87, 0x20, 2,    0,    0, 2, 0, 0,   0,
                                        0x41, 0xff, 0x84, 0x24, 0x38, 2, 0, 0, 0xc3};

    *address = 0;
    return cursor_over(collector, sizeof(collector));
}

/* The heap's first word is the version. */
static uint64_t find_address(const struct runtime_probe *probe, const char *symbol) {
    return strstr(symbol, "major_") ? BASE : 0;
}

static uint64_t *field(uint64_t object, size_t offset) {
    return &words[(object - BASE + offset) / V8_WORD];
}

static uint64_t add_object(enum type type, const void *fields, size_t size) {
    uint64_t map = BASE + n_words * V8_WORD + V8_TAG;

    words[n_words + 1] = (uint64_t)type << 32;
    words[n_words + 2] = map;
    memcpy(&words[n_words + 3], fields, size);
    n_words += 3 + (size + V8_WORD - 1) / V8_WORD;
    return map + 2 * (uint64_t)V8_WORD;
}

static uint64_t add_array(enum type type, size_t length, const void *data, size_t size) {
    uint64_t fields[32] = {SMI(length)};

    memcpy(&fields[1], data, size);
    return add_object(type, fields, V8_WORD + size);
}

static uint64_t add_string(const char *text) {
    return add_array(ONE_BYTE, strlen(text), text, strlen(text));
}

static uint64_t add_function(uint64_t script, uint32_t literal_id, uint64_t name, int start) {
    const uint64_t has_name = 3 << 12;
    uint64_t scope = OBJECT(SCOPE, has_name, 0, 0, SMI(start), SMI(start + 2), name, 0);
    uint64_t shared = OBJECT(SHARED, 0, 0, scope, 0, script, 0, SMI(literal_id));

    *field(*field(script, 88), V8_ARRAY_DATA + literal_id * V8_WORD) = shared | V8_WEAK_TAG;
    return shared;
}

/* Code in which, from offset 9, position 7 of `inner` is inlined at position 4 of `outer`. */
static uint64_t add_optimized(uint64_t inner) {
    const uint8_t positions[] = {20, 0xa0, 0x80, 0x80, 0x80, 0x10};
    const uint64_t inlining[] = {10, 0};
    uint64_t data =
        OBJECT(DEOPT_DATA, SMI(12), 0, SMI(1), 0, OBJECT(OTHER, SMI(1), inner | V8_WEAK_TAG),
               SMI(-1), SMI(-1), SMI(77), outer,
               add_array(BYTES, sizeof(inlining), inlining, sizeof(inlining)), SMI(60), 0, 0);

    return OBJECT(CODE, data, add_array(BYTES, sizeof(positions), positions, sizeof(positions)), 0,
                  0, BASE, 0, 64);
}

static struct memory publish(void) {
    ck_assert_int_eq(pwrite(file, words, sizeof(words), BASE), sizeof(words));
    return memory_over(file);
}

static int open_reader(void **own, const char **problem) {
    struct runtime_facts facts = {0};
    struct runtime_layout layout;
    struct memory memory = publish();

    v8_reader.survey(&(struct runtime_probe){.read = read_constant,
                                             .address = find_address,
                                             .section = find_section},
                     &facts);
    return v8_reader.open(&facts, 0, &memory, &layout, own, problem);
}

static void set_up(void) {
    const uint16_t wide[] = {'b', 0xd83d, 0xde42, 0xd800};
    const char *problem;

    detail = 0;
    memset(words, 0, sizeof(words));
    file = memfd_create("heap", 0);
    words[0] = 13;
    words[1] = words[3] = words[8] = BASE;
    n_words = COLLECTIONS + 1;

    /* A line ends between the two halves of the source. */
    uint64_t source = OBJECT(CONS, SMI(9), add_string("a\r"), add_string("\nbc\rd\ne"));
    uint64_t script = OBJECT(SCRIPT, source, OBJECT(THIN, SMI(3), add_string("/\xe9s")), SMI(10), 0,
                             0, 0, 0, SMI(5), 0, 0, OBJECT(OTHER, SMI(2), 0, 0));
    words[SCRIPT_LIST] =
        OBJECT(WEAK_LIST, SMI(2), SMI(2), OBJECT(SCRIPT, 0) | V8_WEAK_TAG, script | V8_WEAK_TAG);
    outer = add_function(script, 0, OBJECT(SLICED, SMI(5), add_string("shouters"), SMI(2)), 3);
    optimized = add_optimized(
        add_function(script, 1, add_array(TWO_BYTE, G_N_ELEMENTS(wide), wide, sizeof(wide)), 6));
    ck_assert_int_eq(open_reader(&reader, &problem), 0);
}

static void tear_down(void) {
    v8_reader.free(reader);
    close(file);
}

static struct code *ask(uint64_t pointer, union v8_key key) {
    struct memory memory = publish();

    return v8_reader.read(
        reader, &memory,
        &(struct runtime_note){{key.words[0], key.words[1]}, pointer, .detail = detail});
}

static struct code *ask_for_outer(void) {
    return ask(outer, (union v8_key){.id = 5, .size = 9, .tier_and_thread = V8_TIER_IGNITION});
}

static struct code *ask_for_optimized(uint32_t id, uint32_t tier_and_thread) {
    return ask(
        optimized,
        (union v8_key){.id = id, .part = 12, .size = 64, .tier_and_thread = tier_and_thread});
}

START_TEST(optimized_code_has_its_inlinees_and_lines) {
    struct code *code = ask_for_optimized(77, V8_TIER_TURBOFAN);
    const struct code_line lines[] = {{0, 12, 0, 1}, {9, 13, 1, 2}, {60}};

    ck_assert_ptr_nonnull(code);
    ck_assert_str_eq(code->owner.name, "outer");
    ck_assert_str_eq(code->owner.script, "/és");
    ck_assert_uint_eq(code->start, BASE);
    ck_assert_uint_eq(code->size, 64);
    ck_assert_uint_eq(code->n_remarks, 0);
    ck_assert_uint_eq(code->n_inlinees, 1);
    ck_assert_str_eq(code->inlinees[0].owner.name, "b🙂\uFFFD");
    ck_assert_uint_eq(code->inlinees[0].call_line, 12);
    ck_assert_uint_eq(code->inlinees[0].call_column, 2);
    ck_assert_uint_eq(code->n_lines, G_N_ELEMENTS(lines));
    ck_assert_mem_eq(code->lines, lines, sizeof(lines));
    code_unref(code);
}
END_TEST

START_TEST(what_is_no_longer_the_keys_has_no_name) {
    struct code *code = ask_for_outer();

    ck_assert_ptr_nonnull(code);
    code_unref(code);
    ck_assert_ptr_null(ask_for_optimized(78, V8_TIER_TURBOFAN));
    ck_assert_ptr_null(ask(outer, (union v8_key){.id = 6, .size = 9}));
    ck_assert_ptr_null(ask(outer, (union v8_key){.id = 5, .part = 1, .size = 9}));
    /* It has moved, and this is what it left behind. */
    words[COLLECTIONS]++;
    *field(*field(*field(outer, 40), 88), V8_ARRAY_DATA) += 64;
    ck_assert_ptr_null(ask_for_outer());
}
END_TEST

START_TEST(a_script_that_has_died_gives_no_name) {
    const uint64_t cleared = 3;

    *field(words[SCRIPT_LIST], 32) = cleared;
    ck_assert_ptr_null(ask_for_outer());
}
END_TEST

START_TEST(optimized_code_is_doubted_after_a_collection_until_it_is_seen_again) {
    words[COLLECTIONS] = 2;
    ck_assert_ptr_null(ask_for_optimized(77, V8_TIER_TURBOFAN));
    detail = 1 << V8_EPOCH_SHIFT;
    ck_assert_ptr_null(ask_for_optimized(77, V8_TIER_TURBOFAN));
    detail = 2 << V8_EPOCH_SHIFT | V8_MARK_NO_EPOCH;
    ck_assert_ptr_null(ask_for_optimized(77, V8_TIER_TURBOFAN));

    /* It was live after the second, when it was last read. What the third did has no bearing. */
    detail = 2 << V8_EPOCH_SHIFT;
    words[COLLECTIONS] = 3;
    *field(optimized, 16) = 0;

    struct code *code = ask_for_optimized(77, V8_TIER_TURBOFAN);
    ck_assert_ptr_nonnull(code);
    ck_assert_uint_eq(code->lines[1].inlinee, 1);
    code_unref(code);
}
END_TEST

START_TEST(code_that_was_deoptimized_after_its_reading_is_counted_with_the_next) {
    const uint64_t deoptimized = 1 << 6, cleared = 1 << 7;
    uint64_t first = optimized;

    code_unref(ask_for_optimized(77, V8_TIER_TURBOFAN));
    optimized = add_optimized(outer);
    *field(*field(optimized, 8), 64) = SMI(78);
    *field(first, 48) = deoptimized << 32;
    *field(optimized, 48) = (deoptimized | (_i ? cleared : 0)) << 32;

    struct code *code = ask_for_optimized(78, V8_TIER_TURBOFAN);
    ck_assert_uint_eq(code->n_remarks, 2);
    ck_assert_uint_eq(code->remarks[1].kind, PROFILE_REMARK_DEOPTIMIZED);
    ck_assert_uint_eq(code->remarks[1].total, _i ? 1 : 2);
    ck_assert_int_eq(code->remarks[1].reason != NULL, _i);
    code_unref(code);
}
END_TEST

START_TEST(what_is_cached_can_be_given_up) {
    ck_assert_uint_eq(v8_reader.shrink(reader, SIZE_MAX), 0);
    code_unref(ask_for_outer());

    size_t with_outer = v8_reader.shrink(reader, SIZE_MAX);
    code_unref(ask_for_optimized(77, V8_TIER_TURBOFAN));
    ck_assert_uint_gt(v8_reader.shrink(reader, SIZE_MAX), with_outer);
    ck_assert_uint_le(v8_reader.shrink(reader, with_outer), with_outer);

    struct code *code = ask_for_outer();
    ck_assert_str_eq(code->owner.name, "outer");
    code_unref(code);
}
END_TEST

START_TEST(a_string_that_holds_itself_ends) {
    uint64_t name = *field(*field(outer, 24), 48);

    *field(name, 16) = name;
    *field(name, 24) = 0;
    ck_assert_ptr_null(ask_for_outer());
}
END_TEST

START_TEST(damage_gives_nothing_or_something_sound) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (uint32_t round = 0; round < 3000; round++) {
        uint64_t *word = &words[g_rand_int_range(random, 0, (int)n_words)];
        uint64_t was = *word;
        uint64_t others[] = {words[g_rand_int_range(random, 0, (int)n_words)],
                             was ^ UINT64_C(1) << g_rand_int_range(random, 0, 64), SMI(-1)};

        *word = others[round % G_N_ELEMENTS(others)];
        /* A new thread, so that the script is read again. */
        struct code *code = ask_for_optimized(
            77, round << V8_KEY_TIER_BITS | (round % 4 ? V8_TIER_TURBOFAN : V8_TIER_MAGLEV));
        for (uint32_t i = 0; code && i < code->n_inlinees; i++)
            ck_assert_uint_le(code->inlinees[i].parent, i);
        for (uint32_t i = 0; code && i < code->n_lines; i++) {
            ck_assert_uint_le(code->lines[i].inlinee, code->n_inlinees);
            ck_assert(!i || code->lines[i - 1].offset < code->lines[i].offset);
        }
        code_unref(code);
        *word = was;
    }
}
END_TEST

START_TEST(another_version_or_layout_is_refused) {
    const char *const reasons[] = {"not that of Node", "not laid out"};
    const char *problem = NULL;
    void *own = NULL;

    constants[_i].value += 4;
    ck_assert_int_eq(open_reader(&own, &problem), -ENOTSUP);
    ck_assert_ptr_nonnull(strstr(problem, reasons[_i]));
    constants[_i].value -= 4;
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, optimized_code_has_its_inlinees_and_lines);
    tcase_add_test(tests, what_is_no_longer_the_keys_has_no_name);
    tcase_add_test(tests, a_script_that_has_died_gives_no_name);
    tcase_add_test(tests, optimized_code_is_doubted_after_a_collection_until_it_is_seen_again);
    tcase_add_loop_test(tests, code_that_was_deoptimized_after_its_reading_is_counted_with_the_next,
                        0, 2);
    tcase_add_test(tests, what_is_cached_can_be_given_up);
    tcase_add_test(tests, a_string_that_holds_itself_ends);
    tcase_add_test(tests, damage_gives_nothing_or_something_sound);
    tcase_add_loop_test(tests, another_version_or_layout_is_refused, 0, 2);
}
