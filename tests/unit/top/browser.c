/* The lists, keys and layout of jitprof-top, without a terminal. */
#include <fcntl.h>

#include "client/render/fit.h"
#include "client/top/page.h"
#include "lib/base/fd.h"
#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

static struct query *query;
static struct browser browser;
static char *text;

static void on_batch(void *context, const struct profile_batch *batch) {
    query_add(query, batch);
}

/* Into a new query, in which ids are others. */
static void load(const char *name) {
    auto_close int fd = open(name, O_RDONLY | O_CLOEXEC);

    fixture_shell(":");
    query_free(query);
    query = query_new(QUERY_STACKS, (struct shape){NATIVE_NONE, .by_default = true}, false, false);
    query->keeps_tiers = true;
    ck_assert_int_eq(profile_read((struct profile_file){fd, -1}, &(struct profile_selection){0},
                                  &(struct profile_visitor){on_batch}, &(struct profile_damage){0}),
                     0);
    ck_assert_int_eq(query_finish(query), 0);
    browser_show(&browser, query);
}

static void setup(void) {
    fixture_setup();
    browser_init(&browser, true);
    fixture_process((struct profile_process){.pid = 7, .comm = "node", .runtime = "V8"});
    fixture_stack("main ~run *parse *scan", 40, PROFILE_END_ROOT);
    fixture_stack("main ~run ~load ~scan memcpy", 10, PROFILE_END_ROOT);
    fixture_stack("main ~run *parse *scan *parse *parse *scan *emit", 20, PROFILE_END_ROOT);
    fixture_process((struct profile_process){.pid = 8, .comm = "cc"});
    fixture_stack("main lex", 30, PROFILE_END_ROOT);
    load("a");
}

static void teardown(void) {
    g_clear_pointer(&text, g_free);
    browser_clear(&browser);
    g_clear_pointer(&query, query_free);
    fixture_teardown();
}

/* The page after these keys, with single spaces. */
static const char *after(const char *keys) {
    for (; *keys; keys++)
        browser_press(&browser, (gunichar)*keys);

    g_auto(GStrv) lines = page_lay_out(&(struct page){120, 24, .covered = "a"}, &browser);
    g_autofree char *joined = g_strjoinv("\n", lines);
    g_autoptr(GRegex) spaces = g_regex_new(" +", 0, 0, NULL);
    g_free(text);
    return text = g_regex_replace(spaces, joined, -1, 0, " ", 0, NULL);
}

START_TEST(functions_have_their_shares_tiers_and_process) {
    assert_has(after(""), "> 50.0% 70.0% scan [jit] node opt 80% native 20%\n"
                          " 30.0% 30.0% lex app cc native\n"
                          " 20.0% 20.0% emit [jit] node optimized\n"
                          " 70.0% run [jit] node \n"
                          " 60.0% parse [jit] node \n");
}

START_TEST(callers_share_out_the_function_through_recursion) {
    after("\n");
    assert_has(text, "Callers of scan, 1 of 2");
    assert_has(text, "> 40.0% 60.0% parse [jit] node optimized\n 10.0% 10.0% load");
    after("\n");
    assert_has(text, "Callers of scan ← parse, 1 of 2");
    assert_has(text, "> 40.0% 40.0% run [jit] node interpreted\n 20.0% scan");
    after("\n\n\n");
    assert_has(text, "Callers of scan ← parse ← run, 1 of 1");
    assert_has(text, "> 40.0% 40.0% node (pid 7)");
}

START_TEST(a_process_has_only_its_own_functions) {
    after("\t");
    assert_has(text, "> 70.0% node (pid 7) opt 86% native 14%\n 30.0% cc (pid 8)");
    after("j\n");
    assert_has(text, "Functions in cc (pid 8), 1 of 2");
    after("\n");
    assert_has(text, "> 30.0% 30.0% main");
}

START_TEST(sorting_and_filtering) {
    after("s");
    assert_has(text, "> 50.0% 70.0% scan [jit] node opt 80% native 20%\n 70.0% run");
    after("s");
    assert_has(text, "> 20.0% 20.0% emit");
    after("/PAR\n");
    assert_has(text, "Functions with \"PAR\", 1 of 1");
    after("\n\033");
    assert_has(text, "Functions with \"PAR\", 1 of 1");
    after("\033/optimized\n");
    assert_has(text, "1 of 2");
    after("/q");
    assert_has(text, "Nothing matches");
    ck_assert(!browser.quitting);
}

START_TEST(the_place_outlives_the_samples) {
    after("j");
    fixture_file("b");
    fixture_stack("other", 1, PROFILE_END_ROOT);
    fixture_stack("start lex", 9, PROFILE_END_ROOT);
    load("b");
    after("");
    assert_has(text, "> 90.0% 90.0% lex");
    after("\n");
    load("a");
    after("");
    assert_has(text, "> 30.0% 30.0% main");

    fixture_file("c");
    load("c");
    after("j\n");
    assert_has(text, "No samples of it");
}

START_TEST(any_keys_fit_any_window) {
    static const gunichar keys[] = {'\n',
                                    '\n',
                                    '\t',
                                    '\033',
                                    's',
                                    '/',
                                    '?',
                                    'p',
                                    '+',
                                    '-',
                                    'a',
                                    0x6f22,
                                    0x202e,
                                    '\a',
                                    PRESS_UP,
                                    PRESS_DOWN,
                                    PRESS_DOWN,
                                    PRESS_END,
                                    PRESS_HOME,
                                    PRESS_PAGE_UP,
                                    PRESS_PAGE_DOWN,
                                    PRESS_BACKSPACE};
    g_autoptr(GRand) dice = g_rand_new_with_seed(3);

    fixture_process((struct profile_process){.pid = 9, .comm = "漢字漢字漢\033[2J"});
    fixture_stack("*\033]0;x\a\n\xff *漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字", 99,
                  PROFILE_END_DEPTH_LIMIT);
    load("a");
    for (int i = 0; i < 3000; i++) {
        struct page page = {g_rand_int_range(dice, 1, 170), g_rand_int_range(dice, 1, 30),
                            .covered = "a",
                            .notice = i % 2 ? "a notice of some length, to wrap" : NULL};

        browser_press(&browser, keys[g_rand_int_range(dice, 0, G_N_ELEMENTS(keys))]);

        g_auto(GStrv) lines = page_lay_out(&page, &browser);
        bool sound = g_strv_length(lines) == page.height;
        for (char **line = lines; *line; line++) {
            const char *plain =
                *line + (g_str_has_prefix(*line, PAGE_REVERSE) ? strlen(PAGE_REVERSE) : 0);

            sound &= g_utf8_validate(plain, -1, NULL) && !strpbrk(plain, "\033\a") &&
                     fit_width(plain) <= MAX(page.width, PAGE_WIDTH_MIN);
        }
        ck_assert_msg(sound, "%u by %u:\n%.3000s", page.width, page.height,
                      g_strjoinv("\n", lines));
    }
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_test(tests, functions_have_their_shares_tiers_and_process);
    tcase_add_test(tests, callers_share_out_the_function_through_recursion);
    tcase_add_test(tests, a_process_has_only_its_own_functions);
    tcase_add_test(tests, sorting_and_filtering);
    tcase_add_test(tests, the_place_outlives_the_samples);
    tcase_add_test(tests, any_keys_fit_any_window);
}
