/* Names of fixtures with known answers, however they are linked, stripped and split. */
#include "daemon/runtime/runtime.h"
#include "tests/unit/worker/support.h"

#define SPLIT                                                                                      \
    "objcopy --only-keep-debug program program.debug; strip -o stripped program; "                 \
    "objcopy --add-gnu-debuglink=program.debug stripped"

static const char *name_of(struct binary *binary, const char *label, int offset) {
    return binary_symbol(binary, address_of("program", label) + offset);
}

START_TEST(every_linking_gives_the_same_names) {
    shell(BUILD "%s -o program", linkings[_i]);
    g_autoptr(Binary) binary = load("program");

    ck_assert_pstr_eq(name_of(binary, "main", 1), "main");
    ck_assert_pstr_eq(name_of(binary, "local_function", 1), "local_function");
    ck_assert_pstr_eq(name_of(binary, "__internal_name", 1), "public_name");
    ck_assert_pstr_eq(name_of(binary, "at_outer", 0), "outer");
    ck_assert_pstr_eq(name_of(binary, "inner", 0), "inner");
    ck_assert_pstr_eq(name_of(binary, "inner", 1), "outer");
    ck_assert_pstr_eq(name_of(binary, "inner", 2), NULL);
    ck_assert_pstr_eq(name_of(binary, "sizeless", 2), "sizeless");
    ck_assert_pstr_eq(name_of(binary, "sizeless_described", 0), "sizeless_described");
    ck_assert_pstr_eq(name_of(binary, "sizeless_described", 1), NULL);
    ck_assert_pstr_eq(binary_symbol(binary, binary->unwind_base - 1), NULL);
    ck_assert_ptr_null(binary->runtime);
}

static uint64_t first_callee(const char *function) {
    g_autofree char *text = shell_output("objdump --no-show-raw-insn --disassemble=%s program | "
                                         "awk '$2 == \"call\" { print $3; exit }'",
                                         function);

    return g_ascii_strtoull(text, NULL, 16);
}

START_TEST(plt_stubs_are_named) {
    shell(BUILD "%s -o program", linkings[_i]);
    g_autoptr(Binary) binary = load("program");
    uint64_t stub = first_callee("main");

    ck_assert_int_eq(rule_at(binary, stub).cfa_offset, 8);
    ck_assert_pstr_eq(binary_symbol(binary, stub), "picked@plt");
    ck_assert_pstr_eq(binary_symbol(binary, first_callee("local_function") + 5),
                      strstr(linkings[_i], "-static") ? "puts" : "puts@plt");
}

START_TEST(libc_has_the_names_that_people_call) {
    static const char *const names[] = {"malloc", "free",   "read", "write",
                                        "open",   "printf", "fopen"};
    g_autofree char *path = library_path("libc.so.6");

    shell("ln -s / root");
    g_autoptr(Binary) binary = load(path);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *line = shell_output("nm -D %s | grep ' %s@@'", path, names[i]);

        ck_assert_pstr_eq(binary_symbol(binary, g_ascii_strtoull(line, NULL, 16)), names[i]);
    }
}

START_TEST(versions_are_left_out) {
    shell(BUILD "-o plain; objcopy --redefine-sym local_function=f@@V2 plain program");
    g_autoptr(Binary) binary = load("program");

    ck_assert_pstr_eq(name_of(binary, "f@@V2", 0), "f");
}

START_TEST(dynamic_symbols_need_no_sections) {
    shell(BUILD "-shared -fPIC -Wl,--hash-style=%s -o program; strip -o stripped program",
          _i ? "gnu" : "sysv");
    drop_section_headers("stripped");
    g_autoptr(Binary) binary = load("stripped");
    static const char *const names[] = {"main",      "outer",  "inner",   "builtin",
                                        "realigned", "leaver", "sizeless"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        ck_assert_pstr_eq(name_of(binary, names[i], 0), names[i]);
    ck_assert_pstr_eq(name_of(binary, "local_function", 0), NULL);
    ck_assert_pstr_eq(name_of(binary, "after_sizeless", 0), NULL);
}

static void check_local_name(const char *expected) {
    g_autoptr(Binary) binary = load("stripped");

    ck_assert_pstr_eq(name_of(binary, "local_function", 0), expected);
}

static const struct {
    const char *build_id;
    const char *place;
} debug_files[] = {
    {"0xabcdef01", "usr/lib/debug/.build-id/ab/cdef01.debug"},
    {"sha1", "bin/program.debug"},
    {"none", "bin/program.debug"},
    {"none", "bin/.debug/program.debug"},
    {"none", "usr/lib/debug/bin/program.debug"},
};

START_TEST(only_the_right_debug_file_is_used) {
    shell(BUILD "-Wl,--build-id=%s -o program; " SPLIT, debug_files[_i].build_id);
    check_local_name(NULL);
    shell(BUILD "-Dlocal_function=other -Wl,--build-id=md5 -o other; install -D other root/%s",
          debug_files[_i].place);
    check_local_name(NULL);
    shell("cp program.debug root/%s", debug_files[_i].place);
    check_local_name("local_function");
}

START_TEST(search_goes_on_after_a_stale_debug_file) {
    shell(BUILD "-o program; " SPLIT "; install -D program.debug root/bin/.debug/program.debug; "
                "echo stale > root/bin/program.debug");
    check_local_name("local_function");
}

START_TEST(mini_debug_info_is_merged_with_dynamic_symbols) {
    shell(BUILD "-rdynamic -o program; objcopy --only-keep-debug program mini; "
                "objcopy -S -K local_function mini; xz mini; "
                "objcopy -S --add-section .gnu_debugdata=mini.xz program stripped");
    g_autoptr(Binary) binary = load("stripped");

    ck_assert_pstr_eq(name_of(binary, "local_function", 0), "local_function");
    ck_assert_pstr_eq(name_of(binary, "main", 0), "main");
}

START_TEST(vdso_body_is_named_after_its_entry) {
    shell(COMPILER " -nostdlib -shared " FIXTURES
                   "/vdso.s -Wl,-Bsymbolic,-soname,%s -o program; strip -o stripped program",
          _i ? "linux-vdso.so.1" : "other.so");
    g_autoptr(Binary) binary = load("stripped");

    ck_assert_pstr_eq(name_of(binary, "body", 1), _i ? "clock_gettime" : NULL);
}

START_TEST(many_functions_are_all_named_and_cheap) {
    enum {
        COUNT = 50000
    };

    shell("seq 0 %d | awk '{ f = \"a_rather_long_function_name_\" $1; "
          "print \".type \" f \", @function; \" f \": xor %%eax, %%eax; ret; .size \" f \", 3\" }' "
          "> many.s; " COMPILER " -nostdlib -shared -Wl,-z,noexecstack many.s -o program",
          COUNT - 1);
    g_autoptr(Binary) binary = load("program");
    uint64_t first = address_of("program", "a_rather_long_function_name_0");

    for (int i = 0; i < COUNT; i += 7) {
        g_autofree char *expected = g_strdup_printf("a_rather_long_function_name_%d", i);

        ck_assert_pstr_eq(binary_symbol(binary, first + 3 * i + 2), expected);
    }
    ck_assert_uint_lt(binary_cost(binary), COUNT * 24);
}

#define V8_SOURCE                                                                                  \
    "void _ZN2v82V810GetVersionEv(void) {} const char *_ZN2v88internal7Version15version_string_E " \
    "= \"1.2.3\";"

static const struct {
    const char *source;
    const char *flags;
    const char *runtime;
    const char *version;
} embeddings[] = {
    {"int ruby_api_version[] = {3, 4};", "-shared -s", "Ruby", "3.4"},
    {"int ruby_api_version[] = {3, 4};", "-shared -s -Wl,--hash-style=sysv", "Ruby", "3.4"},
    {"int ruby_api_version[] = {3, 4};", "-no-pie", "Ruby", "3.4"},
    {V8_SOURCE, "-shared -fuse-ld=lld", "V8", "1.2.3"},
    {V8_SOURCE, "-no-pie", "V8", "1.2.3"},
    {V8_SOURCE, "-shared -fuse-ld=lld -fvisibility=hidden", "V8", "1.2.3"},
    {"extern int ruby_api_version; void *p = &ruby_api_version;", "-shared", NULL, ""},
    {"int ruby_api_version_2 = 1, ruby_api = 1;", "-shared", NULL, ""},
};

START_TEST(runtime_is_known_by_what_it_defines) {
    shell("echo '%s int main(void) {}' | " COMPILER " -xc - %s -o program", embeddings[_i].source,
          embeddings[_i].flags);
    g_autoptr(Binary) binary = load("program");

    ck_assert_pstr_eq(binary->runtime ? binary->runtime->name : NULL, embeddings[_i].runtime);
    ck_assert_str_eq(binary->runtime_version, embeddings[_i].version);
}

void unit_add_tests(TCase *tests) {
    use_scratch_folder(tests);
    tcase_add_loop_test(tests, every_linking_gives_the_same_names, 0, LINKINGS);
    tcase_add_loop_test(tests, plt_stubs_are_named, 0, LINKINGS);
    tcase_add_test(tests, libc_has_the_names_that_people_call);
    tcase_add_test(tests, versions_are_left_out);
    tcase_add_loop_test(tests, dynamic_symbols_need_no_sections, 0, 2);
    tcase_add_loop_test(tests, only_the_right_debug_file_is_used, 0, G_N_ELEMENTS(debug_files));
    tcase_add_test(tests, search_goes_on_after_a_stale_debug_file);
    tcase_add_test(tests, mini_debug_info_is_merged_with_dynamic_symbols);
    tcase_add_loop_test(tests, vdso_body_is_named_after_its_entry, 0, 2);
    tcase_add_test(tests, many_functions_are_all_named_and_cheap);
    tcase_add_loop_test(tests, runtime_is_known_by_what_it_defines, 0, G_N_ELEMENTS(embeddings));
}
