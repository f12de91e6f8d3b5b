#include "client/command/times.h"

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

#include "lib/base/clock.h"
#include "tests/unit/unit.h"

/* Central Europe, spelt out so that no time zone database is needed. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

/* 2027-03-28 14:30:00 there, the day that clocks went forward. Seconds come from date(1). */
#define NOW 1806237000
#define MIDNIGHT 1806188400

static uint64_t parse(const char *text) {
    uint64_t time = 0;

    g_setenv("TZ", ZONE, true);
    tzset();
    ck_assert_msg(times_parse(text, NOW * NS_PER_S, &time) == 0, "'%s' was refused", text);
    return time;
}

static const struct {
    const char *text;
    uint64_t seconds;
} known[] = {
    {"now", NOW},
    {" now ", NOW},
    {"-10m", NOW - 600},
    {"-10", NOW - 10},
    {"10 min ago", NOW - 600},
    {"1h30min ago", NOW - 5400},
    {"-1 hour 30 minutes", NOW - 5400},
    {"-1.5h", NOW - 5400},
    {"-2d", NOW - 172800},
    {"-1w", NOW - 604800},
    {"-1M", NOW - 2629800},
    {"+5s", NOW + 5},
    {"today", MIDNIGHT},
    {"yesterday", MIDNIGHT - 24 * 3600},
    {"tomorrow", MIDNIGHT + 23 * 3600},
    {"14:05", NOW - 25 * 60},
    {"14:29:59", NOW - 1},
    {"1:00", MIDNIGHT + 3600},
    {"12:30 UTC", NOW},
    {"2027-01-02", 1798844400},
    {"2027-01-02 14:05", 1798895100},
    {"2027-01-02 14:05:30", 1798895130},
    {"2027-01-02T13:05:30Z", 1798895130},
    {"@1798895130", 1798895130},
};

START_TEST(known_times) {
    ck_assert_uint_eq(parse(known[_i].text), known[_i].seconds * NS_PER_S);
}
END_TEST

START_TEST(fractions_are_exact) {
    ck_assert_uint_eq(parse("@1798895130.123456789"), UINT64_C(1798895130123456789));
    ck_assert_uint_eq(parse("14:30:00.25"), NOW * NS_PER_S + 250 * NS_PER_MS);
    ck_assert_uint_eq(parse("-.5"), NOW * NS_PER_S - 500 * NS_PER_MS);
    ck_assert_uint_eq(parse("-20ms"), NOW * NS_PER_S - 20 * NS_PER_MS);
}
END_TEST

/* `reset --until @0` would otherwise delete everything. */
START_TEST(the_epoch_is_still_a_limit) {
    ck_assert_uint_eq(parse("@0"), 1);
    ck_assert_uint_eq(parse("-200y"), 1);
}
END_TEST

static const char *const wrong[] = {
    "",      "-",     "@",          "@-5",        "10m",        "ago",
    "-10x",  "--10m", "-10m ago",   "-1..5s",     "-1e3",       "-99999999999999999999",
    "-300y", "25:00", "14:60",      "14",         "14:05 pm",   "14:05.5",
    "\xff",  "soon",  "2027-02-29", "2027-13-01", "1969-01-01", "9999-01-01",
};

START_TEST(wrong_times) {
    uint64_t time = 7;

    ck_assert_msg(times_parse(wrong[_i], NOW * NS_PER_S, &time) == -EINVAL, "'%s'", wrong[_i]);
    ck_assert_uint_eq(time, 7);
}
END_TEST

START_TEST(what_is_shown_can_be_typed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    parse("now");
    for (int i = 0; i < 2000; i++) {
        g_autofree char *shown =
            times_format((uint64_t)g_rand_int_range(random, 1, G_MAXINT32) * NS_PER_S);
        g_autofree char *again = times_format(parse(shown));

        /* Texts are compared, since one hour of each year is spelt like another. */
        ck_assert_str_eq(again, shown);
    }
}
END_TEST

START_TEST(spans_are_shown_briefly) {
    static const char *const texts[] = {"0 ms",       "12 ms",      "2.5 s",  "10 min",
                                        "1 min 30 s", "3 h 20 min", "2 d 1 h"};

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        uint64_t span = 0;

        ck_assert_int_eq(times_parse_span(texts[i], &span), 0);
        g_autofree char *shown = times_format_span(span);
        ck_assert_str_eq(shown, texts[i]);
    }
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, known_times, 0, G_N_ELEMENTS(known));
    tcase_add_test(tests, fractions_are_exact);
    tcase_add_test(tests, the_epoch_is_still_a_limit);
    tcase_add_loop_test(tests, wrong_times, 0, G_N_ELEMENTS(wrong));
    tcase_add_test(tests, what_is_shown_can_be_typed);
    tcase_add_test(tests, spans_are_shown_briefly);
}
