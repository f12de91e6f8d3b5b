/* The records that describe the next load: its lines and its unwind rules. */
#include "daemon/unwind/table.h"
#include "tests/unit/source/dump.h"
#include "tests/unit/source/followed.h"
#include "tests/unit/unit.h"

#define TURBOFAN "JS:*f /a.js:3:1"

static void expect(const char *summary, uint64_t malformed) {
    dump_flush();
    followed_expect(summary);
    ck_assert_uint_eq(followed.malformed, malformed);
}

START_TEST(lines_and_script_belong_to_the_next_load_only) {
    dump_lines(0x1000, DUMP_LINES({0, 3, "a.c"}, {4, 3, "a.c"}, {8, 9, "a.c"}, {8, 4, "\xff"},
                                  {0x20, 5, "a.c"}));
    dump_load(0x1000, 0x20, "f");
    dump_load(0x1000, 0x20, "g");
    expect("1000+20 f in a.c 0=3 8=4;1000+20 g;", 0);
}

START_TEST(v8s_lines_are_biased_and_other_files_are_not_the_owners) {
    dump_lines(0x1000, DUMP_LINES({0x50, 70, "/b.js"}, {0x57, 3, "/a.js"}, {0x60, 70, "/b.js"},
                                  {0x68, 71, "\xff"}, {0x70, 4, "/a.js"}, {0x78, 5, "\x7f\x01"}));
    dump_load(0x1000, 0x100, TURBOFAN);
    expect("1000+100 f in /a.js 17=3 20=0 30=4 38=0;", 0);
}

START_TEST(only_v8s_discriminators_are_columns) {
    dump_lines(0x1000, DUMP_LINES({0x40, 1, "/a.js", 5}, {0x44, 1, "/a.js", 5},
                                  {0x48, 1, "/a.js", 90}, {0x50, 1, "/b.js", 7}));
    dump_load(0x1000, 0x100, TURBOFAN);
    dump_lines(0x2000, DUMP_LINES({0, 1, "a.c", 5}, {8, 1, "a.c", 6}));
    dump_load(0x2000, 0x100, "g");
    expect("1000+100 f in /a.js 0=1:5 8=1:90 10=0;2000+100 g in a.c 0=1;", 0);
}

START_TEST(sparkplugs_lines_are_by_bytecode_and_left_out) {
    dump_lines(0x1000, DUMP_LINES({0x40, 3, "/a.js"}, {0x42, 4, "/a.js"}));
    dump_load(0x1000, 0x100, "JS:^f /a.js:3:1");
    expect("1000+100 f in /a.js;", 0);
}

START_TEST(a_v8_owner_takes_no_script_from_its_lines) {
    dump_lines(0x1000, DUMP_LINES({0x40, 3, "<unknown>"}));
    dump_load(0x1000, 0x100, "JS:*f :3:1");
    expect("1000+100 f;", 0);
}

static const struct {
    int64_t first, last;
    const char *summary;
} evidence[] = {
    {0x00, 0x80, "1000+100 f in a 0=1 80=2;2000+100 g in a 50=7;"},
    {-0x30, 0x80, "1000+100 f in a 0=1 80=2;2000+100 g in a 50=7;"},
    {0x40, 0x80, "1000+100 f in a 0=1 40=2;2000+100 g in a 10=7;"},
    {0x48, 0x110, "1000+100 f in a 8=1 d0=2;2000+100 g in a 10=7;"},
    {0x48, 0x80, "1000+100 f in a;2000+100 g in a;"},
};

START_TEST(bias_is_decided_by_evidence) {
    dump_lines(0x1000, DUMP_LINES({evidence[_i].first, 1, "a"}, {evidence[_i].last, 2, "a"}));
    dump_load(0x1000, 0x100, "f");
    dump_lines(0x2000, DUMP_LINES({0x50, 7, "a"}));
    dump_load(0x2000, 0x100, "g");
    expect(evidence[_i].summary, 0);
}

static const struct {
    uint64_t address;
    int64_t first, second;
    size_t cut;
} corrupt[] = {
    {0x2000, 0x40, 0x50}, {0x1000, 0x50, 0x40},    {0x1000, 0x40, 0x141},
    {0x1000, 0x10, 0x50}, {0x1000, 0x40, 0x50, 1},
};

START_TEST(corrupt_lines_cost_only_the_lines) {
    dump_lines(corrupt[_i].address,
               DUMP_LINES({corrupt[_i].first, 3, "/a.js"}, {corrupt[_i].second, 4, "/a.js"}));
    /* Without its last NUL, the file's name runs out of the record. */
    memset(dump->data + dump->len - corrupt[_i].cut, 'x', corrupt[_i].cut);
    dump_load(0x1000, 0x100, TURBOFAN);
    expect("1000+100 f in /a.js;", 1);
}

START_TEST(lines_may_outgrow_the_buffer) {
    enum {
        COUNT = 20000
    };
    g_autofree struct dump_line *lines = g_new0(struct dump_line, COUNT + 1);

    for (uint32_t i = 0; i < COUNT; i++)
        lines[i] = (struct dump_line){2 * i, i + 1, "/some/long/path/to/a/script.js"};
    dump_lines(0x1000, lines);
    dump_load(0x1000, 2 * COUNT, "f");
    dump_flush();
    ck_assert_int_eq(followed_catch_up(), 0);

    const struct code *code = followed_event(0)->code;
    ck_assert_uint_eq(code->n_lines, COUNT);
    ck_assert_uint_eq(code->lines[COUNT - 1].offset, 2 * (COUNT - 1));
    ck_assert_uint_eq(code->lines[COUNT - 1].line, COUNT);
}

START_TEST(unwind_rules_count_from_the_start_of_the_code) {
    uint64_t size = _i;

    dump_unwinding(size);
    dump_load(0x7f0000001003, size, "py::f:a.py");
    dump_load(0x2000, size, "g");
    dump_flush();
    ck_assert_int_eq(followed_catch_up(), 0);
    ck_assert_ptr_null(followed_event(1)->code->unwind);

    GBytes *table = followed_event(0)->code->unwind;
    ck_assert_ptr_nonnull(table);
    for (uint64_t offset = 0; offset < size; offset++) {
        struct unwind_rule rule = table_lookup(table, offset);

        ck_assert(rule.kind == UNWIND_CFA && rule.cfa_register == ARCH_REGISTER_SP);
        ck_assert_int_eq(rule.cfa_offset, offset >= 4 && offset < 10 ? 16 : 8);
        ck_assert_int_eq(rule.ra, -8);
    }
}

START_TEST(v8_is_walked_by_frame_pointer) {
    dump_unwinding(0x100);
    dump_load(0x1000, 0x100, TURBOFAN);
    expect("1000+100 f in /a.js;", 0);
}

START_TEST(corrupt_unwinding_costs_only_the_rules) {
    const uint64_t sizes[][3] = {{100, 20, 0}, {8, 20, 0}};

    dump_record(4, sizes[_i], sizeof(sizes[_i]));
    dump_load(0x1000, 0x10, "f");
    expect("1000+10 f;", 1);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, dump_setup, dump_teardown);
    tcase_add_test(tests, lines_and_script_belong_to_the_next_load_only);
    tcase_add_test(tests, v8s_lines_are_biased_and_other_files_are_not_the_owners);
    tcase_add_test(tests, only_v8s_discriminators_are_columns);
    tcase_add_test(tests, sparkplugs_lines_are_by_bytecode_and_left_out);
    tcase_add_test(tests, a_v8_owner_takes_no_script_from_its_lines);
    tcase_add_loop_test(tests, bias_is_decided_by_evidence, 0, G_N_ELEMENTS(evidence));
    tcase_add_loop_test(tests, corrupt_lines_cost_only_the_lines, 0, G_N_ELEMENTS(corrupt));
    tcase_add_test(tests, lines_may_outgrow_the_buffer);
    tcase_add_loop_test(tests, unwind_rules_count_from_the_start_of_the_code, 11, 18);
    tcase_add_test(tests, v8_is_walked_by_frame_pointer);
    tcase_add_loop_test(tests, corrupt_unwinding_costs_only_the_rules, 0, 2);
}
