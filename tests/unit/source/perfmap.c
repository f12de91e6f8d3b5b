#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/profile/model.h"
#include "tests/unit/source/followed.h"
#include "tests/unit/unit.h"

/* Converting between the wall clock and the monotonic one is off by the time between two reads. */
#define ck_assert_about(a, b) ck_assert_int_lt(llabs((int64_t)((a) - (b))), 200 * NS_PER_MS)

static void setup(void) {
    follow_perfmap("");
}

static void print_lines(const char *name, unsigned count) {
    g_autoptr(GString) text = g_string_new(NULL);

    for (unsigned i = 0; i < count; i++)
        g_string_append_printf(text, "%x 10 %s%u\n", 0x1000 + i % 1000 * 16, name, i);
    followed_append(text->str, text->len);
}

static const char *const spellings[] = {
    "1a0 2f one two\nb00 8 three\n",
    "0x1a0 0x2f one two\n0Xb00 0X8 three\n",
    "0x00000000000001a0 0x000000000000002f one two\n00000000000000000b00 08 three\n",
    "1A0 2F one two\nB00 8 three\n",
    "1a0\t2f\tone two\nb00 \t 8\t\tthree\n",
    "     1a0     2f   one two  \n\tb00 8 three\t\n",
    "1a0 2f one two\r\nb00 8 three\r\n",
    "1a0 2f one two\rb00 8 three\r",
    "\n\n1a0 2f one two\n \t\r\n\nb00 8 three\n\n",
    "\357\273\2771a0 2f one two\nb00 8 three\n",
};

START_TEST(any_spelling_reads_as_the_clean_file) {
    followed_print("%s", spellings[_i]);
    followed_expect("1a0+2f one two;b00+8 three;");
    ck_assert_uint_eq(followed.malformed, 0);
}

static const char *const junk[] = {
    "# a comment",
    "START SIZE name",
    "1000",
    "1000 10",
    "1000 10  ",
    "1000 0 empty",
    "1000 -1 negative",
    "1000 10x name",
    "1000,10,name",
    "0x 10 name",
    "\xff\xfe",
    "10000000000000000 10 too long",
    "ffffffffffffff00 100 wraps",
};

START_TEST(junk_is_skipped_and_counted) {
    followed_print("10 1 a\n%s\n20 1 b\n", junk[_i]);
    followed_expect("10+1 a;20+1 b;");
    ck_assert_uint_eq(followed.malformed, 1);
}

START_TEST(duplicates_have_one_owner) {
    followed_print("10 1 a\n10 1 a\n");
    followed_expect("10+1 a;10+1 a;");
    ck_assert(code_owner_equal(&followed_event(0)->code->owner, &followed_event(1)->code->owner));
}

START_TEST(names_go_through_the_grammars) {
    followed_print("10 1 JS:*f /a.js:1:2\r\n20 1 \xff;\033[1m</script>\n");
    followed_expect("10+1 f in /a.js;20+1 \xff;\033[1m</script>;");
}

START_TEST(half_a_line_waits) {
    followed_print("10 1 a\n20 1 be");
    followed_set_mtime(clock_now() + 3600 * NS_PER_S);
    followed_expect("10+1 a;");
    followed_print("ta\n");
    followed_expect("10+1 a;20+1 beta;");
}

START_TEST(an_unended_line_comes_once_the_file_is_quiet) {
    followed_print("20 1 be");
    ck_assert_int_eq(followed_catch_up(), 0);
    uint64_t arrived = clock_now();
    g_usleep(G_USEC_PER_SEC + 10000);
    followed_expect("20+1 be;");
    followed_expect("20+1 be;");
    ck_assert_uint_le(followed_event(0)->time_latest, arrived);
    followed_print("ta\n");
    followed_expect("20+1 be;20+1 beta;");
}

START_TEST(a_line_cut_by_a_writers_buffer_is_never_a_name) {
    followed_print("%4088s\n20 1 be", "");
    followed_set_mtime(clock_now() - 2 * NS_PER_S);
    followed_expect("");
}

START_TEST(an_overlong_line_is_cut) {
    g_autofree char *name = g_strnfill(300000, 'n');

    followed_print("10 1 %s 20 1 not a line\n30 1 b\n", name);
    name[PROFILE_NAME_MAX] = '\0';
    g_autofree char *expected = g_strdup_printf("10+1 %s;30+1 b;", name);
    followed_expect(expected);
    ck_assert_uint_eq(followed.malformed, 0);
}

START_TEST(a_huge_sparse_file_is_read_in_steps_and_given_up) {
    followed_print("10 1 a\n");
    ck_assert_int_eq(ftruncate(followed.fd, (off_t)1 << 40), 0);
    ck_assert_int_eq(followed_catch_up(), -EFBIG);
    ck_assert_uint_gt(followed.reads, 100);
    ck_assert_uint_eq(followed.events->len, 1);
}

static const char *const rewrites[][2] = {
    {"30 1 c\n", "10+1 a;20+1 b;30+1 c;"},
    {"10 1 a\n20 1 c\n", "10+1 a;20+1 b;10+1 a;20+1 c;"},
    {"10 1 a\n20 1 c\n30 1 d\n", "10+1 a;20+1 b;10+1 a;20+1 c;30+1 d;"},
};

START_TEST(a_rewritten_file_is_read_again_once) {
    followed_print("10 1 a\n20 1 b\n");
    followed_expect("10+1 a;20+1 b;");
    followed_truncate();
    followed_print("%s", rewrites[_i][0]);
    followed_expect(rewrites[_i][1]);
    followed_expect(rewrites[_i][1]);
}

START_TEST(a_rewrite_is_noticed_during_a_catching_up) {
    bool more;

    print_lines("old", 10000);
    ck_assert_int_eq(followed_read(&more), 0);
    ck_assert(more);
    followed_truncate();
    print_lines("new", 12000);
    ck_assert_int_eq(followed_catch_up(), 0);
    ck_assert_uint_eq(followed.events->len, SOURCE_BATCH_MAX + 12000);
    ck_assert_str_eq(followed_event(SOURCE_BATCH_MAX)->code->owner.name, "new0");
}

START_TEST(a_stale_map_gives_only_what_comes_later) {
    follow_perfmap("10 1 old\n20 1 unended");
    followed_expect("");
    ck_assert(followed.stale);

    followed.stale = false;
    if (_i)
        followed_truncate();
    followed_print("30 1 a new name, longer than the old file\n");
    followed_expect("30+1 a new name, longer than the old file;");
    ck_assert(!followed.stale);
}

START_TEST(a_stale_map_may_grow_before_its_first_read) {
    follow_perfmap("10 1 old\n");
    followed_print("20 1 new\n");
    followed_expect("20+1 new;");
    ck_assert(followed.stale);
}

START_TEST(one_catching_up_is_one_window) {
    bool more;

    print_lines("f", 10000);
    uint64_t written = clock_now() - NS_PER_S;
    followed_set_mtime(written);
    ck_assert_int_eq(followed_read(&more), 0);
    followed_print("10 1 late\n10 1 later\n");
    ck_assert_int_eq(followed_catch_up(), 0);

    ck_assert_uint_eq(followed.events->len, 10002);
    ck_assert_about(followed_event(0)->time_latest, written);
    ck_assert_uint_eq(followed_event(0)->time, 0);
    ck_assert_uint_eq(followed_event(9999)->time, 0);
    ck_assert_uint_eq(followed_event(9999)->time_latest, followed_event(0)->time_latest);
    ck_assert_uint_gt(followed_event(10000)->time, followed_event(0)->time_latest);
}

START_TEST(a_window_opens_at_the_previous_look) {
    followed_expect("");
    uint64_t before = clock_now();
    followed_expect("");
    uint64_t after = clock_now();
    followed_print("10 1 a\n10 1 b\n");
    /* Times in the future, or from before the window, cannot move it out of its bounds. */
    followed_set_mtime(_i ? after + 3600 * NS_PER_S : after - 3600 * NS_PER_S);
    followed_expect("10+1 a;10+1 b;");

    for (size_t i = 0; i < 2; i++) {
        const struct code_event *event = followed_event(i);

        ck_assert(event->time >= before && event->time <= after);
        ck_assert(event->time_latest >= event->time && event->time_latest <= clock_now());
    }
}

START_TEST(a_line_that_comes_alone_is_dated_by_the_file) {
    uint64_t written = clock_now() - NS_PER_S;

    followed_print("10 1 a\n");
    followed_set_mtime(written);
    followed_expect("10+1 a;");
    ck_assert_about(followed_event(0)->time, written);
    ck_assert_uint_eq(followed_event(0)->time_latest - followed_event(0)->time, 10 * NS_PER_MS);
}

static GString *random_map(GRand *random) {
    GString *text = g_string_new(NULL);

    for (int i = 0; i < 60; i++) {
        int length = g_rand_int_range(random, 0, 20) ? 10 : g_rand_int_range(random, 0, 100000);

        g_string_append(text, spellings[g_rand_int_range(random, 0, G_N_ELEMENTS(spellings))]);
        g_string_append(text, junk[g_rand_int_range(random, 0, G_N_ELEMENTS(junk))]);
        g_string_append_printf(text, "\n%x 20 JS:^f%*d /a.js:1:2\n", g_rand_int(random), length, i);
    }
    return text;
}

START_TEST(any_chunking_gives_the_same_events) {
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(GString) text = random_map(random);
    bool corrupt = _i % 2;

    for (int i = 0; corrupt && i < 500; i++)
        text->str[g_rand_int_range(random, 0, text->len - 1)] = (char)g_rand_int(random);
    followed_append(text->str, text->len);
    ck_assert_int_eq(followed_catch_up(), 0);
    ck_assert(corrupt || (followed.events->len == 180 && followed.malformed == 60));
    g_autofree char *whole = followed_summary();
    uint64_t malformed = followed.malformed;

    follow_perfmap("");
    ck_assert_int_eq(followed_append_in_pieces(random, text->str, text->len, 100 << _i % 8), 0);
    followed_expect(whole);
    ck_assert_uint_eq(followed.malformed, malformed);
    followed_check_events();
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, setup, followed_close);
    tcase_add_loop_test(tests, any_spelling_reads_as_the_clean_file, 0, G_N_ELEMENTS(spellings));
    tcase_add_loop_test(tests, junk_is_skipped_and_counted, 0, G_N_ELEMENTS(junk));
    tcase_add_test(tests, duplicates_have_one_owner);
    tcase_add_test(tests, names_go_through_the_grammars);
    tcase_add_test(tests, half_a_line_waits);
    tcase_add_test(tests, an_unended_line_comes_once_the_file_is_quiet);
    tcase_add_test(tests, a_line_cut_by_a_writers_buffer_is_never_a_name);
    tcase_add_test(tests, an_overlong_line_is_cut);
    tcase_add_test(tests, a_huge_sparse_file_is_read_in_steps_and_given_up);
    tcase_add_loop_test(tests, a_rewritten_file_is_read_again_once, 0, G_N_ELEMENTS(rewrites));
    tcase_add_test(tests, a_rewrite_is_noticed_during_a_catching_up);
    tcase_add_loop_test(tests, a_stale_map_gives_only_what_comes_later, 0, 2);
    tcase_add_test(tests, a_stale_map_may_grow_before_its_first_read);
    tcase_add_test(tests, one_catching_up_is_one_window);
    tcase_add_loop_test(tests, a_window_opens_at_the_previous_look, 0, 2);
    tcase_add_test(tests, a_line_that_comes_alone_is_dated_by_the_file);
    tcase_add_loop_test(tests, any_chunking_gives_the_same_events, 0, 16);
}
