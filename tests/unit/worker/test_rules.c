/* Unwind rules of fixtures with known answers, however they are linked. */
#include <elf.h>
#include <sys/auxv.h>

#include "lib/base/fd.h"
#include "tests/unit/worker/support.h"

static struct unwind_rule rule_of(const struct binary *binary, const char *label, int offset) {
    return rule_at(binary, address_of("program", label) + offset);
}

static void check_rules(const char *path) {
    g_autoptr(Binary) binary = load(path);
    struct unwind_rule realigned = {.kind = UNWIND_CFA_LOADED,
                                    .cfa_register = ARCH_REGISTER_FP,
                                    .cfa_offset = -8,
                                    .ra = -8,
                                    .base = -16,
                                    .flags = UNWIND_FP_AT_FP | UNWIND_BASE_AT_FP};
    struct unwind_rule found = rule_of(binary, "at_realigned", 0);

    ck_assert(memcmp(&found, &realigned, sizeof(found)) == 0);
    ck_assert_int_eq(rule_of(binary, "realigned", 5).cfa_register, 10);
    ck_assert_int_eq(rule_of(binary, "at_loaded", 0).cfa_extra, 8);
    ck_assert_int_eq(rule_of(binary, "at_unsupported", 0).kind, UNWIND_UNSUPPORTED);
    ck_assert_int_eq(rule_of(binary, "outer", 4).kind, UNWIND_NONE);
    ck_assert_int_eq(rule_of(binary, "restore_rt", -1).kind, UNWIND_SIGNAL);
    ck_assert_int_eq(rule_of(binary, "restore_rt", 8).kind, UNWIND_SIGNAL);
    ck_assert_int_eq(rule_of(binary, "__do_global_dtors_aux", 0).cfa_offset, 8);
}

START_TEST(every_linking_gives_the_same_rules) {
    shell(BUILD "%s -Wl,--eh-frame-hdr -o program; strip -o stripped program", linkings[_i]);
    check_rules("program");
    check_rules("stripped");
    drop_section_headers("stripped");
    check_rules("stripped");
}

START_TEST(eh_frame_needs_no_header) {
    shell(BUILD "-Wl,--no-eh-frame-hdr -o program; ! readelf -l program | grep EH_FRAME");
    check_rules("program");
}

static int cfa_offset_at(const struct binary *binary, uint64_t address) {
    struct unwind_rule rule = rule_at(binary, address);

    ck_assert_int_eq(rule.cfa_register, ARCH_REGISTER_SP);
    return rule.cfa_offset +
           (rule.kind == UNWIND_PLT && (int)(address % 16) >= rule.cfa_extra ? 8 : 0);
}

/* bfd describes its PLT, and lld does not. */
START_TEST(lazy_plt_pushes_are_counted) {
    shell(BUILD "-fuse-ld=%s -Wl,-z,lazy -o program", _i ? "lld" : "bfd");
    g_autoptr(Binary) binary = load("program");
    g_autofree char *text = shell_output("objdump -h program | awk '$2 == \".plt\" { print $4 }'");
    uint64_t plt = g_ascii_strtoull(text, NULL, 16);

    ck_assert_int_eq(cfa_offset_at(binary, plt), 16);
    ck_assert_int_eq(cfa_offset_at(binary, plt + 6), 24);
    ck_assert_int_eq(cfa_offset_at(binary, plt + 16), 8);
    ck_assert_int_eq(cfa_offset_at(binary, plt + 16 + 6), 8);
    ck_assert_int_eq(cfa_offset_at(binary, plt + 16 + 11), 16);
}

START_TEST(entry_stub_is_the_root) {
    bool ends_with_call = _i / 2;

    shell(COMPILER " -nostdlib -static %s " FIXTURES
                   "/start.s -o program; strip -o stripped program",
          ends_with_call ? "-Wa,--defsym,ENDS_WITH_CALL=1" : "");
    g_autoptr(Binary) binary = load(_i % 2 ? "stripped" : "program");

    ck_assert_int_eq(rule_of(binary, "_start", 0).kind, UNWIND_ROOT);
    ck_assert_int_eq(rule_of(binary, "after_start", -1).kind, UNWIND_ROOT);
    ck_assert_int_eq(rule_of(binary, "after_start", 0).kind, UNWIND_CFA);
}

START_TEST(an_ordinary_function_at_the_entry_is_no_root) {
    shell(BUILD "-shared -fPIC -Wl,-e,builtin -o program");
    g_autoptr(Binary) binary = load("program");

    ck_assert_int_eq(rule_of(binary, "builtin", 0).kind, UNWIND_CFA);
}

START_TEST(vdso_loads_from_memory) {
    const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    size_t size = image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr);
    auto_close int fd = memfd_holding(image, size);
    g_autoptr(Binary) binary = NULL;
    uint64_t address = 0;

    ck_assert_int_eq(binary_load(&(struct binary_order){0}, fd, "[vdso]", NULL, NULL, &binary), 0);
    ck_assert(binary_address_of(binary, 0, size, &address));
    while (address < size && g_strcmp0(binary_symbol(binary, address), "clock_gettime") != 0)
        address++;
    ck_assert_uint_lt(address, size);
    ck_assert_int_eq(rule_at(binary, address).kind, UNWIND_CFA);
    ck_assert_int_eq(rule_at(binary, address).flags, 0);
}

/* The kernel maps whole pages, and lld packs segments of different biases into one. */
START_TEST(mappings_find_their_addresses) {
    shell(BUILD "%s -o program", linkings[_i]);
    g_autoptr(Binary) binary = load("program");
    g_autofree char *text =
        shell_output("readelf -lW program | awk '/LOAD.*R E/ { print $2, $3 }'");
    char *rest;
    uint64_t offset = g_ascii_strtoull(text, &rest, 16),
             expected = g_ascii_strtoull(rest, NULL, 16);
    uint64_t page = 4096, address;

    ck_assert(binary_address_of(binary, offset & -page, page, &address));
    ck_assert_uint_eq(address, expected & -page);
    ck_assert(!binary_address_of(binary, UINT32_MAX, page, &address));
}

void unit_add_tests(TCase *tests) {
    use_scratch_folder(tests);
    tcase_add_loop_test(tests, every_linking_gives_the_same_rules, 0, LINKINGS);
    tcase_add_test(tests, eh_frame_needs_no_header);
    tcase_add_loop_test(tests, lazy_plt_pushes_are_counted, 0, 2);
    tcase_add_loop_test(tests, entry_stub_is_the_root, 0, 4);
    tcase_add_test(tests, an_ordinary_function_at_the_entry_is_no_root);
    tcase_add_test(tests, vdso_loads_from_memory);
    tcase_add_loop_test(tests, mappings_find_their_addresses, 0, LINKINGS);
}
