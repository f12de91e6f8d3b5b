#include "client/command/selection.h"

#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "tests/unit/unit.h"

#define ARGUMENTS_MAX 16

/* Each test runs in a process of its own, as options_parse() expects. */
static int parse(struct selection *selection, const char *const *arguments) {
    static char *storage[ARGUMENTS_MAX] = {"test"};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    char **argv = storage;
    int argc = 1;

    while (*arguments)
        argv[argc++] = (char *)*arguments++;
    g_setenv("LC_ALL", "C", true);
    g_setenv("TZ", "UTC", true);
    tzset();
    selection_add_options(selection, context);
    if (options_parse(context, &argc, &argv) < 0)
        return -EINVAL;
    return selection_finish(selection, argv + 1);
}

#define PARSE(selection, ...)                                                                      \
    ck_assert_int_eq(parse(selection, (const char *[]){__VA_ARGS__, NULL}), 0)

static void assert_list(char **list, const char *expected) {
    g_autofree char *joined = g_strjoinv("|", list);

    ck_assert_str_eq(joined, expected);
}

START_TEST(files_are_no_selector) {
    auto_selection struct selection selection = {0};

    PARSE(&selection, "a.data", "--", "--all", "--");
    assert_list(selection.files, "a.data|--all|--");
    ck_assert(!selection_has_selector(&selection));
}
END_TEST

static const char *const selectors[] = {"--all",      "--pid=1",    "--comm=a",
                                        "--exe=a",    "--cgroup=/", "--thread=a",
                                        "--since=@0", "--until=@0", "--label=a="};

START_TEST(each_selector_counts) {
    auto_selection struct selection selection = {0};

    PARSE(&selection, selectors[_i]);
    ck_assert(selection_has_selector(&selection));
    ck_assert_ptr_null(selection.files);
}
END_TEST

START_TEST(selectors_repeat_and_are_described) {
    auto_selection struct selection selection = {0};

    PARSE(&selection, "--pid", "7", "--comm", "node", "--pid=9", "--since", "2027-01-02 14:05");
    ck_assert_uint_eq(selection.filter.pids->len, 2);
    ck_assert_uint_eq(g_array_index(selection.filter.pids, uint32_t, 1), 9);
    ck_assert_uint_eq(selection.filter.since, 1798898700 * NS_PER_S);

    g_autofree char *words = selection_describe(&selection);
    ck_assert_str_eq(words, "pid 7 or 9, comm node, since 2027-01-02 14:05:00");
}
END_TEST

START_TEST(labels_are_grouped_by_key) {
    auto_selection struct selection selection = {0};

    PARSE(&selection, "--label", "a=1", "--label", "a-b=2", "--label", "a=3");

    g_autofree char *words = selection_describe(&selection);
    ck_assert_str_eq(words, "label a=1 or a=3, label a-b=2");
}
END_TEST

START_TEST(a_relative_time_is_not_an_option) {
    auto_selection struct selection selection = {0};

    PARSE(&selection, "--since", "-10m", "--until", "-4m");
    ck_assert_uint_eq(selection.filter.until - selection.filter.since, 360 * NS_PER_S);
}
END_TEST

START_TEST(bytes_pass_whatever_the_locale) {
    auto_selection struct selection selection = {0};

    PARSE(&selection, "--comm", "caf\xc3\xa9", "--thread", "\xff\xfe", "\xe9.data");
    assert_list(selection.filter.comms, "caf\xc3\xa9");
    assert_list(selection.filter.threads, "\xff\xfe");
    assert_list(selection.files, "\xe9.data");
}
END_TEST

START_TEST(programs_match_as_given_and_as_resolved) {
    auto_selection struct selection selection = {0};
    g_autofree char *self = realpath("/proc/self/exe", NULL);
    g_autofree char *expected = g_strconcat("node|/gone/node|/proc/self/exe|", self, NULL);

    PARSE(&selection, "--exe", "node", "--exe", "/gone//bin/../node", "--exe", "/proc/self/exe");
    assert_list(selection.filter.exes, expected);
}
END_TEST

START_TEST(cgroups_are_spelt_as_in_proc) {
    auto_selection struct selection selection = {0};

    PARSE(&selection, "--cgroup", "system.slice/", "--cgroup", "/a//b\\x2dc.service");
    assert_list(selection.filter.cgroups, "/system.slice|/a/b\\x2dc.service");
}
END_TEST

static const char *const wrong[][3] = {
    {"--pid=0"},   {"--pid=-1"},         {"--pid=1x"},  {"--pid="},
    {"--pid"},     {"--pid=4294967297"}, {"--comm="},   {"--exe="},
    {"--cgroup="}, {"--thread="},        {"--since="},  {"--until=soon"},
    {"--label=a"}, {"--label==a"},       {"--unknown"}, {"--since=now", "--until=-1s"},
};

START_TEST(wrong_usage) {
    auto_selection struct selection selection = {0};

    ck_assert_int_eq(parse(&selection, wrong[_i]), -EINVAL);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, files_are_no_selector);
    tcase_add_loop_test(tests, each_selector_counts, 0, G_N_ELEMENTS(selectors));
    tcase_add_test(tests, selectors_repeat_and_are_described);
    tcase_add_test(tests, labels_are_grouped_by_key);
    tcase_add_test(tests, a_relative_time_is_not_an_option);
    tcase_add_test(tests, bytes_pass_whatever_the_locale);
    tcase_add_test(tests, programs_match_as_given_and_as_resolved);
    tcase_add_test(tests, cgroups_are_spelt_as_in_proc);
    tcase_add_loop_test(tests, wrong_usage, 0, G_N_ELEMENTS(wrong));
}
