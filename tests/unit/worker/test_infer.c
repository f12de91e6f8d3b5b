/* Rules inferred from machine code, against the CFI that the compiler wrote for the same code. */
#include <fcntl.h>
#include <stdio.h>

#include "daemon/worker/rules.h"
#include "lib/base/fd.h"
#include "tests/unit/worker/support.h"

struct tally {
    size_t frameless; /* bytes whose CFI counts from the stack pointer */
    size_t right;
    size_t wrong;
};

/* A compiler leaves the slot of a register in its CFI after popping it, and may name it late. */
static bool slots_agree(int16_t inferred, int16_t described) {
    return inferred == described || inferred == UNWIND_SAME || inferred == UNWIND_LOST ||
           described == UNWIND_SAME;
}

static void judge(const struct binary *binary, struct machine_code code, struct tally *tally) {
    struct table_builder *builder = table_builder_new();
    uint32_t reach = code_infer_rows((struct machine_code){code.bytes, 0, code.size}, builder);
    g_autoptr(GBytes) table = table_builder_finish(builder);

    for (uint32_t offset = 0; offset < code.size; offset++) {
        struct unwind_rule truth = table_lookup(binary->unwind, code.start + offset);
        struct unwind_rule rule = table_lookup(table, offset);

        if (truth.kind != UNWIND_CFA || truth.cfa_register != ARCH_REGISTER_SP)
            continue;
        tally->frameless++;
        if (offset >= reach || rule.kind == UNWIND_NONE)
            continue;
        if (rule.cfa_offset == truth.cfa_offset && rule.ra == truth.ra &&
            slots_agree(rule.fp, truth.fp) && slots_agree(rule.base, truth.base))
            tally->right++;
        else
            tally->wrong++;
    }
}

static const char *const libraries[] = {"libc.so.6", "libstdc++.so.6", "libglib-2.0.so.0"};

START_TEST(inference_agrees_with_cfi) {
    static struct image *volatile image; /* lives until the process ends */
    g_autofree char *path = library_path(libraries[_i]);
    g_autoptr(Binary) binary = load(path);
    auto_close int fd = open(path, O_RDONLY);
    struct tally tally = {0};

    image = image_map(fd);
    g_autofree struct cfi *cfi = rules_open_cfi(image);
    for (struct span fde; cfi_next(cfi, &fde);) {
        struct unwind_rule entry = table_lookup(binary->unwind, fde.start);

        if (entry.kind == UNWIND_CFA && entry.cfa_offset == sizeof(uint64_t))
            judge(binary, image_code(image, fde.start, span_end(&fde)), &tally);
    }
    printf("%s: of %zu frameless bytes, %zu right and %zu wrong\n", libraries[_i], tally.frameless,
           tally.right, tally.wrong);
    ck_assert_uint_gt(tally.right, tally.frameless * 3 / 4);
    /* Not zero: some assembly in libc has pushes that its CFI leaves out. */
    ck_assert_uint_lt(tally.wrong, tally.right / 1000);
}

static struct unwind_rule inferred_at(const struct binary *binary, const char *label) {
    struct unwind_rule rule = rule_at(binary, address_of("program", label));

    ck_assert_int_eq(!!(rule.flags & UNWIND_INFERRED), rule.kind == UNWIND_CFA);
    return rule;
}

START_TEST(builtins_are_followed_in_and_out_of_frames) {
    shell(BUILD "-o program");
    g_autoptr(Binary) binary = load("program");

    ck_assert_int_eq(inferred_at(binary, "builtin").cfa_offset, 8);
    ck_assert_int_eq(inferred_at(binary, "at_pushed").cfa_offset, 16);
    ck_assert_int_eq(inferred_at(binary, "at_prologue").fp, -16);
    ck_assert_int_eq(inferred_at(binary, "at_framed").kind, UNWIND_NONE);
    ck_assert_int_eq(inferred_at(binary, "at_merged").cfa_offset, 8);
    ck_assert_int_eq(inferred_at(binary, "at_merged").fp, UNWIND_SAME);
    ck_assert(inferred_at(binary, "at_popped").flags & UNWIND_RA_IN_REGISTER);
    ck_assert_int_eq(inferred_at(binary, "at_popped").ra, 10);
    ck_assert_int_eq(inferred_at(binary, "at_return").ra, -8);
    ck_assert_int_eq(inferred_at(binary, "at_disagreement").kind, UNWIND_NONE);
    ck_assert_int_eq(inferred_at(binary, "at_tail_call").cfa_offset, 8);
    ck_assert_int_eq(inferred_at(binary, "prologue_maker").cfa_offset, 8);
    ck_assert_int_eq(inferred_at(binary, "at_late_frame").cfa_register, ARCH_REGISTER_FP);
    ck_assert_int_eq(inferred_at(binary, "at_late_frame").cfa_offset, 24);
    ck_assert_int_eq(inferred_at(binary, "at_after_late_frame").cfa_offset, 16);
    ck_assert_int_eq(inferred_at(binary, "leaver").kind, UNWIND_NONE);
}

START_TEST(random_bytes_are_survived) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 5000; round++) {
        uint32_t size = g_rand_int_range(random, 1, 64);
        g_autofree uint8_t *bytes = g_malloc(size);
        struct table_builder *builder = table_builder_new();

        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)g_rand_int(random);
        uint32_t reach = code_infer_rows((struct machine_code){bytes, 0, size}, builder);
        ck_assert(reach > 0 && reach <= size);
        g_bytes_unref(table_builder_finish(builder));
    }
}

void unit_add_tests(TCase *tests) {
    use_scratch_folder(tests);
    tcase_add_loop_test(tests, inference_agrees_with_cfi, 0, G_N_ELEMENTS(libraries));
    tcase_add_test(tests, builtins_are_followed_in_and_out_of_frames);
    tcase_add_test(tests, random_bytes_are_survived);
}
