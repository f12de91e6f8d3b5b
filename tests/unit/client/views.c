/* jitprof-report on small profiles whose answers are known. */
#include <string.h>

#include "client/render/fit.h"
#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

#define ROOT PROFILE_END_ROOT

static void assert_fits(const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    ck_assert(g_utf8_validate(text, -1, NULL));
    for (char **line = lines; *line; line++)
        ck_assert_uint_le(fit_width(*line), 100);
}

static void add_small_program(void) {
    fixture_stack("main run ~parse", 100, ROOT);
    fixture_stack("main run *parse *parse", 400, ROOT);
    fixture_stack("main run *check write !sys_write", 297, ROOT);
    fixture_stack("main run *check rare", 3, ROOT);
    fixture_stack("*parse", 200, PROFILE_END_DEPTH_LIMIT);
}

START_TEST(an_owner_is_one_row_across_tiers_processes_and_files) {
    fixture_stack("main ~f", 10, ROOT);
    fixture_process((struct profile_process){.pid = 8, .comm = "other"});
    fixture_stack("main ^f g *f", 20, ROOT);
    fixture_file("b");
    fixture_stack("start *f g", 40, ROOT);

    json_t *report = fixture_json("a b");
    json_t *tiers = json_object_get(fixture_row(report, "f"), "tiers");
    fixture_assert_row(report, "f", 70, 30);
    fixture_assert_row(report, "g", 60, 40);
    fixture_assert_row(report, "main", 30, 0);
    ck_assert_uint_eq(json_object_size(tiers), 2);
    ck_assert_uint_eq(fixture_number(tiers, "interpreted"), 10 * NS_PER_MS);
    ck_assert_uint_eq(fixture_number(tiers, "optimized"), 20 * NS_PER_MS);
    assert_has(fixture_report("a b"), "opt 67% int 33%\n");
}

START_TEST(a_tier_that_rounds_to_nothing_is_left_out) {
    fixture_stack("*f", 999, ROOT);
    fixture_stack("^f", 1, ROOT);
    fixture_stack("*g", 600, ROOT);
    fixture_stack("^g", 399, ROOT);
    fixture_stack("~g", 1, ROOT);
    assert_has(fixture_report("a"), "[jit]  optimized\n");
    assert_has(fixture_report("a"), "[jit]  opt 60% base 40%\n");
}

/* Drops the modules from the right edge, to keep the expected lines short. */
#define WITHOUT_MODULES " | sed -E 's/  +(app|.jit.|.kernel.)$//'"

START_TEST(the_tree_indents_only_at_forks) {
    add_small_program();
    ck_assert_str_eq(
        fixture_report("a --tree --no-collapse" WITHOUT_MODULES),
        "Profile of a\n"
        "5 samples, 1.0 s of CPU time; 80.0% of stacks complete, 100.0% of frames named\n"
        "70% application, <1% other runtime work, 30% kernel\n"
        "\n"
        " Total   Self  Tier         Process, then its calls\n"
        "100.0%                      app (pid 7)\n"
        " 80.0%         native       ├ main\n"
        " 80.0%         native       │ run\n"
        " 50.0%  10.0%  optimized+   │ ├ parse\n"
        " 40.0%  40.0%  optimized    │ │ parse\n"
        " 30.0%         optimized    │ └ check\n"
        " 29.7%         native       │   write\n"
        " 29.7%  29.7%  kernel       │   sys_write\n"
        " 20.0%                      └ [truncated: depth limit]\n"
        " 20.0%  20.0%  optimized      parse\n"
        "\n"
        "Hidden: branches under --threshold 0.5, where 0.3% of the time ends up.\n");
}

START_TEST(callers_lead_from_self_time_to_the_process) {
    add_small_program();
    assert_has(fixture_report("a --callers --no-collapse --threshold 15 --depth 3" WITHOUT_MODULES),
               " 70.0%  70.0%  optimized+   parse\n"
               " 40.0%         optimized    ├ parse\n"
               " 40.0%         native       │ run\n"
               " 20.0%                      └ [truncated: depth limit]\n"
               " 20.0%                        app (pid 7)\n"
               "\n"
               " 29.7%  29.7%  kernel       sys_write\n"
               " 29.7%         native       write\n"
               " 29.7%         optimized    check\n"
               "\n"
               "Hidden: ");
}

START_TEST(by_default_a_small_function_keeps_its_main_callers) {
    fixture_stack("busy", 994, ROOT);
    fixture_stack("left lookup", 3, ROOT);
    fixture_stack("right lookup", 3, ROOT);
    assert_has(fixture_report("a --callers"), " right ");
    ck_assert(!strstr(fixture_report("a --callers --threshold 0.5"), " right "));
}

START_TEST(folded_has_one_line_for_each_distinct_stack) {
    add_small_program();
    fixture_process((struct profile_process){.pid = 8, .comm = "app"});
    fixture_stack("main run ^parse", 1, ROOT);
    ck_assert_str_eq(fixture_report("a --format folded"),
                     "app;main;run;parse 101000\n"
                     "app;main;run;parse;parse 400000\n"
                     "app;main;run;check;write;sys_write 297000\n"
                     "app;main;run;check;rare 3000\n"
                     "app;[truncated: depth limit];parse 200000\n");
    ck_assert_str_eq(fixture_report("a --format folded --depth 1"),
                     "app;main 801000\napp;[truncated: depth limit] 200000\n");
}

START_TEST(anonymous_functions_on_one_line_stay_apart) {
    for (uint32_t column = 10; column <= 20; column += 10) {
        uint32_t frame = fixture_frame(
            (struct profile_owner){.script = "/srv/m.js", .line = 3, .column = column},
            (struct profile_frame){0});

        fixture_sample(&frame, 1, column * NS_PER_US, ROOT);
    }
    ck_assert_str_eq(fixture_report("a --format folded"), "app;(anonymous) (/srv/m.js:3:20) 20\n"
                                                          "app;(anonymous) (/srv/m.js:3:10) 10\n");
    ck_assert_uint_eq(json_array_size(json_object_get(fixture_json("a"), "rows")), 2);
    assert_has(fixture_report("a"), " m.js:3:10 ");
}

START_TEST(every_grouping_has_its_own_rows) {
    fixture_process((struct profile_process){.pid = 7, .comm = "app", .cgroup = "/one"});
    fixture_stack("main *f write !sys_write", 10, ROOT);
    fixture_process((struct profile_process){.pid = 8, .comm = "db", .cgroup = "/one"});
    fixture_stack("main *f", 20, ROOT);
    fixture_stack("", 40, PROFILE_END_UNREADABLE_STACK);

    fixture_assert_row(fixture_json("a --by module"), "/bin/app", 30, 0);
    fixture_assert_row(fixture_json("a --by tier"), "optimized", 30, 20);
    fixture_assert_row(fixture_json("a --by process"), "db", 60, 60);
    fixture_assert_row(fixture_json("a --by thread"), "app", 10, 10);
    fixture_assert_row(fixture_json("a --by cgroup"), "/one", 70, 70);
    fixture_assert_row(fixture_json("a"), "[no frames]", 40, 40);
    fixture_assert_row(fixture_json("a --pid 7"), "main", 10, 0);
}

START_TEST(lines_are_those_being_executed) {
    for (uint32_t line = 5; line <= 6; line++) {
        uint32_t frame =
            fixture_frame((struct profile_owner){.name = "f", .script = "m.js", .line = 3},
                          (struct profile_frame){.line = line});

        fixture_sample(&frame, 1, line * NS_PER_MS, ROOT);
    }
    json_t *rows = json_object_get(fixture_json("a --by line"), "rows");
    ck_assert_uint_eq(json_array_size(rows), 2);
    ck_assert_uint_eq(fixture_number(json_array_get(rows, 0), "source_line"), 6);
    assert_has(fixture_report("a --by line"), " m.js:5 ");
    fixture_assert_row(fixture_json("a"), "f", 11, 11);
}

static void add_unnamed(const char *name, const char *module, enum profile_unnamed why) {
    for (uint64_t address = 1; address <= 2; address++) {
        uint32_t frame = fixture_frame((struct profile_owner){.name = name, .module = module},
                                       (struct profile_frame){.address = address, .unnamed = why});

        fixture_sample(&frame, 1, NS_PER_MS, ROOT);
    }
}

START_TEST(unnamed_frames_group_by_module_and_reason) {
    add_unnamed("", "/lib/libz.so", PROFILE_UNNAMED_NO_SYMBOL);
    add_unnamed("", "[vdso]", PROFILE_UNNAMED_NO_SYMBOL);
    add_unnamed("", "[jit]", PROFILE_UNNAMED_NOT_ANNOUNCED);
    add_unnamed("[ambiguous: A or B]", "[jit]", PROFILE_UNNAMED_AMBIGUOUS);

    json_t *report = fixture_json("a");
    fixture_assert_row(report, "[unknown in libz.so]", 2, 2);
    fixture_assert_row(report, "[unknown in vdso]", 2, 2);
    fixture_assert_row(report, "[generated code]", 2, 2);
    fixture_assert_row(report, "[ambiguous: A or B]", 2, 2);
    ck_assert_uint_eq(fixture_number(report, "named_frames"), 0);
    ck_assert_str_eq(fixture_shell("\"$R\" a")->err, "");
}

START_TEST(warnings_say_how_to_get_names) {
    fixture_process((struct profile_process){.pid = 8, .comm = "node", .hint = "Use --perf-prof."});
    add_unnamed("", "[jit]", PROFILE_UNNAMED_NO_CODE_MAP);
    assert_has(fixture_shell("\"$R\" a")->err, "Use --perf-prof.");
    ck_assert(!strstr(fixture_shell("\"$R\" a")->err, "libjitprof"));

    fixture_process((struct profile_process){.pid = 9, .comm = "toy"});
    add_unnamed("", "[jit]", PROFILE_UNNAMED_NO_CODE_MAP);
    assert_has(fixture_shell("\"$R\" a")->err, "toy (pid 9) runs generated code");
    ck_assert(!strstr(fixture_shell("\"$R\" a --pid 8")->err, "toy"));
}

START_TEST(counters_add_up) {
    add_small_program();
    add_unnamed("", "/lib/libz.so", PROFILE_UNNAMED_NO_SYMBOL);

    json_t *report = fixture_json("a --counters");
    ck_assert_uint_eq(fixture_number(report, "frames"), 19);
    ck_assert_uint_eq(fixture_number(report, "named_frames"), 17);
    ck_assert_uint_eq(fixture_number(json_object_get(report, "ends"), "root"), 6);
    ck_assert_uint_eq(fixture_number(json_object_get(report, "one_frame"), "depth_limit"), 1);
    ck_assert_uint_eq(fixture_number(json_object_get(report, "walkers"), "frame_pointer"), 6);
    ck_assert_uint_eq(fixture_number(json_object_get(report, "unnamed"), "no_symbol"), 2);
    ck_assert(json_is_null(json_object_get(report, "status")));
    assert_has(fixture_report("a --counters"), "  depth limit                  1 (14.3%)\n");
}

START_TEST(short_lived_processes_merge) {
    fixture_process((struct profile_process){.pid = 9, .comm = "cc"});
    fixture_stack("main link", 700, ROOT);
    for (uint32_t pid = 100; pid < 400; pid++) {
        fixture_process((struct profile_process){.pid = pid, .comm = "cc"});
        fixture_stack("main lex", 1, ROOT);
    }

    const char *text = fixture_report("a --tree");
    assert_has(text, " 70.0%                      cc (pid 9)\n");
    assert_has(text, " 30.0%                      cc (300 processes)\n");
    assert_has(text, " 30.0%  30.0%  native       lex ");
    ck_assert_uint_eq(json_array_size(json_object_get(fixture_json("a --tree"), "nodes")), 301 * 3);
}

START_TEST(names_stay_visible_below_any_number_of_forks) {
    g_autoptr(GString) stack = g_string_new("main");

    for (int depth = 0; depth < 600; depth++) {
        g_autofree char *side = g_strconcat(stack->str, " side", NULL);

        fixture_stack(side, 1, ROOT);
        g_string_append(stack, " *descend");
    }
    g_string_append(stack, " *checkExpressionWorker");
    fixture_stack(stack->str, 1, ROOT);

    const char *text = fixture_report("a --tree --no-collapse --threshold 0");
    assert_has(text, " checkExpressionWorker ");
    assert_fits(text);
    ck_assert_uint_eq(json_array_size(json_object_get(fixture_json("a --tree"), "nodes")), 1203);
}

START_TEST(hostile_names_stay_text) {
    static const char *const views[] = {
        "a", "a --tree", "a --callers", "a --by module", "a --by thread", "a --tiers"};
    g_autofree char *filler = g_strnfill(4096, 'x');
    g_autofree char *name = g_strconcat("a;b\n\033[2J\xff\"</script>漢字", filler, "漢字", NULL);
    uint32_t frame = fixture_frame((struct profile_owner){name, name, 1, 1, name},
                                   (struct profile_frame){.tier = PROFILE_TIER_BASELINE});

    fixture_process((struct profile_process){.pid = 8, .comm = "p;\n\033\xff"});
    fixture_sample(&frame, 1, NS_PER_MS, ROOT);
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
        assert_fits(fixture_report(views[i]));
        ck_assert(!strchr(fixture_report(views[i]), '\033'));
        ck_assert_uint_eq(fixture_number(fixture_json(views[i]), "samples"), 1);
    }

    const char *folded = fixture_report("a --format folded");
    ck_assert(g_str_has_prefix(folded, "p\\x3b\\x0a\\x1b\uFFFD;a\\x3bb\\x0a\\x1b[2J\uFFFD\"</s"));
    ck_assert_ptr_eq(strchr(folded, ';'), strrchr(folded, ';'));
    ck_assert_str_eq(strchr(folded, '\n'), "\n");
    assert_has(folded, filler);
}

START_TEST(json_keeps_the_full_name) {
    fixture_stack("_ZN2v84Heap7CollectEib", 1, ROOT);
    ck_assert_str_eq(fixture_text(fixture_row(fixture_json("a"), "v8::Heap::Collect"), "full_name"),
                     "v8::Heap::Collect(int, bool)");
}

START_TEST(no_samples_is_not_a_failure) {
    const struct ran *ran = fixture_shell("\"$R\" a --tree");

    ck_assert_int_eq(ran->status, 0);
    assert_has(ran->err, "no samples in a");
    assert_has(fixture_shell("\"$R\" a --since tomorrow")->err, "still to come");
    ck_assert_uint_eq(json_array_size(json_object_get(fixture_json("a"), "rows")), 0);
    ck_assert_uint_eq(fixture_number(fixture_json("a --callers"), "cpu_ns"), 0);
    ck_assert_str_eq(fixture_report("a --format folded"), "");
}

START_TEST(each_kind_of_sample_has_its_own_report) {
    fixture_stack("main work", 3, ROOT);
    assert_has(fixture_shell("\"$R\" a --off-cpu")->err, "jitprof-attach --off-cpu PID");

    fixture_kind(PROFILE_KIND_OFF_CPU);
    fixture_stack("main wait", 40, ROOT);
    ck_assert_str_eq(fixture_report("a --format folded"), "app;main;work 3000\n");
    ck_assert_str_eq(fixture_report("a --off-cpu --format folded"), "app;main;wait 40000\n");
    assert_has(fixture_report("a --off-cpu --tree"), "40 ms of blocked time");

    const json_t *report = fixture_json("a --off-cpu");
    ck_assert_uint_eq(fixture_number(report, "blocked_ns"), 40 * NS_PER_MS);
    ck_assert_ptr_null(json_object_get(report, "cpu_ns"));
    fixture_assert_row(report, "main", 40, 0);
}

START_TEST(wrong_usage_exits_with_2) {
    static const char *const wrong[] = {
        "--tree --callers",
        "--by line --tree",
        "--by colour",
        "--format svg",
        "--format html --tiers",
        "--threshold 101",
        "--threshold nan",
        "--threshold ''",
        "--depth 0",
        "-o ''",
        "-o ./a",
        "--callers --format folded",
        "--tiers --format folded",
        "--tiers --tree",
        "--tiers --off-cpu",
        "--native some",
        "--focus '('",
        "--focus ''",
        "--focus '\xff'",
        "--collapse '*'",
        "--collapse f --by module",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        g_autofree char *script = g_strconcat("\"$R\" a ", wrong[i], NULL);
        const struct ran *ran = fixture_shell(script);

        ck_assert_msg(ran->status == 2 && !*ran->out && *ran->err, "%s", wrong[i]);
    }
}

START_TEST(an_output_file_is_private_and_whole) {
    add_small_program();
    ck_assert_str_eq(fixture_shell("echo old > r; ln -s r link; \"$R\" a -o link;"
                                   "stat -c %a r; head -n 1 r; readlink link")
                         ->out,
                     "600\nProfile of a\nr\n");

    const struct ran *ran = fixture_shell("echo old > r; ulimit -f 0; \"$R\" a -o r");
    ck_assert_int_eq(ran->status, 1);
    assert_has(ran->err, "cannot write r: File too large");
    ck_assert_str_eq(fixture_shell("cat r; ls")->out, "old\na\nlink\nr\n");
}

START_TEST(the_extension_picks_the_format) {
    static const char *const cases[][2] = {
        {"r.json", "\"schema\""},           {"R.JSON", "\"schema\""},  {"r.folded", "app;"},
        {"r.trace.json", "traceEvents"},    {"r.txt", "Profile of a"}, {"r.other", "Profile of a"},
        {"r.json --format folded", "app;"},
    };

    add_small_program();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *script =
            g_strdup_printf("a -o %s && cat [rR].* && rm [rR].*", cases[i][0]);

        assert_has(fixture_report(script), cases[i][1]);
    }
}

START_TEST(a_failed_write_is_an_error) {
    add_small_program();
    ck_assert_int_eq(fixture_shell("\"$R\" a >&-")->status, 1);
    ck_assert_int_eq(fixture_shell("\"$R\" a > /dev/full")->status, 1);
    ck_assert_int_eq(fixture_shell("\"$R\" a -o missing/r")->status, 1);
}

START_TEST(only_a_terminal_gets_colour_and_a_pager) {
    add_small_program();
    g_setenv("TERM", "xterm", true);
    g_setenv("PAGER", "sed s/Profile/Paged/", true);
    g_unsetenv("NO_COLOR");

    ck_assert(g_str_has_prefix(fixture_report("a"), "Profile of a\n"));
    assert_has(fixture_shell("script -qec '\"$R\" a' /dev/null")->out, "\033[1mPaged of a");
    ck_assert(g_str_has_prefix(fixture_shell("NO_COLOR=1 script -qec '\"$R\" a' /dev/null")->out,
                               "Paged of a"));
    ck_assert_int_eq(fixture_shell("PAGER=./none script -qec '\"$R\" a' /dev/null")->status, 1);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, fixture_setup, fixture_teardown);
    tcase_add_test(tests, an_owner_is_one_row_across_tiers_processes_and_files);
    tcase_add_test(tests, a_tier_that_rounds_to_nothing_is_left_out);
    tcase_add_test(tests, the_tree_indents_only_at_forks);
    tcase_add_test(tests, callers_lead_from_self_time_to_the_process);
    tcase_add_test(tests, by_default_a_small_function_keeps_its_main_callers);
    tcase_add_test(tests, folded_has_one_line_for_each_distinct_stack);
    tcase_add_test(tests, anonymous_functions_on_one_line_stay_apart);
    tcase_add_test(tests, every_grouping_has_its_own_rows);
    tcase_add_test(tests, lines_are_those_being_executed);
    tcase_add_test(tests, unnamed_frames_group_by_module_and_reason);
    tcase_add_test(tests, warnings_say_how_to_get_names);
    tcase_add_test(tests, counters_add_up);
    tcase_add_test(tests, short_lived_processes_merge);
    tcase_add_test(tests, names_stay_visible_below_any_number_of_forks);
    tcase_add_test(tests, hostile_names_stay_text);
    tcase_add_test(tests, json_keeps_the_full_name);
    tcase_add_test(tests, no_samples_is_not_a_failure);
    tcase_add_test(tests, each_kind_of_sample_has_its_own_report);
    tcase_add_test(tests, wrong_usage_exits_with_2);
    tcase_add_test(tests, an_output_file_is_private_and_whole);
    tcase_add_test(tests, the_extension_picks_the_format);
    tcase_add_test(tests, a_failed_write_is_an_error);
    tcase_add_test(tests, only_a_terminal_gets_colour_and_a_pager);
}
