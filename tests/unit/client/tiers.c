/* --tiers, on small profiles whose answers are known. */
#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

#define ROOT PROFILE_END_ROOT
#define DEOPTIMIZED PROFILE_REMARK_DEOPTIMIZED

static uint32_t compiled(const char *name, uint64_t version, struct profile_frame frame) {
    frame.tier = PROFILE_TIER_OPTIMIZED;
    frame.version = version;
    return fixture_frame((struct profile_owner){.name = name, .module = "[jit]"}, frame);
}

static void run_version(const char *name, uint64_t version) {
    uint32_t frame = compiled(name, version, (struct profile_frame){.variant = "TurboFan"});

    fixture_sample(&frame, 1, NS_PER_MS, ROOT);
}

static void assert_finding(const json_t *report, size_t place, const char *name,
                           const char *finding) {
    json_t *row = json_array_get(json_object_get(report, "rows"), place);

    ck_assert_str_eq(fixture_text(row, "name"), name);
    ck_assert_str_eq(fixture_text(row, "finding"), finding);
}

START_TEST(the_worst_comes_first_with_its_reasons) {
    fixture_stack("main *hot", 600, ROOT);
    fixture_stack("main ~stuck", 300, ROOT);
    fixture_stack("main ~flip", 20, ROOT);
    fixture_stack("main ~flip deoptimize", 68, ROOT);
    for (uint64_t version = 1; version <= 12; version++)
        run_version("flip", version);
    fixture_remark("flip", DEOPTIMIZED, "wrong map", 5);
    fixture_remark("flip", DEOPTIMIZED, "overflow", 2);
    fixture_remark("flip", DEOPTIMIZED, "wrong map", 30);
    fixture_remark("stuck", PROFILE_REMARK_NOT_OPTIMIZABLE, "too\033big", 1);
    fixture_remark("hot", PROFILE_REMARK_COMPILED, "", 3);
    fixture_remark("hot", PROFILE_REMARK_COUNT, "from a later release", 99);

    assert_has(fixture_report("a --tiers | sed -E 's/ +.jit.//'"),
               "2 functions may be slow for how they are compiled.\n\n"
               "  Time   Int Base  Opt Compiled  Function");
    assert_has(fixture_report("a --tiers | sed -E 's/ +.jit.//'"),
               " 10.0%   88%       12%      12×  flip  TurboFan\n"
               "        ! deoptimization loop: its optimized code keeps being thrown away\n"
               "        deoptimized 30×: wrong map\n"
               "        deoptimized 2×: overflow\n"
               " 30.0%  100%                     stuck  interpreted\n"
               "        ! hot, but stays in a low tier\n"
               "        cannot be optimized: too\\x1bbig\n"
               "\n"
               " 60.0%            100%       3×  hot  optimized\n");

    json_t *report = fixture_json("a --tiers");
    assert_finding(report, 0, "flip", "deoptimization_loop");
    assert_finding(report, 1, "stuck", "low_tier");
    assert_finding(report, 2, "hot", "none");
    ck_assert_uint_eq(fixture_number(report, "findings"), 2);
    ck_assert_uint_eq(fixture_number(fixture_row(report, "flip"), "deoptimizations"), 32);
    assert_finding(fixture_json("a --tiers --threshold 50"), 0, "flip", "deoptimization_loop");
    assert_finding(fixture_json("a --tiers --focus stuck"), 0, "stuck", "low_tier");
}

START_TEST(a_version_counts_once_and_for_its_host) {
    for (int file = 0; file < 2; file++) {
        for (uint64_t version = 1; version <= 10; version++) {
            uint32_t frames[] = {
                compiled("host", version, (struct profile_frame){0}),
                compiled("inlined", version,
                         (struct profile_frame){.walker = PROFILE_WALKER_INLINED, .osr = true}),
            };
            fixture_sample(frames, 2, NS_PER_MS, ROOT);
        }
        fixture_remark("host", PROFILE_REMARK_COMPILED, "", 4);
        if (file == 0)
            fixture_file("b");
    }

    json_t *report = fixture_json("a b --tiers");
    assert_finding(report, 0, "host", "recompiled");
    ck_assert_uint_eq(fixture_number(fixture_row(report, "host"), "compilations"), 10);
    ck_assert_uint_eq(fixture_number(fixture_row(report, "inlined"), "compilations"), 0);
    ck_assert_uint_eq(fixture_number(fixture_row(report, "inlined"), "osr_ns"), 20 * NS_PER_MS);
    assert_has(fixture_report("a --tiers"), "optimized OSR\n");
}

START_TEST(a_healthy_program_has_nothing_wrong) {
    fixture_stack("main ~warms", 300, ROOT);
    fixture_stack("main *warms", 200, ROOT);
    fixture_stack("main ~waits write !sys_write", 500, ROOT);
    for (uint32_t pid = 100; pid < 120; pid++) {
        fixture_process((struct profile_process){.pid = pid, .comm = "node", .runtime = "V8 13"});
        run_version("in_each_process", pid);
        fixture_remark("in_each_process", DEOPTIMIZED, "wrong map", 1);
    }
    for (uint32_t tid = 200; tid < 220; tid++) {
        fixture_thread(tid, "worker");
        run_version("in_each_worker", tid);
    }
    fixture_process((struct profile_process){.pid = 9, .comm = "py", .runtime = "CPython 3.13"});
    fixture_stack("main ~has_no_other_tier", 500, ROOT);

    assert_has(fixture_report("a --tiers"), "Nothing wrong");
    ck_assert_uint_eq(fixture_number(fixture_json("a --tiers"), "findings"), 0);
}

START_TEST(a_loop_stands_out_from_a_large_program_that_settles) {
    fixture_stack("main *hot", 1, ROOT);
    for (char name[] = "a"; *name < 'g'; name[0]++)
        fixture_remark(name, PROFILE_REMARK_COMPILED, "", 14);
    assert_has(fixture_report("a --tiers"), "Nothing wrong");

    fixture_remark("loop", PROFILE_REMARK_COMPILED, "", 40);
    assert_has(fixture_report("a --tiers"), "1 function may");
    assert_finding(fixture_json("a --tiers"), 0, "loop", "recompiled");
}

START_TEST(a_native_program_has_no_tiers) {
    fixture_stack("#scope main", 1, ROOT);
    assert_has(fixture_report("a --tiers"), "No named function");
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, fixture_setup, fixture_teardown);
    tcase_add_test(tests, the_worst_comes_first_with_its_reasons);
    tcase_add_test(tests, a_version_counts_once_and_for_its_host);
    tcase_add_test(tests, a_healthy_program_has_nothing_wrong);
    tcase_add_test(tests, a_loop_stands_out_from_a_large_program_that_settles);
    tcase_add_test(tests, a_native_program_has_no_tiers);
}
