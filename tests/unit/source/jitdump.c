/* A jitdump's header, records and times. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/profile/model.h"
#include "tests/unit/source/dump.h"
#include "tests/unit/source/followed.h"
#include "tests/unit/unit.h"

enum {
    MAGIC_FIELD = 0,
    HEADER_SIZE_FIELD = 8,
    MACHINE_FIELD = 12,
    RECORD_SIZE_FIELD = 4
};

static void patch(size_t offset, uint32_t value) {
    memcpy(dump->data + offset, &value, sizeof(value));
}

START_TEST(loads_and_moves_keep_their_times) {
    uint64_t start = dump_time -= 2;

    dump_load(0x1000, 0x21, "a");
    dump_time++;
    dump_move(0x1000, 0x2000, 0x21);
    dump_time++;
    dump_load(0x1000, 0x100000, "JS:*b /b.js:1:2");
    dump_flush();
    followed_expect("1000+21 a;1000>2000;1000+100000 b in /b.js;");
    ck_assert_uint_eq(followed_event(1)->size, 0x21);
    for (size_t i = 0; i < 3; i++) {
        ck_assert_uint_eq(followed_event(i)->time, start + i);
        ck_assert_uint_eq(followed_event(i)->time_latest, 0);
    }
}

START_TEST(records_of_no_use_are_skipped) {
    dump_load(0x1000, 0, "empty");
    dump_record(77, "unknown", 7);
    dump_record(3, "", 0);
    dump_load(0x2000, 1, "a");
    dump_flush();
    followed_expect("2000+1 a;");
    ck_assert_uint_eq(followed.malformed, 0);
}

START_TEST(malformed_records_are_counted) {
    const uint64_t unended_name[] = {0, 0x1000, 0x1000, 1, 0, UINT64_MAX};

    dump_load(UINT64_MAX - 1, 4, "wraps");
    dump_move(0x1000, UINT64_MAX - 1, 4);
    dump_record(0, "short", 5);
    dump_record(1, "short", 5);
    dump_record(0, unended_name, sizeof(unended_name));
    dump_load(0x2000, 1, "a");
    dump_flush();
    followed_expect("2000+1 a;");
    ck_assert_uint_eq(followed.malformed, 5);
}

START_TEST(a_long_name_is_cut) {
    g_autofree char *name = g_strnfill(100000, 'n');

    dump_load(0x1000, 1, name);
    dump_flush();
    ck_assert_int_eq(followed_catch_up(), 0);
    ck_assert_uint_eq(strlen(followed_event(0)->code->owner.name), PROFILE_NAME_MAX);
}

START_TEST(a_record_counts_only_once_it_is_whole) {
    dump_load(0x1000, 0x20, "a");
    for (size_t i = 0; i < dump->len; i++) {
        followed_expect("");
        followed_append(dump->data + i, 1);
        ck_assert(jitdump_recognise(followed.fd));
    }
    followed_expect("1000+20 a;");
    followed_expect("1000+20 a;");
}

START_TEST(a_longer_header_with_no_machine_will_do) {
    patch(HEADER_SIZE_FIELD, 48);
    patch(MACHINE_FIELD, EM_NONE);
    g_byte_array_append(dump, (const uint8_t *)"12345678", 8);
    dump_load(0x1000, 1, "a");
    dump_flush();
    followed_expect("1000+1 a;");
}

static const struct {
    size_t field;
    uint32_t value;
    int error;
    bool recognised;
} bad_headers[] = {
    {MAGIC_FIELD, 0x4454694a, -ENOEXEC, true},
    {MAGIC_FIELD, 0x464c457f, -EBADMSG, false},
    {MACHINE_FIELD, EM_RISCV, -ENOEXEC, true},
    {HEADER_SIZE_FIELD, 8, -EBADMSG, true},
};

START_TEST(a_foreign_header_is_an_error) {
    patch(bad_headers[_i].field, bad_headers[_i].value);
    dump_load(0x1000, 1, "a");
    dump_flush();
    ck_assert_int_eq(jitdump_recognise(followed.fd), bad_headers[_i].recognised);
    ck_assert_int_eq(followed_catch_up(), bad_headers[_i].error);
    ck_assert_uint_eq(followed.events->len, 0);
}

static const uint32_t impossible_sizes[] = {0, 15, UINT32_MAX};

START_TEST(an_impossible_size_ends_the_dump_after_its_good_events) {
    dump_load(0x1000, 1, "a");
    size_t bad = dump->len;
    dump_load(0x2000, 1, "b");
    patch(bad + RECORD_SIZE_FIELD, impossible_sizes[_i]);
    dump_load(0x3000, 1, "c");
    dump_flush();
    ck_assert_int_eq(followed_catch_up(), -EBADMSG);
    ck_assert_uint_eq(followed.events->len, 1);
}

START_TEST(a_rewritten_dump_is_read_again) {
    dump_load(0x1000, 1, "a");
    dump_lines(0x1000, DUMP_LINES({0, 1, "old.c"}));
    dump_flush();
    followed_expect("1000+1 a;");
    followed_truncate();
    dump_header();
    dump_load(0x1000, 0x100, "b");
    dump_flush();
    followed_expect("1000+1 a;1000+100 b;");
}

static void expect_dated_by_arrival(uint64_t time) {
    uint64_t before = clock_now();

    dump_flush();
    followed_expect("");
    dump_time = time;
    dump_load(0x1000, 1, "a");
    dump_load(0x1000, 1, "b");
    dump_flush();
    followed_expect("1000+1 a;1000+1 b;");
    ck_assert_uint_ge(followed_event(1)->time, before);
    ck_assert_uint_eq(followed_event(1)->time, followed_event(0)->time);
    ck_assert_uint_ne(followed_event(1)->time_latest, 0);
    followed_check_events();
}

START_TEST(other_clocks_give_way_to_arrival) {
    uint64_t now = clock_now();
    const uint64_t times[] = {0, now + 3600 * NS_PER_S, now + clock_wall_offset(), UINT64_MAX};

    expect_dated_by_arrival(times[_i]);

    /* A clock that was ahead stays suspect when it looks right. A missing time says nothing. */
    dump_time = clock_now();
    dump_load(0x1000, 1, "c");
    dump_flush();
    ck_assert_int_eq(followed_catch_up(), 0);
    ck_assert_int_eq(followed_event(2)->time_latest != 0, times[_i] != 0);
}

START_TEST(a_clock_from_before_the_file_gives_way_to_arrival) {
    struct statx status;

    ck_assert_int_eq(statx(followed.fd, "", AT_EMPTY_PATH, STATX_BTIME, &status), 0);
    /* It takes a file system that keeps birth times, and some uptime to be behind. */
    if ((status.stx_mask & STATX_BTIME) && clock_now() > 20 * NS_PER_S)
        expect_dated_by_arrival(1);
}

START_TEST(many_tiny_functions_come_in_batches) {
    for (unsigned i = 0; i < 200000; i++)
        dump_load(0x1000 + i, 1, "f");
    dump_flush();
    ck_assert_int_eq(followed_catch_up(), 0);
    ck_assert_uint_eq(followed.events->len, 200000);
    ck_assert_uint_eq(followed_event(199999)->address, 0x1000 + 199999);
    ck_assert_uint_le(followed.reads, 200000 / SOURCE_BATCH_MAX + 2);
}

static void dump_at_random(GRand *random, int32_t size_max) {
    for (int i = 0; i < 50; i++) {
        uint64_t address = g_rand_int(random), size = g_rand_int_range(random, 16, size_max);

        if (g_rand_boolean(random))
            dump_lines(address,
                       DUMP_LINES({0x40, 1, "/a.js"}, {0x44, 2, "/b.js"}, {0x48, i, "/a.js"}));
        if (g_rand_boolean(random))
            dump_unwinding(size);
        dump_load(address, size, g_rand_boolean(random) ? "JS:*f /a.js:1:2" : "g");
        dump_move(address, g_rand_int(random), size);
    }
}

START_TEST(any_chunking_gives_the_same_events) {
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    bool corrupt = _i >= 8;

    dump_at_random(random, corrupt ? 32 : 20 << _i * 2 % 14);
    for (int i = 0; corrupt && i < _i / 2; i++)
        dump->data[g_rand_int_range(random, 0, dump->len)] = (uint8_t)g_rand_int(random);
    followed_append(dump->data, dump->len);
    int result = followed_catch_up();
    ck_assert(corrupt || (result == 0 && followed.events->len == 100 && !followed.malformed));
    followed_check_events();
    g_autofree char *whole = followed_summary();
    uint64_t malformed = followed.malformed;

    follow_jitdump();
    ck_assert_int_eq(followed_append_in_pieces(random, dump->data, dump->len, dump->len / 100),
                     result);
    g_autofree char *pieces = followed_summary();
    ck_assert(strcmp(whole, pieces) == 0);
    ck_assert_uint_eq(followed.malformed, malformed);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, dump_setup, dump_teardown);
    tcase_add_test(tests, loads_and_moves_keep_their_times);
    tcase_add_test(tests, records_of_no_use_are_skipped);
    tcase_add_test(tests, malformed_records_are_counted);
    tcase_add_test(tests, a_long_name_is_cut);
    tcase_add_test(tests, a_record_counts_only_once_it_is_whole);
    tcase_add_test(tests, a_longer_header_with_no_machine_will_do);
    tcase_add_loop_test(tests, a_foreign_header_is_an_error, 0, G_N_ELEMENTS(bad_headers));
    tcase_add_loop_test(tests, an_impossible_size_ends_the_dump_after_its_good_events, 0,
                        G_N_ELEMENTS(impossible_sizes));
    tcase_add_test(tests, a_rewritten_dump_is_read_again);
    tcase_add_loop_test(tests, other_clocks_give_way_to_arrival, 0, 4);
    tcase_add_test(tests, a_clock_from_before_the_file_gives_way_to_arrival);
    tcase_add_test(tests, many_tiny_functions_come_in_batches);
    tcase_add_loop_test(tests, any_chunking_gives_the_same_events, 0, 64);
}
