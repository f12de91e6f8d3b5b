/* The tables that Go and Dart keep in place of ELF's, from fixtures in their formats. */
#include "tests/unit/worker/support.h"

#define BUILD_GO COMPILER " -nostdlib " FIXTURES "/go.s -o full %s; strip full -o program"

/* A stripped VM whose functions all have CFI, and a .sym file whose sizes get `change`. */
static void build_dart_vm(int change) {
    g_autoptr(GByteArray) file = g_byte_array_new();

    shell("echo 'static int hidden(void) { return 1; } int Dart_Initialize(void) "
          "{ return hidden(); }' | " COMPILER " -xc - -shared -fPIC -nostdlib -o full; "
          "strip full -o dartvm; mkdir -p root/bin");

    uint32_t hidden = (uint32_t)address_of("full", "hidden");
    uint32_t exported = (uint32_t)address_of("full", "Dart_Initialize");
    g_autofree char *size = shell_output("nm -S full | awk '/Dart_/ { print $2 }'");
    const uint32_t words[] = {2, hidden,   exported - hidden + (uint32_t)change,
                              0, exported, (uint32_t)g_ascii_strtoull(size, NULL, 16),
                              0};
    g_byte_array_append(file, (const uint8_t *)words, sizeof(words));
    g_byte_array_append(file, (const uint8_t *)"dart::Work", sizeof("dart::Work"));
    ck_assert(g_file_set_contents("root/bin/dartvm.sym", (char *)file->data, file->len, NULL));
}

START_TEST(a_sym_file_is_used_only_if_it_fits) {
    build_dart_vm(_i);
    g_autoptr(Binary) binary = load("dartvm");

    ck_assert_pstr_eq(binary_symbol(binary, address_of("full", "hidden")),
                      _i ? NULL : "dart::Work");
    ck_assert_str_eq(binary_symbol(binary, address_of("full", "Dart_Initialize")),
                     "Dart_Initialize");
}

START_TEST(a_sym_file_that_is_cut_short_costs_only_its_names) {
    build_dart_vm(0);
    shell("truncate -s %d root/bin/dartvm.sym", _i * 14);
    g_autoptr(Binary) binary = load("dartvm");

    ck_assert_ptr_null(binary_symbol(binary, address_of("full", "hidden")));
}

static const char *const go_linkings[] = {"-static", "-static-pie -fuse-ld=lld"};

START_TEST(a_stripped_go_program_has_names_and_rules) {
    shell(BUILD_GO, go_linkings[_i]);
    g_autoptr(Binary) binary = load("program");
    uint64_t in_frame = address_of("full", "in_frame"), goexit = address_of("full", "goexit");

    ck_assert_str_eq(binary_symbol(binary, in_frame), "main.work");
    ck_assert_str_eq(binary_symbol(binary, goexit), "runtime.goexit");
    ck_assert_int_eq(rule_at(binary, in_frame - 1).cfa_offset, 8);
    ck_assert_int_eq(rule_at(binary, in_frame).cfa_offset, 16);
    ck_assert_int_eq(rule_at(binary, in_frame).fp, -16);
    ck_assert_int_eq(rule_at(binary, goexit - 1).fp, UNWIND_SAME);
    ck_assert_int_eq(rule_at(binary, goexit).kind, UNWIND_ROOT);
}

/* Not even the worker may die of it, which under sanitizers covers every finding. */
START_TEST(every_byte_of_a_go_table_may_be_wrong) {
    g_autofree char *bytes = NULL;
    size_t size;

    shell(BUILD_GO, "-static");
    ck_assert(g_file_get_contents("program", &bytes, &size, NULL));
    g_autofree char *length = shell_output("size -A program | awk '/gopclntab/ { print $2 }'");
    char *table = memmem(bytes, size, "\xf1\xff\xff\xff", sizeof(uint32_t));

    for (size_t i = 0; i < g_ascii_strtoull(length, NULL, 10); i++) {
        table[i] ^= (char)0xff;
        ck_assert(g_file_set_contents_full("damaged", bytes, (gssize)size, 0, 0600, NULL));
        binary_free(load("damaged"));
        table[i] ^= (char)0xff;
    }
}

void unit_add_tests(TCase *tests) {
    use_scratch_folder(tests);
    tcase_add_loop_test(tests, a_sym_file_is_used_only_if_it_fits, 0, 2);
    tcase_add_loop_test(tests, a_sym_file_that_is_cut_short_costs_only_its_names, 0, 3);
    tcase_add_loop_test(tests, a_stripped_go_program_has_names_and_rules, 0,
                        G_N_ELEMENTS(go_linkings));
    tcase_add_test(tests, every_byte_of_a_go_table_may_be_wrong);
}
