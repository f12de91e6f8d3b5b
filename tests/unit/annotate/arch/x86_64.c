/* Disassembly and blocks, on machine code whose answers are known by construction. */
#include "client/annotate/blocks.h"
#include "tests/unit/unit.h"

#define BASE UINT64_C(0x7f0000001000)
#define PROGRAMS 300

struct result {
    struct disassembly code;
    struct blocks blocks;
};

static void result_clear(struct result *result) {
    disassembly_clear(&result->code);
    blocks_clear(&result->blocks);
}

#define auto_result __attribute__((cleanup(result_clear)))

static struct result analyse(const void *bytes, size_t size) {
    g_autoptr(GArray) interrupted = g_array_new(false, false, sizeof(uint32_t));
    g_autofree uint8_t *exact = g_memdup2(bytes, size);
    struct result result = {disassemble(&(struct machine_code){exact, size, BASE}, interrupted)};

    result.blocks = blocks_find(&result.code, BASE);
    return result;
}

#define ANALYSE(text) analyse(text, sizeof(text) - 1)

/* The sizes of its instructions, with "d" before those of data. */
static void assert_sizes(const struct result *result, const char *expected) {
    g_autoptr(GString) text = g_string_new(NULL);

    for (uint32_t i = 0; i < result->code.n_instructions; i++)
        g_string_append_printf(text, "%s%s%u", i ? " " : "",
                               result->code.instructions[i].flow == FLOW_DATA ? "d" : "",
                               result->code.instructions[i].size);
    ck_assert_str_eq(text->str, expected);
}

/* Each block as DEPTH:SUCCESSORS and its exit. */
static void assert_graph(const struct result *result, const char *expected) {
    g_autoptr(GString) text = g_string_new(NULL);

    for (uint32_t id = 0; id < result->blocks.count; id++) {
        const struct block *block = &result->blocks.all[id];

        g_string_append_printf(text, "%s%u:", id ? " " : "", block->depth);
        for (uint32_t i = 0; i < block->n_successors; i++)
            g_string_append_printf(text, "%u",
                                   result->blocks.successors[block->first_successor + i]);
        g_string_append(text, block_exit_names[block->exit]);
    }
    ck_assert_str_eq(text->str, expected);
}

START_TEST(table_of_addresses_between_instructions) {
    auto_result struct result result = ANALYSE("\x83\xf8\x02"           /* cmp eax, 2 */
                                               "\x73\x1f"               /* jae 0x24 */
                                               "\x4c\x8d\x15\x04\0\0\0" /* lea r10 */
                                               "\x41\xff\x24\xc2"       /* jmp [r10+8rax] */
                                               "\x20\x10\0\0\0\x7f\0\0" /* BASE + 0x20 */
                                               "\x22\x10\0\0\0\x7f\0\0" /* BASE + 0x22 */
                                               "\xff\xc0\xff\xc8\xc3");

    assert_sizes(&result, "3 2 7 4 d8 d8 2 2 1");
    assert_graph(&result, "0:14 0:23 0:3 0:4 0:return");
}

START_TEST(table_of_distances_with_no_range_check) {
    auto_result struct result result = ANALYSE("\x4c\x8d\x15\x11\0\0\0" /* lea r10, 0x18 */
                                               "\x49\x63\x04\x82"       /* movsxd rax, [r10+4rax] */
                                               "\x4c\x01\xd0\xff\xe0"   /* add rax, r10; jmp rax */
                                               "\xff\xc0\xc3\xff\xc8\xc3\x66\x90"
                                               "\xf8\xff\xff\xff\xfb\xff\xff\xff");

    assert_sizes(&result, "7 4 3 2 2 1 2 1 2 d8");
    assert_graph(&result, "0:12 0:return 0:return");
}

START_TEST(constant_that_looks_like_code) {
    auto_result struct result result = ANALYSE("\x48\x8b\x05\x01\0\0\0\xc3"
                                               "\x90\x90\x90\x90\x90\x90\x90\xc3"
                                               "\xff\xc0\xc3");

    assert_sizes(&result, "7 1 d8 2 1");
}

START_TEST(constant_inside_an_instruction) {
    auto_result struct result result = ANALYSE("\xeb\x0b"
                                               "\x48\xb8\x01\x02\x03\x04\x05\x06\x07\x08\xc3"
                                               "\x48\x8b\x05\xf0\xff\xff\xff"
                                               "\xeb\xec");

    assert_sizes(&result, "2 10 1 7 2");
}

START_TEST(metadata_after_a_last_call) {
    auto_result struct result result = ANALYSE("\x41\xff\x55\xd0\x0f\x1f\x40\x00"
                                               "\x01\0\0\0\x12\0\0\0\xc3\0");

    assert_sizes(&result, "4 4 d8 d2");
    assert_graph(&result, "0:stop");
}

START_TEST(jump_patched_over_an_instruction) {
    auto_result struct result result = ANALYSE("\xe9\0\0\0\x10\xfe\xff"
                                               "\x55\x48\x83\xec\x50\x89\x74\x24\x38"
                                               "\xe8\0\0\0\x10\xc3");

    assert_sizes(&result, "5 d2 1 4 4 5 1");
}

START_TEST(loop_with_two_entries) {
    auto_result struct result result = ANALYSE("\x74\x02\xff\xc0\xff\xc8\x75\xfa\xe9\0\0\0\x10");

    assert_graph(&result, "0:12 1:2 1:31 0:outside");
}

static void assert_text(const char *bytes, size_t size, const char *label, const char *expected) {
    char text[ARCH_TEXT_MAX];

    arch_format((const uint8_t *)bytes, size, BASE, label, text);
    ck_assert_str_eq(text, expected);
}

START_TEST(text) {
    assert_text("\x77\x10", 2, "B3", "ja      B3");
    assert_text("\x0f\x94\xc0", 3, NULL, "sete    al");
    assert_text("\xe8\0\x01\0\0", 5, NULL, "call    0x7f0000001105");
    assert_text("\x62\xf1\x7d\x48\xfe\xc1", 6, NULL, "vpaddd  zmm0, zmm0, zmm1");
    assert_text("\x48\xff\x01", 3, NULL, "inc     qword ptr [rcx]");
    assert_text("\xf6\x19", 2, NULL, "neg     byte ptr [rcx]");
    assert_text("\x83\x01\x02", 3, NULL, "add     dword ptr [rcx], 0x2");
    assert_text("\x48\x8b\x01", 3, NULL, "mov     rax, [rcx]");
    assert_text("\xff\x11", 2, NULL, "call    [rcx]");
}

struct program {
    GRand *random;
    GByteArray *bytes;
    GByteArray *depths; /* by byte */
};

static void emit(struct program *program, const void *bytes, size_t size, uint8_t depth) {
    g_byte_array_append(program->bytes, bytes, (guint)size);
    while (program->depths->len < program->bytes->len)
        g_byte_array_append(program->depths, &depth, 1);
}

/* Returns its end. */
static uint32_t emit_branch(struct program *program, uint8_t depth) {
    emit(program, "\x0f\x85\0\0\0\0", 6, depth);
    return program->bytes->len;
}

static void aim(struct program *program, uint32_t branch_end, uint32_t target) {
    uint32_t distance = target - branch_end;

    memcpy(program->bytes->data + branch_end - sizeof(distance), &distance, sizeof(distance));
}

static void emit_statements(struct program *program, uint8_t depth, int nesting) {
    emit(program, "\xff\xc0", 2, depth);
    for (int count = nesting ? g_rand_int_range(program->random, 0, 4) : 0; count--;) {
        uint32_t start = program->bytes->len;
        bool loops = g_rand_boolean(program->random);
        uint32_t skip = loops ? 0 : emit_branch(program, depth);

        emit_statements(program, depth + loops, nesting - 1);
        if (loops)
            aim(program, emit_branch(program, depth + 1), start);
        else
            aim(program, skip, program->bytes->len);
    }
}

START_TEST(depth_of_nested_loops) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int i = 0; i < PROGRAMS; i++) {
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        g_autoptr(GByteArray) depths = g_byte_array_new();
        struct program program = {random, bytes, depths};

        emit_statements(&program, 0, 5);
        emit(&program, "\xc3", 1, 0);

        auto_result struct result result = analyse(bytes->data, bytes->len);
        uint32_t right = 0;
        for (const struct block *at = result.blocks.all;
             at < result.blocks.all + result.blocks.count; at++)
            right += at->depth == depths->data[at->offset] ? at->size : 0;
        ck_assert_uint_eq(right, bytes->len);
    }
}

START_TEST(any_bytes_are_covered_once) {
    static const uint8_t common[] = {0x74, 0xeb, 0xe8, 0xc3, 0x90, 0x00, 0xff, 0x24, 0x8d, 0x05};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);

    for (int i = 0; i < 10 * PROGRAMS; i++) {
        uint8_t bytes[200];
        uint32_t size = g_rand_int_range(random, 1, sizeof(bytes)), end = 0;

        for (size_t j = 0; j < size; j++)
            bytes[j] = g_rand_boolean(random) ? g_rand_int(random)
                                              : common[g_rand_int(random) % sizeof(common)];

        auto_result struct result result = analyse(bytes, size);
        for (uint32_t j = 0; j < result.code.n_instructions; j++)
            end += result.code.instructions[j].offset == end ? result.code.instructions[j].size
                                                             : UINT16_MAX;
        ck_assert_uint_eq(end, size);
    }
}

/* Deeper than a recursive search could go. */
START_TEST(very_many_blocks) {
    const size_t count = 200000;
    g_autofree uint8_t *bytes = g_malloc0(2 * count + 1);

    for (size_t i = 0; i < count; i++)
        bytes[2 * i] = 0x74;
    bytes[2 * count] = 0xc3;

    auto_result struct result result = analyse(bytes, 2 * count + 1);
    ck_assert_uint_eq(result.blocks.count, count + 1);
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, table_of_addresses_between_instructions);
    tcase_add_test(tests, table_of_distances_with_no_range_check);
    tcase_add_test(tests, constant_that_looks_like_code);
    tcase_add_test(tests, constant_inside_an_instruction);
    tcase_add_test(tests, metadata_after_a_last_call);
    tcase_add_test(tests, jump_patched_over_an_instruction);
    tcase_add_test(tests, loop_with_two_entries);
    tcase_add_test(tests, text);
    tcase_add_test(tests, depth_of_nested_loops);
    tcase_add_test(tests, any_bytes_are_covered_once);
    tcase_add_test(tests, very_many_blocks);
}
