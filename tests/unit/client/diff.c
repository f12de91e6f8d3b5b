/* jitprof-report --diff, with "a" as the baseline and "b" as what is current. */
#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

static void repeat(const char *stack, unsigned ms) {
    for (unsigned i = 0; i < ms; i++)
        fixture_stack(stack, 1, PROFILE_END_ROOT);
}

static void program(unsigned times, unsigned parse_ms) {
    repeat("main render", 3000 * times);
    repeat("main parse parse lex", parse_ms * times);
    repeat("main check", 3000 * times);
    repeat("main store", 2000 * times);
}

static json_t *item(const json_t *report, const char *list, size_t index) {
    return json_array_get(json_object_get(report, list), index);
}

static double scale_of(const json_t *report) {
    return json_number_value(json_object_get(report, "scale"));
}

/* It is half of the program, in a run that is twice as long, on another host. */
START_TEST(a_regression_comes_first_and_nothing_improves) {
    static const char *const options[PROFILE_KIND_GC] = {"", "--off-cpu", "--alloc"};
    g_autofree char *arguments = g_strconcat("b --diff a ", options[_i], NULL);
    const char *key = _i == PROFILE_KIND_ALLOC ? "change_bytes" : "change_ns";

    fixture_kind(_i);
    program(1, 8000);
    fixture_file("b");
    fixture_process((struct profile_process){.pid = 9, .comm = "app", .host = "other"});
    program(2, 8800);

    json_t *report = fixture_json(arguments), *first = item(report, "rows", 0);
    ck_assert_double_eq_tol(scale_of(report), 2, 0.001);
    ck_assert_str_eq(fixture_text(first, "name"), "lex");
    ck_assert_str_eq(fixture_text(first, "verdict"), "more");
    ck_assert_double_eq_tol(fixture_number(json_object_get(first, "self"), key), 1.6e9, 1e7);
    ck_assert_str_eq(fixture_text(item(report, "rows", 1), "name"), "parse");
    ck_assert_str_eq(fixture_text(fixture_row(report, "render"), "verdict"), "noise");
    assert_has(fixture_report(arguments), " +10.0%   +10.0%  lex");
}

START_TEST(a_caller_comes_before_the_helper_that_it_shares) {
    for (unsigned side = 0; side < 2; side++) {
        repeat("main render work", 3000);
        repeat("main check work", 3000);
        repeat("main parse work", side ? 6000 : 3000);
        fixture_file(side ? "c" : "b");
    }

    json_t *report = fixture_json("b --diff a");
    ck_assert_str_eq(fixture_text(item(report, "rows", 0), "name"), "parse");
    ck_assert_str_eq(fixture_text(item(report, "rows", 1), "name"), "work");
}

START_TEST(the_scale_can_be_chosen) {
    program(1, 8000);
    fixture_file("b");
    program(2, 12000);
    ck_assert_double_eq(scale_of(fixture_json("b --diff a --diff-scale total")), 2.5);
    ck_assert_str_eq(
        fixture_text(fixture_row(fixture_json("b --diff a --diff-scale total"), "store"),
                     "verdict"),
        "less");
    ck_assert_str_eq(
        fixture_text(fixture_row(fixture_json("b --diff a --diff-scale 1"), "store"), "verdict"),
        "more");
    assert_has(fixture_report("b --diff b"), "No difference is beyond sampling noise");
}

START_TEST(a_tree_leads_to_the_change) {
    program(1, 1000);
    fixture_file("b");
    fixture_process((struct profile_process){.pid = 9, .comm = "app-2"});
    program(1, 1500);

    const char *text = fixture_report("b --diff a --tree");
    assert_has(text, "  was app\n");
    assert_has(text, "   +500 ms   +50.0%           ├ parse ↻");
    assert_has(text, "   +500 ms   +50.0%   +50.0%  │ lex");

    json_t *report = fixture_json("b --diff a --tree");
    ck_assert_uint_eq(json_array_size(json_object_get(report, "nodes")), 8);
    ck_assert_str_eq(fixture_text(item(report, "nodes", 4), "name"), "lex");
    ck_assert_uint_eq(fixture_number(item(report, "nodes", 4), "parent"), 3);
    ck_assert_uint_eq(
        fixture_number(json_object_get(item(report, "nodes", 0), "total"), "baseline_ns"),
        9 * NS_PER_S);
    ck_assert_uint_eq(
        json_array_size(json_object_get(fixture_json("b --diff a --tree --depth 1"), "nodes")), 2);
}

START_TEST(a_range_is_compared_with_what_follows) {
    fixture_wall_offset(1000 * NS_PER_S);
    fixture_time(NS_PER_S);
    program(1, 1000);
    fixture_time(11 * NS_PER_S);
    program(1, 2000);
    fixture_process((struct profile_process){.pid = 9, .comm = "cron"});
    repeat("job", 500);
    fixture_time(NS_PER_S);
    repeat("job", 500);

    json_t *report = fixture_json("a --comm app --diff @1000..@1010");
    ck_assert_uint_eq(fixture_number(json_object_get(report, "baseline"), "samples"), 9000);
    ck_assert_uint_eq(fixture_number(json_object_get(report, "current"), "samples"), 10000);
    report = fixture_json("a --diff @1010..");
    ck_assert_str_eq(fixture_text(fixture_row(report, "lex"), "verdict"), "less");
    report = fixture_json("a --by process --diff ..@1010 --since @1011");
    ck_assert_str_eq(fixture_text(fixture_row(report, "cron"), "match"), "same");
}

static const struct {
    const char *arguments;
    int status;
    const char *message;
} refusals[] = {
    {"a --diff ../missing", 1, "cannot open ../missing"},
    {"a --diff soon..later", 2, "is neither"},
    {"a --diff -5m..-10m", 2, "start before it ends"},
    {"a --diff -10m.. --since -5m", 2, "overlaps"},
    {"a --diff -10m..-5m --since -7m", 2, "overlaps"},
    {"a --diff a --diff -10m..-5m", 2, "one range"},
    {"a --diff a --by line", 2, "lines move"},
    {"a --diff a --callers", 2, "no other view"},
    {"a --diff a --gc", 2, "add --tree or --by"},
    {"a --diff a --format folded", 2, "is written as"},
    {"a --diff a --diff-scale 0", 2, "positive number"},
    {"a --diff-scale 1", 2, "goes with --diff"},
    {"a --diff a --alloc", 1, "nothing to compare"},
    {"b --diff a -o a", 2, "would replace the profile"},
    {"b --diff a -o flame.svg", 2, "no format goes with the name"},
};

START_TEST(wrong_usage_is_explained) {
    g_autofree char *script = g_strconcat("\"$R\" ", refusals[_i].arguments, NULL);

    repeat("main", 1);

    const struct ran *ran = fixture_shell(script);
    ck_assert_int_eq(ran->status, refusals[_i].status);
    assert_has(ran->err, refusals[_i].message);
}

/*
 * Functions are "NAME FILE LINE COLUMN TRUTH", with _ for no name. Those of one truth are the same
 * function. `matches` has, for each truth from 1, the first letter of each of its rows' matches.
 */
static const struct {
    const char *before, *after, *matches;
} versions[] = {
    /* Each anonymous function lands where the next one was. */
    {"f a.js 1 1 1,_ a.js 8 5 2,_ a.js 10 5 3", "f a.js 3 1 1,_ a.js 10 5 2,_ a.js 12 5 3",
     "m m m"},
    {"_ a.js 8 5 1,_ a.js 10 5 2", "_ a.js 10 5 1,_ a.js 12 5 2", "m m"},
    /* Lines were added between two of them. */
    {"f a.js 1 1 1,_ a.js 8 5 2,_ a.js 10 5 3,g a.js 20 1 4",
     "f a.js 1 1 1,_ a.js 8 5 2,_ a.js 17 5 3,g a.js 27 1 4", "s s m m"},
    /* In a file that did not change, each run sampled another. */
    {"f a.js 1 1 1,_ a.js 8 5 2,g a.js 20 1 4", "f a.js 1 1 1,_ a.js 10 5 3,g a.js 20 1 4",
     "s u u s"},
    {"f m.js 1 10 1,_ m.js 1 50 2,_ m.js 1 70 3", "f m.js 1 30 1,_ m.js 1 70 2,_ m.js 1 90 3",
     "m m m"},
    {"get a.js 5 3 1,get a.js 30 3 2,f a.js 2 1 3", "get a.js 30 3 1,get a.js 55 3 2,f a.js 27 1 3",
     "m m m"},
    {"f /v1/x/index.js 1 1 1,f /v1/y/index.js 1 1 2",
     "f /v2/x/index.js 4 1 1,f /v2/y/index.js 1 1 2", "m m"},
    {"f app-3f.js 1 1 1,g app-3f.js 5 1 2", "f app-9c.js 1 1 1,g app-9c.js 5 1 2", "m m"},
    {"run a.js 1 1 1", "run b.js 1 1 2", "g n"},
    {"f /a/i.js 1 1 1,f /b/i.js 1 1 2", "f /c/i.js 1 1 3", "g g n"},
    {"A$$Lambda$14/0x0000000800c03000.run A.java 0 0 1,_Z1fv.isra.0 c 0 0 2",
     "A$$Lambda$15/0x00007f0a4c001218.run A.java 0 0 1,_Z1fv.isra.3 c 0 0 2", "m m"},
    {"A.m A.java 3 0 1,A.lambda$m$0 A.java 9 0 2",
     "A.m A.java 7 0 1,A.lambda$m$1 A.java 13 0 2,A.lambda$m$0 A.java 8 0 3", "m m n"},
    {"A$$Lambda$1.run x 0 0 1,A$$Lambda$2.run x 0 0 2",
     "A$$Lambda$3.run x 0 0 3,A$$Lambda$4.run x 0 0 4", "u u u u"},
};

static void add_functions(const char *list) {
    g_auto(GStrv) functions = g_strsplit(list, ",", -1);

    for (char **function = functions; *function; function++) {
        g_auto(GStrv) words = g_strsplit(*function, " ", -1);
        struct profile_owner owner = {g_str_equal(words[0], "_") ? "" : words[0], words[1],
                                      g_ascii_strtoull(words[2], NULL, 0),
                                      g_ascii_strtoull(words[3], NULL, 0), "[jit]"};
        uint32_t frame = fixture_frame(owner, (struct profile_frame){0});

        fixture_sample(&frame, 1, g_ascii_strtoull(words[4], NULL, 0), PROFILE_END_ROOT);
    }
}

START_TEST(functions_are_matched_or_left_apart) {
    g_autoptr(GString) matches = g_string_new(NULL);
    json_t *row;
    size_t i;

    add_functions(versions[_i].before);
    fixture_file("b");
    add_functions(versions[_i].after);

    json_t *rows = json_object_get(fixture_json("b --diff a --no-source-maps"), "rows");
    for (uint64_t truth = 1; matches->len < strlen(versions[_i].matches); truth++) {
        g_string_append(matches, truth > 1 ? " " : "");
        json_array_foreach(rows, i, row) {
            uint64_t before = fixture_number(json_object_get(row, "self"), "baseline_ns");
            uint64_t after = fixture_number(json_object_get(row, "self"), "current_ns");

            ck_assert_msg(before == after || !before || !after, "two functions were merged");
            if (MAX(before, after) == truth)
                g_string_append_c(matches, *fixture_text(row, "match"));
        }
    }
    ck_assert_str_eq(matches->str, versions[_i].matches);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, fixture_setup, fixture_teardown);
    tcase_add_loop_test(tests, a_regression_comes_first_and_nothing_improves, 0, PROFILE_KIND_GC);
    tcase_add_test(tests, a_caller_comes_before_the_helper_that_it_shares);
    tcase_add_test(tests, the_scale_can_be_chosen);
    tcase_add_test(tests, a_tree_leads_to_the_change);
    tcase_add_test(tests, a_range_is_compared_with_what_follows);
    tcase_add_loop_test(tests, wrong_usage_is_explained, 0, G_N_ELEMENTS(refusals));
    tcase_add_loop_test(tests, functions_are_matched_or_left_apart, 0, G_N_ELEMENTS(versions));
}
