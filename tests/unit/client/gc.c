/* jitprof-report --gc and --format trace, on profiles whose every time is known. */
#include "lib/profile/record.h"
#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

#define ROOT PROFILE_END_ROOT
#define EPOCH NS_PER_S

static void at(uint64_t ms) {
    fixture_time(EPOCH + ms * NS_PER_MS);
}

static void add_record(enum profile_record_kind kind, const char *text) {
    g_autoptr(GVariant) value =
        g_variant_parse(G_VARIANT_TYPE(profile_record_types[kind]), text, NULL, NULL, NULL);

    fixture_record(kind, value);
}

static void collect(const char *kind, uint64_t start_ms, uint64_t ms, const char *rest) {
    g_autofree char *text = g_strdup_printf("(b'%s', b'', %" G_GUINT64_FORMAT ", %s)", kind,
                                            ms * NS_PER_MS, rest ?: "false, 2048, 1024, []");

    at(start_ms);
    add_record(PROFILE_RECORD_COLLECTION, text);
}

static const json_t *nth(const json_t *report, const char *key, size_t i) {
    return json_array_get(json_object_get(report, key), i);
}

START_TEST(percentiles_are_of_pauses_alone) {
    for (uint64_t ms = 100; ms > 0; ms--)
        collect(ms > 98 ? "full" : "young", ms * 100, ms, NULL);
    collect("mark", 100, 5000, "true, 0, 0, []");

    const json_t *report = fixture_json("a --gc");
    const json_t *pauses = json_object_get(report, "pauses");
    ck_assert_uint_eq(fixture_number(pauses, "count"), 100);
    ck_assert_uint_eq(fixture_number(pauses, "p50_ns"), 50 * NS_PER_MS);
    ck_assert_uint_eq(fixture_number(pauses, "p99_ns"), 99 * NS_PER_MS);
    ck_assert_uint_eq(fixture_number(nth(report, "kinds", 1), "total_ns"), 199 * NS_PER_MS);
    ck_assert_uint_eq(fixture_number(nth(report, "histogram", 7), "count"), 20); /* 10 to 29 */
    ck_assert_uint_eq(fixture_number(nth(report, "collections", 0), "duration_ns"), NS_PER_MS);
    ck_assert_str_eq(fixture_text(nth(report, "concurrent", 0), "kind"), "mark");
    assert_has(fixture_report("a --gc"), "100 pauses, 5.05 s in all: 50.5% of 10");
}

START_TEST(pauses_of_two_threads_at_once_count_once) {
    collect("young", 0, 30, NULL);
    fixture_thread(8, "worker");
    collect("young", 10, 30, NULL);
    at(100);
    fixture_stack("main", 1, ROOT);
    ck_assert_double_eq_tol(json_real_value(json_object_get(fixture_json("a --gc"), "share")), 0.4,
                            1e-9);
}

START_TEST(a_pause_gets_only_its_own_stack) {
    collect("young", 0, 5, NULL);
    collect("young", 10, 3, NULL);
    fixture_kind(PROFILE_KIND_GC);
    at(5);
    fixture_stack("main ~outer *inner allocate", 5, ROOT);

    const json_t *report = fixture_json("a --gc");
    ck_assert_str_eq(fixture_text(nth(report, "longest", 0), "trigger"), "inner < outer");
    ck_assert(json_is_null(json_object_get(nth(report, "longest", 1), "trigger")));
}

START_TEST(hostile_records_stay_text_and_in_range) {
    collect("\\033[2J\\377", 0, 2,
            "false, 18446744073709551614, 0, [(b'\"', 18446744073709551615, 9)]");
    add_record(PROFILE_RECORD_GC_NOTICE, "(b'\\033no', 3)");

    const json_t *report = fixture_json("a --gc");
    ck_assert_uint_eq(fixture_number(report, "lost"), 3);
    ck_assert_uint_eq(
        fixture_number(nth(nth(report, "collections", 0), "phases", 0), "duration_ns"), 0);

    const struct ran *ran = fixture_shell("$R a --gc 2>&1 && $R a --format trace 2>&1");
    ck_assert_int_eq(ran->status, 0);
    ck_assert(g_utf8_validate(ran->out, -1, NULL) && !strchr(ran->out, '\033'));
}

START_TEST(scopes_are_runs_of_samples) {
    static const struct {
        uint64_t ms;
        const char *stack;
    } samples[] = {{1, "#a main"}, {2, "#a #b main"}, {3, "#a #b main"}, {4, "#a #c main"},
                   {5, "main"},    {6, "#a main"},    {500, "#a main"}};
    g_autoptr(GString) slices = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        at(samples[i].ms);
        fixture_stack(samples[i].stack, 1, ROOT);
    }

    json_auto_t *trace = json_loads(fixture_report("a --format trace"), 0, NULL);
    const json_t *event;
    for (size_t i = 0; (event = nth(trace, "traceEvents", i)); i++)
        if (g_str_equal(fixture_text(event, "ph"), "X"))
            g_string_append_printf(slices, "%s %g+%g, ", fixture_text(event, "name"),
                                   json_real_value(json_object_get(event, "ts")) / 1000,
                                   json_real_value(json_object_get(event, "dur")) / 1000);
    ck_assert_str_eq(slices->str, "a 0+4, b 1+2, c 3+1, a 5+1, a 499+1, ");
}

START_TEST(wrong_usage_is_refused) {
    static const char *const scripts[] = {"$R a --format trace --tree", "$R a --trace-category x",
                                          "$R a --format trace --trace-category x,y"};

    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++)
        ck_assert_int_eq(fixture_shell(scripts[i])->status, 2);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, fixture_setup, fixture_teardown);
    tcase_add_test(tests, percentiles_are_of_pauses_alone);
    tcase_add_test(tests, pauses_of_two_threads_at_once_count_once);
    tcase_add_test(tests, a_pause_gets_only_its_own_stack);
    tcase_add_test(tests, hostile_records_stay_text_and_in_range);
    tcase_add_test(tests, scopes_are_runs_of_samples);
    tcase_add_test(tests, wrong_usage_is_refused);
}
