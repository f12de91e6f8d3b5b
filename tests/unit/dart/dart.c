/* Dart's names, and its reader on a heap that is made here, whole and damaged. */
#include <sys/mman.h>

#include "daemon/runtime/dart/dart.h"
#include "daemon/runtime/dart/function.h"
#include "lib/base/fd.h"
#include "tests/unit/unit.h"

#define OBJECT_SIZE 192

static const struct {
    const char *written;
    const char *name;
    enum profile_tier tier;
} names[] = {
    {"::_burn", "burn", PROFILE_TIER_BASELINE},
    {"*::_burn", "burn", PROFILE_TIER_OPTIMIZED},
    {"Shape_area", "Shape_area", PROFILE_TIER_JIT},
    {"*Shape_area", "Shape_area", PROFILE_TIER_OPTIMIZED},
    {"dart.core__Smi@0150898_get_hashCode", "dart.core__Smi_get_hashCode", PROFILE_TIER_BASELINE},
    {"[Stub] Allocate Shape", "stub Allocate Shape", PROFILE_TIER_STUB},
    {"Shape::__construct", "Shape::__construct", PROFILE_TIER_JIT},
    {"user@12", "user@12", PROFILE_TIER_JIT},
    {"*", "*", PROFILE_TIER_JIT},
};

START_TEST(names_of_a_map) {
    struct code *code = code_new();

    runtime_parse_name(names[_i].written, strlen(names[_i].written), code);
    ck_assert_str_eq(code->owner.name, names[_i].name);
    ck_assert_int_eq(code->tier, names[_i].tier);
    code_unref(code);
}

static struct {
    uint8_t bytes[32 * OBJECT_SIZE];
    size_t used;
} heap;

static void put(uint64_t object, int offset, uint64_t word) {
    memcpy(heap.bytes + object - DART_TAG + offset, &word, sizeof(word));
}

static uint64_t make(enum dart_class_id id) {
    uint64_t object = (heap.used += OBJECT_SIZE) + DART_TAG;

    put(object, 0, (uint64_t)id << 12);
    return object;
}

static uint64_t make_string(const char *text) {
    uint64_t string = make(DART_ONE_BYTE_STRING);

    put(string, DART_STRING_LENGTH, 2 * strlen(text));
    memcpy(heap.bytes + string - DART_TAG + DART_STRING_DATA, text, strlen(text) + 1);
    return string;
}

/* Its lines start at 0, 10, 20 and 30. */
static uint64_t make_class(void) {
    uint64_t class = make(DART_CLASS), script = make(DART_SCRIPT), lines = make(DART_UINT16_LIST);

    put(class, DART_CLASS_NAME, make_string("_Shape@1234567"));
    put(class, DART_CLASS_SCRIPT, script);
    put(script, DART_SCRIPT_URL, make_string("package:a/a b.dart"));
    put(script, DART_SCRIPT_RESOLVED_URL, make_string("file:///a/a%20b.dart"));
    put(script, DART_SCRIPT_LINE_STARTS, lines);
    put(lines, DART_LIST_LENGTH, 8);
    put(lines, DART_LIST_DATA, lines - DART_TAG + 24);
    put(lines, 24, 0x001e0014000a0000);
    return class;
}

static uint64_t make_function(uint64_t class, const char *name, uint32_t position) {
    uint64_t function = make(DART_FUNCTION);

    put(function, DART_FUNCTION_NAME, make_string(name));
    put(function, DART_FUNCTION_OWNER, class);
    put(function, DART_FUNCTION_POSITION, position);
    return function;
}

/* 32 bytes of a setter: 4 at position 13, then 5 of a getter that is inlined there, at 31. */
static struct runtime_note make_code(void) {
    static const uint8_t program[] = {0x48, 0xc1, 0xe1, 0xca, 0x58, 0xc2, 0xe9, 0xc3};
    uint64_t class = make_class(), code = make(DART_CODE), instructions = make(DART_INSTRUCTIONS);
    uint64_t map = make(DART_SOURCE_MAP), inlined = make(DART_ARRAY);

    put(instructions, DART_INSTRUCTIONS_SIZE, 32 << DART_SIZE_FLAG_BITS);
    put(inlined, DART_ARRAY_LENGTH, 4);
    put(inlined, DART_ARRAY_DATA + 8, make_function(class, "get:area", 30));
    put(map, DART_SOURCE_MAP_SIZE, sizeof(program));
    memcpy(heap.bytes + map - DART_TAG + DART_SOURCE_MAP_DATA, program, sizeof(program));
    put(code, DART_CODE_INSTRUCTIONS, instructions);
    put(code, DART_CODE_OWNER, make_function(class, "set:_size@1234567", 12));
    put(code, DART_CODE_INLINED, inlined);
    put(code, DART_CODE_SOURCE_MAP, map);
    put(code, DART_CODE_COMPILED_AT, 77);
    put(code, DART_CODE_STATE, 1);
    return (struct runtime_note){{instructions - DART_TAG + DART_INSTRUCTIONS_START, 77}, code};
}

static struct code *read_note(const struct runtime_note *note) {
    auto_close int fd = memfd_create("heap", MFD_CLOEXEC);
    struct memory memory = memory_over(fd);

    ck_assert_int_eq(fd_write_all(fd, heap.bytes, sizeof(heap.bytes)), 0);
    return dart_reader.read(NULL, &memory, note);
}

START_TEST(a_code_has_an_owner_lines_and_inlined_calls) {
    static const struct code_line lines[] = {{0, 2, 0, 4}, {4, 4, 1, 2}, {9}};
    struct runtime_note note = make_code();
    struct code *code = read_note(&note);

    ck_assert_str_eq(code->owner.name, "_Shape._size=");
    ck_assert_str_eq(code->owner.script, "/a/a b.dart");
    ck_assert(code->owner.line == 2 && code->owner.column == 3);
    ck_assert(code->tier == PROFILE_TIER_OPTIMIZED && code->size == 32);
    ck_assert_int_eq(code->n_lines, 3);
    ck_assert(memcmp(code->lines, lines, sizeof(lines)) == 0);
    ck_assert_str_eq(code->inlinees[0].owner.name, "_Shape.area");
    ck_assert_int_eq(code->inlinees[0].call_line, 2);
    code_unref(code);
}

START_TEST(a_later_code_at_the_same_addresses_is_not_named) {
    struct runtime_note note = make_code();

    put(note.pointer, DART_CODE_COMPILED_AT, 78);
    ck_assert_ptr_null(read_note(&note));
}

/* Words are replaced by pointers too, which makes cycles. */
START_TEST(a_damaged_heap_is_survived) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t named = 0;

    for (int round = 0; round < 3000; round++) {
        memset(&heap, 0, sizeof(heap));
        struct runtime_note note = make_code();

        for (int i = 0; i < 20; i++) {
            uint64_t object = g_rand_int(random) % heap.used / OBJECT_SIZE * OBJECT_SIZE + DART_TAG;

            put(DART_TAG, (int)(g_rand_int(random) % heap.used / 8 * 8),
                g_rand_boolean(random) ? object : g_rand_int(random));
        }

        struct code *code = read_note(&note);
        for (size_t i = 0; code && i < code->n_lines; i++)
            ck_assert(code->lines[i].inlinee <= code->n_inlinees);
        named += code != NULL;
        code_unref(code);
    }
    ck_assert(named > 0 && named < 3000);
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, names_of_a_map, 0, G_N_ELEMENTS(names));
    tcase_add_test(tests, a_code_has_an_owner_lines_and_inlined_calls);
    tcase_add_test(tests, a_later_code_at_the_same_addresses_is_not_named);
    tcase_add_test(tests, a_damaged_heap_is_survived);
}
