/* --native, --focus, folding and scopes, on small profiles whose answers are known. */
#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

#define ROOT PROFILE_END_ROOT
#define SEEDS 3
#define SAMPLES 300
#define DEPTH_MAX 14

/* Leaves a tree's total, self and name, without its header, footer and origins. */
#define BODY                                                                                       \
    " | grep '^ *[0-9.]*% [ 1]' | sed -E 's/^(.{15}).{13}/\\1/; s/  +(app|.jit.|.kernel.)$//'"

static void add_runtime(void) {
    fixture_process((struct profile_process){.pid = 8, .comm = "node", .runtime = "V8 13"});
    fixture_stack("main ~f Builtins_CallFunction *g Builtins_CEntry alloc memset !fault", 500,
                  ROOT);
    fixture_stack("main ~f sort +compare *h", 300, ROOT);
    fixture_stack("main idle", 200, ROOT);
}

START_TEST(native_none_one_and_all) {
    add_runtime();
    ck_assert_str_eq(fixture_report("a --format folded --native none"),
                     "node;f;g 500000\nnode;f;h 300000\nnode;main;idle 200000\n");
    ck_assert_str_eq(fixture_report("a --format folded --native one"),
                     "node;f;g;alloc 500000\nnode;f;sort;h 300000\nnode;main;idle 200000\n");
    assert_has(fixture_report("a --format folded"), "node;main;f;sort;compare;h 300000\n");
    fixture_assert_row(fixture_json("a"), "main", 1000, 0);
    fixture_assert_row(fixture_json("a --by tier --native none"), "optimized", 800, 800);

    json_t *report = fixture_json("a --native none");
    fixture_assert_row(report, "g", 500, 500);
    ck_assert_uint_eq(json_array_size(json_object_get(report, "rows")), 5);
    ck_assert_uint_eq(fixture_number(json_object_get(fixture_row(report, "g"), "tiers"), "kernel"),
                      500 * NS_PER_MS);
}

START_TEST(trees_mark_what_was_mostly_inlined) {
    struct profile_frame called = {.tier = PROFILE_TIER_OPTIMIZED};
    struct profile_frame inlined = {.tier = called.tier, .walker = PROFILE_WALKER_INLINED};
    uint32_t f = fixture_frame((struct profile_owner){"f"}, called);

    for (int i = 0; i < 4; i++) {
        uint32_t callee =
            fixture_frame((struct profile_owner){i < 2 ? "g" : "h"}, i % 2 ? inlined : called);

        fixture_sample((uint32_t[]){f, callee}, 2, (uint64_t[]){1, 5, 3, 1}[i] * NS_PER_MS, ROOT);
    }
    ck_assert_str_eq(fixture_report("a --tree | grep -o ' [fgh]\\( .i.\\)\\?$'"),
                     " f\n g [i]\n h\n");
    assert_has(fixture_report("a --callers"), "[i] was inlined");

    json_t *nodes = json_object_get(fixture_json("a --tree"), "nodes");
    for (size_t i = 0; i < 4; i++)
        ck_assert_uint_eq(fixture_number(json_array_get(nodes, i), "inlined_ns"),
                          ((uint64_t[]){0, 0, 5, 1})[i] * NS_PER_MS);
}

START_TEST(text_opens_with_a_runtimes_own_functions) {
    add_runtime();
    assert_has(fixture_report("a --tree" BODY), " 50.0%  50.0%  │ │ alloc\n");
    assert_has(fixture_report("a --tree"), "see --native all");
    ck_assert(!strstr(fixture_report("a --tree"), "memset"));
    ck_assert(!strstr(fixture_report("a"), "alloc"));
    assert_has(fixture_report("a --callers" BODY), " 50.0%  50.0%  alloc\n 50.0%         g\n");
    assert_has(fixture_report("a --tree --native all"), "memset");
    assert_has(fixture_report("a --by module"), "[kernel]");

    /* Whoever writes a JIT wants to see its engine. */
    fixture_file("b");
    fixture_stack("main *f helper memset", 1, ROOT);
    assert_has(fixture_report("b"), "memset");
    ck_assert(!strstr(fixture_report("b"), "--native"));
}

START_TEST(focus_keeps_what_passes_through) {
    add_runtime();
    ck_assert_str_eq(fixture_report("a --focus '^memset$' --native none --format folded"),
                     "node;f;g 500000\n");
    assert_has(fixture_report("a --focus mems --tree" BODY), " memset\n");
    assert_has(fixture_report("a --focus mems"), "mems, which is 50.0% of 1.0 s\n1 sample, ");
    fixture_assert_row(fixture_json("a --focus '^h' --focus idle --by process"), "node", 500, 500);
    ck_assert_uint_eq(fixture_number(fixture_json("a --focus idle"), "selected_ns"), NS_PER_S);
    assert_has(fixture_shell("\"$R\" a --focus nothing")->err, "--focus matches");
}

START_TEST(collapse_folds_all_that_a_function_calls) {
    add_runtime();
    json_t *report = fixture_json("a --collapse '^f$'");
    fixture_assert_row(report, "f", 800, 800);
    ck_assert(json_is_true(json_object_get(fixture_row(report, "f"), "collapsed")));
    assert_has(fixture_report("a --tree --collapse '^f$'" BODY), " 80.0%  80.0%  ├ f ▸\n 20.0%");
    assert_has(fixture_report("a --callers --collapse sort" BODY), " 30.0%  30.0%  sort ▸\n");

    const struct ran *ran = fixture_shell("\"$R\" a --format folded --collapse f");
    assert_has(ran->out, ";memset;");
    assert_has(ran->err, "not applied");
}

START_TEST(a_runtimes_parser_is_one_node_in_text) {
    fixture_stack("main _ZN2v88internal7parsing12ParseProgramEv statement expression", 1, ROOT);
    assert_has(fixture_report("a --tree --native all" BODY),
               "100.0%  v8::internal::parsing::ParseProgram ▸\n");
    ck_assert(!strstr(fixture_report("a"), "statement"));
    assert_has(fixture_report("a --native all"), "statement");
    assert_has(fixture_report("a --tree --no-collapse"), "statement");
    assert_has(fixture_report("a --tree --format json"), "statement");
}

START_TEST(runs_of_recursion_fold) {
    fixture_stack("main ~fib *fib *fib *fib", 400, ROOT);
    fixture_stack("main *even *odd *even *odd *even *odd leaf", 350, ROOT);
    /* This is no run: without the second each, what `outer` costs would be lost. */
    fixture_stack("main *each *outer *each *inner", 250, ROOT);
    ck_assert_str_eq(fixture_report("a --tree" BODY), "100.0%         app (pid 7)\n"
                                                      "100.0%         main\n"
                                                      " 40.0%  40.0%  ├ fib ↻\n"
                                                      " 35.0%         ├ even\n"
                                                      " 35.0%         │ odd ↻\n"
                                                      " 35.0%  35.0%  │ leaf\n"
                                                      " 25.0%         └ each\n"
                                                      " 25.0%           outer\n"
                                                      " 25.0%           each\n"
                                                      " 25.0%  25.0%    inner\n");
    assert_has(fixture_report("a --callers" BODY), " 40.0%  40.0%  fib ↻\n 40.0%         main\n");
}

START_TEST(scopes_are_subtrees_and_not_frames) {
    fixture_stack("#a #a main *f helper", 400, ROOT);
    fixture_stack("#a main read", 300, ROOT);
    fixture_stack("#a *f", 200, PROFILE_END_DEPTH_LIMIT);
    fixture_stack("#a", 100, ROOT);
    ck_assert_str_eq(fixture_report("a --tree --native none" BODY),
                     "100.0%         app (pid 7)\n"
                     "100.0%         [scope: a]\n"
                     " 40.0%         ├ [scope: a]\n"
                     " 40.0%  40.0%  │ f\n"
                     " 30.0%         ├ main\n"
                     " 30.0%  30.0%  │ read\n"
                     " 20.0%         ├ [truncated: depth limit]\n"
                     " 20.0%  20.0%  │ f\n"
                     " 10.0%  10.0%  └ [no frames]\n");

    json_t *report = fixture_json("a");
    fixture_assert_row(report, "[scope: a]", 1000, 0);
    ck_assert_str_eq(fixture_text(fixture_row(report, "[scope: a]"), "scope"), "a");
    ck_assert_uint_eq(fixture_number(report, "frames"), 6);
    ck_assert(!strstr(fixture_report("a --by tier"), "jit"));
    ck_assert_uint_eq(
        fixture_number(json_object_get(fixture_json("a --counters"), "one_frame"), "depth_limit"),
        1);
}

/* A frame is a letter: upper case is managed. */
static void model_stack(const char *stack, const char *native, GString *line) {
    bool cuts = strpbrk(stack, "ABC") && !g_str_equal(native, "all");

    for (const char *frame = stack; *frame; frame++)
        if (!cuts || g_ascii_isupper(*frame) ||
            (g_str_equal(native, "one") && frame > stack && g_ascii_isupper(frame[-1])))
            g_string_append_printf(line, ";%c", *frame);
}

static void check_folded(GPtrArray *stacks, const char *native) {
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *arguments =
        g_strconcat("a --format folded --focus '[Bx]' --native ", native, NULL);
    g_auto(GStrv) lines = g_strsplit(fixture_report(arguments), "\n", -1);

    for (guint i = 0; i < stacks->len; i++) {
        g_autoptr(GString) line = g_string_new("app");

        model_stack(stacks->pdata[i], native, line);
        if (strpbrk(stacks->pdata[i], "Bx"))
            g_hash_table_insert(
                counts, g_strdup(line->str),
                GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, line->str)) + 1000));
    }
    ck_assert_uint_eq(g_strv_length(lines) - 1, g_hash_table_size(counts));
    for (char **line = lines; **line; line++) {
        char *space = strchr(*line, ' ');

        *space = '\0';
        ck_assert_uint_eq(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, *line)),
                          g_ascii_strtoull(space + 1, NULL, 10));
    }
}

START_TEST(any_shape_agrees_with_a_plain_model) {
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(GPtrArray) stacks = g_ptr_array_new_with_free_func(g_free);

    for (int i = 0; i < SAMPLES; i++) {
        g_autoptr(GString) words = g_string_new(NULL);
        char *stack = g_new0(char, DEPTH_MAX);

        for (int depth = g_rand_int_range(random, 1, DEPTH_MAX) - 1; depth >= 0; depth--)
            stack[depth] = "ABCxyzz"[g_rand_int_range(random, 0, 7)];
        for (const char *frame = stack; *frame; frame++)
            g_string_append_printf(words, g_ascii_isupper(*frame) ? " *%c" : " %c", *frame);
        fixture_stack(words->str + 1, 1, ROOT);
        g_ptr_array_add(stacks, stack);
    }
    check_folded(stacks, "none");
    check_folded(stacks, "one");
    check_folded(stacks, "all");
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, fixture_setup, fixture_teardown);
    tcase_add_test(tests, native_none_one_and_all);
    tcase_add_test(tests, trees_mark_what_was_mostly_inlined);
    tcase_add_test(tests, text_opens_with_a_runtimes_own_functions);
    tcase_add_test(tests, focus_keeps_what_passes_through);
    tcase_add_test(tests, collapse_folds_all_that_a_function_calls);
    tcase_add_test(tests, a_runtimes_parser_is_one_node_in_text);
    tcase_add_test(tests, runs_of_recursion_fold);
    tcase_add_test(tests, scopes_are_subtrees_and_not_frames);
    tcase_add_loop_test(tests, any_shape_agrees_with_a_plain_model, 0, SEEDS);
}
