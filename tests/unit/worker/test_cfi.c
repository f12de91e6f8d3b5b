/* The CFI interpreter against libdw, and on damaged input. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>

#include "daemon/worker/cfi.h"
#include "lib/base/fd.h"
#include "tests/unit/worker/support.h"

static void expect_cfa(Dwarf_Frame *frame, struct unwind_rule *rule) {
    Dwarf_Op *ops;
    size_t count;

    ck_assert(dwarf_frame_cfa(frame, &ops, &count) == 0 && count > 0);
    bool is_plain = ops[0].atom == DW_OP_bregx;
    rule->cfa_register = is_plain ? ops[0].number : (uint8_t)(ops[0].atom - DW_OP_breg0);
    rule->cfa_offset = (int32_t)(is_plain ? ops[0].number2 : ops[0].number);
    if (count == 1) {
        rule->kind = UNWIND_CFA;
    } else if (count <= 3 && ops[1].atom == DW_OP_deref) {
        rule->kind = UNWIND_CFA_LOADED;
        rule->cfa_extra = (int16_t)(count == 3 ? ops[2].number : 0);
    } else if (count == 9 && ops[5].atom == DW_OP_ge) {
        rule->kind = UNWIND_PLT;
        rule->cfa_extra = (int16_t)(ops[4].atom - DW_OP_lit0);
    } else {
        rule->kind = UNWIND_UNSUPPORTED;
    }
}

static int16_t expect_slot(Dwarf_Frame *frame, int reg, uint16_t at_fp, uint16_t *flags) {
    Dwarf_Op space[3], *ops;
    size_t count;

    ck_assert(dwarf_frame_register(frame, reg, space, &ops, &count) == 0);
    if (count == 0)
        return UNWIND_SAME; /* libdw starts rbx as undefined, so the two cannot be told apart */
    if (count == 2 && ops[1].atom == DW_OP_breg0 + ARCH_REGISTER_FP)
        *flags |= at_fp;
    else if (count != 2 || ops[1].atom != DW_OP_plus_uconst)
        return UNWIND_LOST;
    return (int16_t)ops[1].number;
}

static struct unwind_rule expect_rule(Dwarf_Frame *frame, bool is_signal) {
    struct unwind_rule rule = {0};
    Dwarf_Op space[3], *ops;
    size_t count;

    ck_assert(dwarf_frame_register(frame, ARCH_REGISTER_PC, space, &ops, &count) == 0);
    if (is_signal || count == 0)
        return (struct unwind_rule){.kind = is_signal ? UNWIND_SIGNAL : UNWIND_ROOT};
    expect_cfa(frame, &rule);
    if (rule.kind == UNWIND_UNSUPPORTED)
        return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
    rule.flags = ops[0].atom == DW_OP_regx ? UNWIND_RA_IN_REGISTER : 0;
    rule.ra = (int16_t)ops[count - 1].number;
    rule.fp = expect_slot(frame, ARCH_REGISTER_FP, UNWIND_FP_AT_FP, &rule.flags);
    rule.base = expect_slot(frame, ARCH_REGISTER_BASE, UNWIND_BASE_AT_FP, &rule.flags);
    return rule;
}

static size_t compare_range(const struct binary *binary, Dwarf_CFI *cfi, uint64_t address,
                            uint64_t limit) {
    size_t rows = 0;

    for (Dwarf_Addr end; address < limit; address = end) {
        Dwarf_Frame *frame;
        bool is_signal;

        end = address + 1;
        if (dwarf_cfi_addrframe(cfi, address, &frame) != 0)
            continue;
        dwarf_frame_info(frame, NULL, &end, &is_signal);

        struct unwind_rule expected = expect_rule(frame, is_signal);
        for (; address < end; address++) {
            struct unwind_rule rule = rule_at(binary, address);

            /* The byte before a trampoline with no CFI is from the function that ends there. */
            if (memcmp(&rule, &expected, sizeof(rule)) != 0 &&
                (rule.kind != UNWIND_SIGNAL || address + 1 < end))
                ck_abort_msg("differs from libdw at %#lx", address);
        }
        free(frame);
        rows++;
    }
    return rows;
}

static void compare_with_libdw(const char *path, size_t rows_min) {
    g_autoptr(Binary) binary = load(path);
    auto_close int fd = open(path, O_RDONLY);
    size_t rows = 0;

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            rows += compare_range(binary, cfi, segment.p_vaddr, segment.p_vaddr + segment.p_filesz);
    ck_assert_uint_ge(rows, rows_min);
    dwarf_cfi_end(cfi);
    elf_end(elf);
}

static const char *const libraries[] = {"libc.so.6", "libstdc++.so.6", "ld-linux-x86-64.so.2",
                                        "libcrypto.so.3"};

START_TEST(libraries_match_libdw) {
    g_autofree char *path = library_path(libraries[_i]);

    compare_with_libdw(path, 1000);
}

START_TEST(programs_match_libdw) {
    compare_with_libdw("/proc/self/exe", 100);
    shell(BUILD "-o program");
    compare_with_libdw("program", 10);
}

#define SECTION_ADDRESS 0x2000
#define CODE_ADDRESS 0x1000
#define CODE_SIZE 0x20

/* clang-format off */
static const uint8_t eh_frame[] = {
    20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, ARCH_REGISTER_PC,
    1, DW_EH_PE_pcrel | DW_EH_PE_sdata4,
    DW_CFA_def_cfa, ARCH_REGISTER_SP, 8, DW_CFA_offset | ARCH_REGISTER_PC, 1, 0, 0,
    /* An FDE for 16 bytes at CODE_ADDRESS. */
    28, 0, 0, 0, 28, 0, 0, 0, 0xe0, 0xef, 0xff, 0xff, 16, 0, 0, 0, 0,
    DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | ARCH_REGISTER_FP, 2,
    DW_CFA_advance_loc | 3, DW_CFA_remember_state, DW_CFA_def_cfa_register, ARCH_REGISTER_FP,
    DW_CFA_advance_loc1, 4, DW_CFA_restore_state, DW_CFA_advance_loc | 4, DW_CFA_restore_state, 0,
    0, 0, 0, 0,
};
/* clang-format on */

START_TEST(table_counts_from_the_code) {
    g_autoptr(GBytes) table =
        cfi_table(eh_frame, sizeof(eh_frame), SECTION_ADDRESS, CODE_ADDRESS, CODE_SIZE);

    ck_assert_int_eq(table_lookup(table, 0).cfa_offset, 8);
    ck_assert_int_eq(table_lookup(table, 1).fp, -16);
    ck_assert_int_eq(table_lookup(table, 4).cfa_register, ARCH_REGISTER_FP);
    ck_assert_int_eq(table_lookup(table, 8).cfa_register, ARCH_REGISTER_SP);
    ck_assert_int_eq(table_lookup(table, 12).kind, UNWIND_UNSUPPORTED); /* nothing to restore */
    ck_assert_int_eq(table_lookup(table, 16).kind, UNWIND_NONE);
    ck_assert_ptr_null(cfi_table(eh_frame, sizeof(eh_frame), SECTION_ADDRESS, 0, CODE_SIZE));
    ck_assert_ptr_null(cfi_table(NULL, 0, SECTION_ADDRESS, CODE_ADDRESS, CODE_SIZE));
}

START_TEST(damaged_cfi_gives_sound_rules) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t tables = 0;

    for (int round = 0; round < 20000; round++) {
        int size =
            round % 8 ? (int)sizeof(eh_frame) : g_rand_int_range(random, 1, sizeof(eh_frame));
        g_autofree uint8_t *bytes = g_memdup2(eh_frame, size);

        for (int i = 0; i <= round % 3; i++)
            bytes[g_rand_int_range(random, 0, size)] = (uint8_t)g_rand_int(random);

        g_autoptr(GBytes) table = cfi_table(bytes, size, SECTION_ADDRESS, CODE_ADDRESS, CODE_SIZE);
        for (uint64_t offset = 0; table && offset <= CODE_SIZE; offset++) {
            struct unwind_rule rule = table_lookup(table, offset);

            if (rule.kind > UNWIND_UNSUPPORTED || rule.cfa_register >= ARCH_REGISTER_PC ||
                (offset == CODE_SIZE && rule.kind != UNWIND_NONE))
                ck_abort_msg("unsound rule in round %d", round);
        }
        tables += table != NULL;
    }
    ck_assert_uint_gt(tables, 1000);
}

void unit_add_tests(TCase *tests) {
    use_scratch_folder(tests);
    tcase_add_loop_test(tests, libraries_match_libdw, 0, G_N_ELEMENTS(libraries));
    tcase_add_test(tests, programs_match_libdw);
    tcase_add_test(tests, table_counts_from_the_code);
    tcase_add_test(tests, damaged_cfi_gives_sound_rules);
}
