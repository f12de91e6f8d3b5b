/* Several saved profiles in one report. */
#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

#define WALL (1000 * NS_PER_MINUTE)

/* One sample of 1 ms in each of these seconds. */
static void seconds(const char *stack, unsigned first, unsigned end) {
    fixture_wall_offset(WALL);
    for (unsigned second = first; second < end; second++) {
        fixture_time(second * NS_PER_S + 1);
        fixture_stack(stack, 1, PROFILE_END_ROOT);
    }
}

static uint64_t total_ms(const char *arguments) {
    return fixture_number(fixture_json(arguments), "cpu_ns") / NS_PER_MS;
}

/* All but their names is the same, as for machines that are resumed from one snapshot. */
static void two_hosts(void) {
    fixture_process((struct profile_process){.pid = 1, .comm = "app", .host = "web-1"});
    seconds("main f", 0, 30);
    fixture_file("b");
    fixture_process((struct profile_process){.pid = 1, .comm = "app", .host = "web-2\033"});
    seconds("main f", 0, 10);
}

START_TEST(hosts_add_up_and_their_processes_stay_apart) {
    static const char *const views[] = {"a b --by process", "a b --tree",
                                        "a b --tree --threshold 20"};

    two_hosts();
    fixture_assert_row(fixture_json("a b"), "f", 40, 40);
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
        const char *text = fixture_report(views[i]);

        assert_has(text, "Profile of a, b, from hosts web-1, web-2\\x1b\n");
        assert_has(text, "app (pid 1 on web-1)");
        assert_has(text, "app (pid 1 on web-2\\x1b)");
    }
    assert_has(fixture_report("a b --by thread"), "app (pid 1, tid 1 on web-1)");
    assert_has(fixture_report("a --by process"), "app (pid 1) ");
    ck_assert_str_eq(fixture_text(fixture_row(fixture_json("a --by process"), "app"), "host"),
                     "web-1");
}

START_TEST(boots_stay_apart_and_have_their_own_clocks) {
    seconds("f", 0, 10);
    fixture_file("b");
    fixture_process((struct profile_process){.boot_id = {1}, .pid = 7, .comm = "app"});
    fixture_wall_offset(WALL + 100 * NS_PER_S);
    fixture_time(1);
    fixture_stack("f", 1, PROFILE_END_ROOT);
    ck_assert_uint_eq(json_array_size(json_object_get(fixture_json("a b --by process"), "rows")),
                      2);
    ck_assert_uint_eq(total_ms("a b"), 11);
    ck_assert_uint_eq(total_ms("a b --since @60005"), 6);
}

START_TEST(what_profiles_share_counts_once) {
    seconds("f", 0, 20);
    seconds("g", 5, 6);
    fixture_file("b");
    seconds("f", 10, 50);
    fixture_thread(8, "worker");
    seconds("f", 10, 15);
    ck_assert_uint_eq(total_ms("a"), 21);
    ck_assert_uint_eq(total_ms("a a ./a"), 21);
    ck_assert_uint_eq(total_ms("a b"), 56);
    ck_assert_uint_eq(total_ms("b a"), 56);
    assert_has(fixture_shell("\"$R\" a b")->err, "10 repeated samples");
    fixture_shell("cat a b a > c");
    ck_assert_uint_eq(total_ms("c"), 56);
    ck_assert_int_eq(fixture_shell("\"${R%report}ctl\" dump a b -o d")->status, 0);
    ck_assert_uint_eq(total_ms("d"), 56);
}

START_TEST(joined_profiles_are_all_in_the_header) {
    two_hosts();
    fixture_shell("for f in a b; do \"${R%report}ctl\" dump $f -o $f.dump; done; cat *.dump > c");
    assert_has(fixture_report("a.dump"), "Profile of a.dump (a)\n");
    assert_has(fixture_report("c"), "Profile of c (a; b), from hosts web-1, web-2");
}

/* A later dump has the same minutes after the store has shrunk them. */
START_TEST(totals_are_set_off_against_samples) {
    seconds("f", 0, 90);
    fixture_file("b");
    fixture_wall_offset(0);
    for (unsigned minute = 0; minute < 3; minute++) {
        fixture_time(WALL + minute * NS_PER_MINUTE);
        fixture_stack("f", 30, PROFILE_END_ROOT);
        fixture_stack("f", 30, PROFILE_END_ROOT);
    }
    ck_assert_uint_eq(total_ms("b b"), 180);
    ck_assert_uint_eq(total_ms("a b"), 180);
    ck_assert_uint_eq(total_ms("b a"), 180);
    ck_assert_uint_eq(total_ms("a b a b"), 180);
}

static void collect(void) {
    g_autoptr(GVariant) value = g_variant_ref_sink(g_variant_new(
        "(^ay^aytbtta(aytt))", "minor", "", NS_PER_MS, FALSE, (guint64)2, (guint64)1, NULL));

    fixture_wall_offset(WALL);
    fixture_time(NS_PER_S);
    fixture_record(PROFILE_RECORD_COLLECTION, value);
}

START_TEST(a_collection_counts_once_for_each_host) {
    collect();
    fixture_file("b");
    fixture_process((struct profile_process){.pid = 7, .comm = "app", .host = "other"});
    collect();

    json_t *report = fixture_json("a b a --gc");
    ck_assert_uint_eq(json_array_size(json_object_get(report, "collections")), 2);
    ck_assert_uint_eq(json_array_size(json_object_get(report, "processes")), 2);
    assert_has(fixture_report("a b --gc"), "app (pid 7 on other)");
    assert_has(fixture_report("a b --format trace"), "\"pid\":4194311,");
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, fixture_setup, fixture_teardown);
    tcase_add_test(tests, hosts_add_up_and_their_processes_stay_apart);
    tcase_add_test(tests, boots_stay_apart_and_have_their_own_clocks);
    tcase_add_test(tests, what_profiles_share_counts_once);
    tcase_add_test(tests, joined_profiles_are_all_in_the_header);
    tcase_add_test(tests, totals_are_set_off_against_samples);
    tcase_add_test(tests, a_collection_counts_once_for_each_host);
}
