/* .NET's names, the frames of its OSR code, and how long its code keeps a name. */
#include <unistd.h>

#include "daemon/codemap/codemap.h"
#include "daemon/runtime/dotnet/dotnet.h"
#include "daemon/unwind/table.h"
#include "tests/unit/source/dump.h"
#include "tests/unit/source/followed.h"
#include "tests/unit/unit.h"

#define METHOD "void [A] T::M()[QuickJitted]"
#define DYNAMIC(name) "void [A] dynamicClass::" name "()[Optimized]"

/* The name is copied without its NUL, so that a sanitizer sees any read beyond it. */
static char *describe(const char *name, size_t length) {
    g_autofree char *exact = g_malloc(MAX(length, 1));
    struct code *code = code_new();
    char *text = NULL;

    memcpy(exact, name, length);

    const struct runtime *runtime = runtime_parse_name(exact, length, code);
    if (runtime && g_str_equal(runtime->name, ".NET"))
        text = g_strdup_printf("%s|%s|%s %s%s", code->owner.name, code->owner.script ?: "",
                               profile_tier_names[code->tier], code->variant ?: "",
                               code->osr ? " OSR" : "");
    code_unref(code);
    return text;
}

static const char *const names[][2] = {
    {METHOD, "T::M()|A|baseline QuickJitted"},
    {"int32[] [A] T::M(int32[])[OptimizedTier1]", "T::M(int32[])|A|optimized OptimizedTier1"},
    {"void [A] T::M()[OptimizedTier1OSR]", "T::M()|A|optimized OptimizedTier1OSR OSR"},
    {"instance class [B]N.R`1<int32> [A] N.T`1[System.__Canon]::.ctor(!0&)[PreJIT]",
     "N.T`1[System.__Canon]::.ctor(!0&)|A|baseline PreJIT"},
    {"void [A] T+<>c::<M>b__9(class [B]N.L`1<valuetype [B]N.V>,valuetype W)[InstrumentedTier]",
     "T+<>c::<M>b__9(N.L`1<N.V>,W)|A|baseline InstrumentedTier"},
    {"void [A] T::M(class Subclass modreq([B]In))[MinOptJitted]",
     "T::M(Subclass modreq([B]In))|A|baseline MinOptJitted"},
    {"void [Two Words] dynamicClass::f(native int)[Optimized]",
     "dynamicClass::f(native int)|Two Words|optimized Optimized"},
    {"valuetype [B]V [A] T::op_Explicit(class T)[Optimized]",
     "T::op_Explicit(T) to V|A|optimized Optimized"},
    {"stub<12> GenerateResolveStub<VSD>", "stub GenerateResolveStub<VSD>||stub "},
    {"stub Link<InstantiatingStub>", "stub Link<InstantiatingStub>||stub "},
    /* Other runtimes' */
    {"void java.lang.Thread.run()", NULL},
    {"Program:Main (string[])", NULL},
    {"py::f:/a [b] c.py", NULL},
    {"void f<int [3] >::g()", NULL},
    {"void f<int [3] >::g()[clone]", NULL},
    {"JS:*f [A] T::M()[Optimized]:1:2", NULL},
    {"stub routines", NULL},
    {"stubborn<int> f<int>", NULL},
    {"[Optimized] Program.main", NULL},
};

START_TEST(names_are_taken_apart) {
    const char *name = names[_i][0];
    g_autofree char *described = describe(name, strlen(name));

    ck_assert_pstr_eq(described, names[_i][1]);
}

START_TEST(damaged_names_are_safe) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const char marks[] = "[] ():<>,\xff";

    for (int round = 0; round < 20000; round++) {
        g_autofree char *name = g_strdup(names[round % G_N_ELEMENTS(names)][0]);
        int length = (int)strlen(name);

        for (int i = 0; i < round % 4; i++)
            name[g_rand_int_range(random, 0, length)] =
                marks[g_rand_int_range(random, 0, sizeof(marks))];

        size_t kept = (size_t)(round % 5 ? length : g_rand_int_range(random, 0, length));
        g_autofree char *described = describe(name, kept);
        ck_assert(!described || strlen(described) < 2 * kept + sizeof("|baseline OSR"));
    }
}

#define BYTES(text) text, sizeof(text) - 1
#define ENTRY "\x48\x8b\x45\x00\x50"

static const struct {
    const char *bytes;
    size_t size;
    size_t body;
    int cfa; /* from the frame pointer, or 0 for no table */
} methods[] = {
    /* mov %rsp,%rbp; nop; add $0x50,%rsp; pop %rbp; ret */
    {BYTES(ENTRY "\x48\x8b\xec\x90\x48\x83\xc4\x50\x5d\xc3"), 8, 0x60},
    /* sub $0x60,%rsp; lea 0x60(%rsp),%rbp; add $0x118,%rsp; pop %rbx; pop %r15; pop %rbp; ret */
    {BYTES(ENTRY
           "\x48\x83\xec\x60\x48\x8d\x6c\x24\x60\x48\x81\xc4\x18\x01\0\0\x5b\x41\x5f\x5d\xc3"),
     14, 0xd8},
    /* An endless loop, alone and with a handler's epilogue */
    {BYTES(ENTRY "\x48\x8b\xec\xeb\xfe")},
    {BYTES(ENTRY "\x48\x8b\xec\xeb\xfe\x48\x83\xc4\x10\x5d\xc3")},
    /* An ordinary prologue */
    {BYTES("\x55\x48\x8b\xec\x48\x83\xc4\x50\x5d\xc3")},
};

START_TEST(osr_code_steps_over_both_frames) {
    const struct code osr = {.osr = true};
    size_t size = methods[_i].size;

    for (size_t shown = 0; shown < size; shown++) {
        g_autofree void *start = g_memdup2(methods[_i].bytes, shown);

        ck_assert_ptr_null(dotnet_derive_unwind(&osr, cursor_over(start, shown), size));
    }

    g_autoptr(GBytes) table =
        dotnet_derive_unwind(&osr, cursor_over(methods[_i].bytes, size), size);
    ck_assert_int_eq(!table, !methods[_i].cfa);
    if (table) {
        ck_assert_int_eq(table_lookup(table, methods[_i].body - 1).cfa_offset, 16);
        ck_assert_int_eq(table_lookup(table, methods[_i].body).cfa_offset, methods[_i].cfa);
    }
}

static const char *name_at(const struct codemap *map, uint64_t address, uint64_t time) {
    const struct region *region = codemap_find(map, address, time, NULL);

    return region ? region->code->owner.name : NULL;
}

static void apply_dump(struct codemap *map) {
    ck_assert_int_eq(followed_catch_up(), 0);
    for (guint i = 0; i < followed.events->len; i++)
        codemap_apply(map, CODE_LAYER_JITDUMP, followed_event(i), 0);
    g_array_set_size(followed.events, 0);
}

static void read_two_methods(struct codemap *map) {
    dump_load(0x1000, 0x10, METHOD);
    dump_load(0x2000, 0x10, DYNAMIC("a"));
    dump_flush();
    apply_dump(map);
}

START_TEST(only_code_that_is_never_freed_is_named_before_its_listing) {
    struct codemap map = {0};

    read_two_methods(&map);
    ck_assert_pstr_eq(name_at(&map, 0x1000, dump_time - 1), "T::M()");
    ck_assert_pstr_eq(name_at(&map, 0x2000, dump_time - 1), NULL);
    ck_assert_pstr_eq(name_at(&map, 0x2000, dump_time), "dynamicClass::a()");
    codemap_clear(&map);
}

START_TEST(map_replaces_a_dynamic_method_of_a_torn_dump) {
    struct codemap map = {0};
    struct code_event line = {CODE_LOAD, dump_time + 10, dump_time + 20,
                              0x2000,    0x10,           .code = code_new()};

    read_two_methods(&map);
    dotnet_parse_name(BYTES(DYNAMIC("b")), line.code);
    codemap_apply(&map, CODE_LAYER_PERF_MAP, &line, 0);
    ck_assert_pstr_eq(name_at(&map, 0x2000, dump_time + 9), "dynamicClass::a()");
    ck_assert_pstr_eq(name_at(&map, 0x2000, dump_time + 20), "dynamicClass::b()");
    code_unref(line.code);
    codemap_clear(&map);
}

START_TEST(names_end_when_the_dump_is_withdrawn) {
    struct codemap map = {0};

    read_two_methods(&map);
    unlink(followed.path);
    apply_dump(&map);
    ck_assert_pstr_eq(name_at(&map, 0x1000, UINT64_MAX - 1), "T::M()");

    followed_truncate();
    apply_dump(&map);
    ck_assert(!jitdump_recognise(followed.fd));
    ck_assert_pstr_eq(name_at(&map, 0x1000, 1), "T::M()");
    ck_assert_pstr_eq(name_at(&map, 0x1000, UINT64_MAX - 1), NULL);
    codemap_clear(&map);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, dump_setup, dump_teardown);
    tcase_add_loop_test(tests, names_are_taken_apart, 0, G_N_ELEMENTS(names));
    tcase_add_test(tests, damaged_names_are_safe);
    tcase_add_loop_test(tests, osr_code_steps_over_both_frames, 0, G_N_ELEMENTS(methods));
    tcase_add_test(tests, only_code_that_is_never_freed_is_named_before_its_listing);
    tcase_add_test(tests, map_replaces_a_dynamic_method_of_a_torn_dump);
    tcase_add_test(tests, names_end_when_the_dump_is_withdrawn);
}
