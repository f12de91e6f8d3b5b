/* What the worker reads off arm64 code. The CFI that compilers wrote for it is the oracle. */
#include <fcntl.h>
#include <stdio.h>

#include "daemon/worker/arch/points.h"
#include "daemon/worker/rules.h"
#include "lib/base/fd.h"
#include "tests/unit/worker/support.h"

struct tally {
    size_t described, right, wrong; /* instructions */
};

/* Where the two differ in base, or one has a register and the other its copy, both may hold. */
static bool agree(struct unwind_rule rule, struct unwind_rule truth) {
    bool is_saved = !((rule.flags | truth.flags) & UNWIND_RA_IN_REGISTER);

    if (rule.cfa_register == ARCH_REGISTER_FP ? rule.cfa_offset != -truth.fp
                                              : rule.cfa_offset != truth.cfa_offset)
        return false;
    return (!is_saved || rule.ra == truth.ra) && (!rule.fp || !truth.fp || rule.fp == truth.fp);
}

static void judge(const struct binary *binary, struct machine_code code, struct tally *tally) {
    struct table_builder *builder = table_builder_new();
    uint32_t reach = code_infer_rows((struct machine_code){code.bytes, 0, code.size}, builder);
    g_autoptr(GBytes) table = table_builder_finish(builder);

    for (uint32_t offset = 0; offset < code.size; offset += sizeof(uint32_t)) {
        struct unwind_rule truth = table_lookup(binary->unwind, code.start + offset);
        struct unwind_rule rule = table_lookup(table, offset);

        if (truth.kind != UNWIND_CFA || truth.cfa_register != ARCH_REGISTER_SP)
            continue;
        tally->described++;
        if (offset < reach && rule.kind != UNWIND_NONE)
            *(agree(rule, truth) ? &tally->right : &tally->wrong) += 1;
    }
}

/* The last signs its return addresses, if the build does. */
static const char *const binaries[] = {"/lib/aarch64-linux-gnu/libc.so.6",
                                       "/usr/lib/aarch64-linux-gnu/libglib-2.0.so.0",
                                       "/proc/self/exe"};

START_TEST(inference_agrees_with_cfi) {
    static struct image *volatile image; /* lives until the process ends */
    g_autoptr(Binary) binary = load(binaries[_i]);
    auto_close int fd = open(binaries[_i], O_RDONLY);
    struct tally tally = {0};

    image = image_map(fd);
    g_autofree struct cfi *cfi = rules_open_cfi(image);
    for (struct span fde; cfi_next(cfi, &fde);) {
        struct unwind_rule entry = table_lookup(binary->unwind, fde.start);

        if (entry.kind == UNWIND_CFA && entry.cfa_offset == 0)
            judge(binary, image_code(image, fde.start, span_end(&fde)), &tally);
    }
    printf("%s: of %zu instructions, %zu right and %zu wrong\n", binaries[_i], tally.described,
           tally.right, tally.wrong);
    ck_assert_uint_gt(tally.right, tally.described * 2 / 3);
    ck_assert_uint_le(tally.wrong, tally.right / 200);
}

START_TEST(random_words_are_survived) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 5000; round++) {
        uint32_t size = g_rand_int_range(random, 1, 64);
        g_autofree uint8_t *bytes = g_malloc(size);
        struct machine_code code = {bytes, round % 8, size};
        struct table_builder *builder = table_builder_new();

        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)g_rand_int(random);
        uint32_t reach = code_infer_rows(code, builder);
        ck_assert(reach > 0 && reach <= size);
        ck_assert(code_padding_size(code) <= size && code_entry_stub_size(code) <= size);
        g_bytes_unref(table_builder_finish(builder));
    }
}

START_TEST(a_stub_leads_to_its_slot) {
    /* At 0x41e3b0: adrp x16, 0x930000; ldr x17, [x16, #8]; add x16, x16, #8; br x17 */
    static const uint32_t stub[] = {0xd0002890, 0xf9400611, 0x91002210, 0xd61f0220};
    struct machine_code code = {(const uint8_t *)stub, 0x40, sizeof(stub)};
    const uint64_t origin = 0x41e370;
    struct transfer jump;

    ck_assert(code_next_transfer(&code, origin, &jump));
    ck_assert(jump.kind == TRANSFER_JUMP && jump.indirect && !code.size);
    ck_assert_uint_eq(origin + jump.target, 0x930008);
}

START_TEST(arguments_of_probes) {
    static const char *const bad[] = {"",      "4@",         "4@2",      "16@x0",         "8@x31",
                                      "8@[x0", "8@[x0, x1]", "8@[x, 8]", "4@[sp, 99999]", "8@["};
    struct gc_site site = {0};

    ck_assert(code_parse_argument("-8@x28 8@[x0]", &site));
    ck_assert(site.operand.reg == 28 && site.operand.size == 8 && !site.flags);
    ck_assert(code_parse_argument("-4@[sp, 152]", &site));
    ck_assert(site.operand.reg == ARCH_REGISTER_SP && site.operand.offset == 152 &&
              site.flags == GC_MEMORY);
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        ck_assert_msg(!code_parse_argument(bad[i], &site), "%s", bad[i]);
}

void unit_add_tests(TCase *tests) {
    use_scratch_folder(tests);
    tcase_add_loop_test(tests, inference_agrees_with_cfi, 0, G_N_ELEMENTS(binaries));
    tcase_add_test(tests, random_words_are_survived);
    tcase_add_test(tests, a_stub_leads_to_its_slot);
    tcase_add_test(tests, arguments_of_probes);
}
