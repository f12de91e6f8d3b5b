/* Writing, listing, eviction, and what survives. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "tests/unit/store/fixture.h"

#define SIZE STORE_SIZE_MIN
#define DAY (86400 * NS_PER_S)

static unsigned n_listed(struct profile_selection selection) {
    g_autoptr(GArray) serials = store_list(store, &admin, &selection);

    return serials->len;
}

static off_t size_of(const char *pattern) {
    g_auto(GStrv) paths = files(pattern);
    struct stat status;

    ck_assert(paths[0] && stat(paths[0], &status) == 0);
    return status.st_size;
}

START_TEST(viewers_see_what_is_theirs) {
    const struct store_viewer alice = {.uid = ALICE};
    struct profile_file file;
    uint64_t bobs;

    put((struct put){ALICE, .name = "a", .n = 2}, NULL);
    put((struct put){BOB, .name = "b", .n = 3}, &bobs);
    put((struct put){0, .name = "r", .n = 4}, NULL);
    ck_assert(count(&alice, "a") == 2 && count(&alice, "b") == 0 && count(&alice, "r") == 0);
    ck_assert(count(&alice, "[kernel]") == 2 && count(&alice, "schedule") == 0);
    ck_assert_uint_eq(count(&admin, "schedule"), 9);
    ck_assert_int_eq(store_open_segment(store, bobs, &alice, &file), -ENOENT);
    ck_assert(n_files("0/*") == 1 && n_files("1000/*") == 2);
}

START_TEST(listing_goes_by_time_and_kind) {
    put((struct put){ALICE, .name = "a"}, NULL);
    put((struct put){ALICE, .recorded = true, .name = "b"}, NULL);
    for (unsigned round = 0; round < 2; round++, reopen(SIZE)) {
        uint64_t now = clock_read(CLOCK_REALTIME);

        ck_assert_uint_eq(n_listed((struct profile_selection){.since = now - DAY}), 2);
        ck_assert_uint_eq(n_listed((struct profile_selection){.until = now - DAY}), 0);
        ck_assert_uint_eq(n_listed((struct profile_selection){.since = now + DAY}), 0);
        ck_assert_uint_eq(n_listed((struct profile_selection){.recording = 1}), 1);
    }
}

START_TEST(ticks_write_and_close) {
    uint64_t before = clock_now();

    ck_assert_uint_eq(store_tick(store, before), CLOCK_NEVER);
    put((struct put){0, .name = "a"}, NULL);

    uint64_t due = store_tick(store, before);
    ck_assert(due >= before + STORE_FLUSH_AGE_NS && due <= clock_now() + STORE_FLUSH_AGE_NS);
    ck_assert_int_eq(size_of("0/*.open"), 0);
    ck_assert_uint_gt(store_tick(store, due), due);
    ck_assert_int_gt(size_of("0/*.open"), 0);
    settle(DAY);
    ck_assert(n_files("0/*.open") == 0 && n_files("0/*.samples") == 1);
    ck_assert_uint_eq(store_tick(store, clock_now()), CLOCK_NEVER);
}

START_TEST(a_restart_keeps_everything) {
    uint64_t first, second;

    put((struct put){ALICE, .name = "a", .n = 5}, &first);
    ck_assert_ptr_nonnull(store_segment(store, BOB, false));
    reopen(SIZE);
    put((struct put){ALICE, .name = "a"}, &second);
    ck_assert_uint_gt(second, first);
    ck_assert(count(&admin, "a") == 6 && count(&admin, "schedule") == 6);
    ck_assert_uint_eq(n_files("1001"), 0);
}

START_TEST(a_crash_keeps_what_was_written) {
    pid_t child = fork();

    if (child == 0) {
        put((struct put){ALICE, .name = "kept", .n = 5}, NULL);
        store_flush(store);
        put((struct put){ALICE, .name = "torn"}, NULL);
        store_flush(store);
        put((struct put){BOB, .name = "lost"}, NULL);
        raise(SIGKILL);
    }
    ck_assert_int_eq(waitpid(child, NULL, 0), child);

    g_auto(GStrv) paths = files("1000/*.open");
    ck_assert_int_eq(truncate(paths[0], size_of("1000/*.open") - 1), 0);
    reopen(SIZE);
    ck_assert(count(&admin, "kept") == 5 && count(&admin, "torn") == 0);
    ck_assert(n_files("*/*.open") == 0 && n_files("1001") == 0);
}

START_TEST(renames_reach_open_closed_and_torn_segments) {
    uint64_t serial;
    struct profile_rename open = put((struct put){ALICE, .name = "a"}, &serial);
    struct profile_rename closed = put((struct put){ALICE, .name = "b", .n = 2}, NULL);
    struct profile_rename torn = put((struct put){ALICE, .name = "c", .n = 4}, NULL);

    ck_assert_int_eq(store_rename(store, serial, &open, 1), 0);
    ck_assert_uint_eq(count(&admin, "late"), 1);
    settle(DAY);
    ck_assert_int_eq(store_rename(store, serial, &closed, 1), 0);
    ck_assert_uint_eq(count(&admin, "late"), 3);

    g_auto(GStrv) paths = files("1000/*.samples");
    ck_assert_int_eq(truncate(paths[0], size_of("1000/*.samples") + 7), 0);
    reopen(SIZE);
    ck_assert_int_eq(store_rename(store, serial, &torn, 1), 0);
    ck_assert_uint_eq(count(&admin, "late"), 7);
    ck_assert_int_eq(store_rename(store, serial + 1, &torn, 1), -ENOENT);
}

START_TEST(looking_on_writes_nothing) {
    const struct store_viewer alice = {ALICE};
    struct profile_file file;
    uint64_t serial, before = clock_now();

    put((struct put){BOB, .name = "unwritten"}, &serial);
    uint64_t after = clock_now();
    ck_assert_int_eq(store_open_segment(store, serial, &admin, &file), 0);
    fd_close(&file.fd);
    fd_close(&file.kernel_fd);

    uint64_t until = store_written_until(store, &admin);
    ck_assert(before <= until && until <= after);
    ck_assert_uint_ge(store_written_until(store, &alice), after);
    store_flush(store);
    ck_assert_uint_ge(store_written_until(store, &admin), after);
}

START_TEST(eviction_takes_the_oldest_of_the_largest) {
    struct profile_file held;
    struct stat status;
    uint64_t oldest;

    fill((struct put){ALICE, .name = "modest"}, SIZE / 5);
    uint64_t n_modest = count(&admin, "modest");
    put((struct put){BOB, .name = "oldest"}, &oldest);
    ck_assert_int_eq(store_open_segment(store, oldest, &admin, &held), 0);
    fill((struct put){BOB, .name = "greedy"}, 2 * SIZE);
    put((struct put){BOB, .name = "newest"}, NULL);

    ck_assert_uint_eq(count(&admin, "modest"), n_modest);
    ck_assert(count(&admin, "oldest") == 0 && count(&admin, "newest") == 1);
    ck_assert_uint_gt(store_stats(store).bytes, SIZE * 3 / 4);
    ck_assert(store_stats(store).evicted_segments > 0 && store_stats(store).unwritten_samples == 0);
    ck_assert(fstat(held.fd, &status) == 0 && status.st_size == 0);
    ck_assert(fstat(held.kernel_fd, &status) == 0 && status.st_size == 0);
    fd_close(&held.fd);
    fd_close(&held.kernel_fd);
}

START_TEST(each_kind_has_a_budget_and_may_borrow) {
    fill((struct put){ALICE, .recorded = true, .name = "early"}, SIZE);
    uint64_t n_full = count(&admin, "early");
    ck_assert_uint_gt(store_stats(store).bytes, SIZE * 3 / 4);

    fill((struct put){ALICE, .name = "night"}, SIZE * 2 / 5);
    uint64_t n_night = count(&admin, "night");
    fill((struct put){ALICE, .recorded = true, .name = "recorded"}, 2 * SIZE);
    ck_assert_uint_eq(count(&admin, "night"), n_night);

    fill((struct put){ALICE, .name = "day"}, 2 * SIZE);
    uint64_t n_left = count(&admin, "recorded");
    ck_assert(n_left > n_full / 8 && n_left < n_full / 3);
}

START_TEST(a_smaller_size_holds_at_once) {
    reopen(4 * SIZE);
    fill((struct put){ALICE, .name = "old"}, 3 * SIZE);
    put((struct put){ALICE, .name = "new"}, NULL);
    store_set_size(store, 2 * SIZE);
    assert_within(2 * SIZE);
    reopen(SIZE);
    assert_within(SIZE);
    ck_assert(count(&admin, "new") == 1 && count(&admin, "old") > 0);
}

START_TEST(many_users_stay_within_the_size_and_add_up) {
    unsigned n_refused = 0;

    reopen(_i ? SIZE : 16 * SIZE);
    for (uid_t uid = 1; uid <= 200; uid++) {
        if (store_segment(store, uid, false))
            put((struct put){uid, .name = "a"}, NULL);
        else
            n_refused++;
    }

    uint64_t n = count(&admin, "a");
    struct store_stats stats = store_stats(store);
    assert_within(_i ? SIZE : 16 * SIZE);
    ck_assert_uint_le(n_files("*/*.open"), 128);
    ck_assert_uint_gt(n, 0);
    ck_assert_uint_le(n + n_refused + stats.unwritten_samples, 200);
    ck_assert_uint_ge(n + n_refused + stats.unwritten_samples + stats.evicted_segments, 200);
}

START_TEST(a_full_disk_loses_only_what_did_not_fit) {
    struct rlimit limit;

    put((struct put){ALICE, .name = "before", .n = 3}, NULL);
    store_flush(store);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);

    /* Check writes to files too, so nothing is asserted under the limit. */
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){size_of("1000/*.open") + 100, limit.rlim_max});
    for (unsigned i = 0; i < 3; i++) {
        put((struct put){ALICE, .name = "lost", .n = 2, .noise = 2000}, NULL);
        store_flush(store);
    }
    setrlimit(RLIMIT_FSIZE, &limit);

    put((struct put){ALICE, .name = "after"}, NULL);
    ck_assert(count(&admin, "before") == 3 && count(&admin, "lost") == 0);
    ck_assert(count(&admin, "after") == 1 && n_files("1000/*") == 4);
    ck_assert_uint_eq(store_stats(store).unwritten_samples, 6);
    assert_within(SIZE);
}

START_TEST(unknown_files_are_counted_and_evicted) {
    g_autofree char *path = g_build_filename(store_path, "1000", "5-0.novel", NULL);
    g_autofree char *text = g_strnfill(SIZE / 4, 'x');

    put((struct put){ALICE, .name = "a"}, NULL);
    ck_assert(g_file_set_contents_full(path, text, -1, 0, 0600, NULL));
    reopen(SIZE);
    ck_assert_uint_gt(store_stats(store).bytes, SIZE / 4);
    ck_assert(count(&admin, "a") == 1 && n_files("1000/*.novel") == 1);
    fill((struct put){ALICE, .name = "b"}, SIZE);
    ck_assert_uint_eq(n_files("1000/*.novel"), 0);
}

START_TEST(too_many_segments_cost_whoever_has_most) {
    const unsigned n_max = 8192;

    reopen(64 * SIZE);
    fill((struct put){BOB, .name = "large"}, SIZE / 4);
    uint64_t n_large = count(&admin, "large");
    put((struct put){ALICE, .name = "a"}, NULL);
    for (unsigned i = 1; i <= n_max; i++) {
        g_autofree char *path = g_strdup_printf("%s/1000/%u-0.always.5-6.samples", store_path, i);

        g_assert_true(mknod(path, S_IFREG | S_IRUSR | S_IWUSR, 0) == 0);
    }
    reopen(64 * SIZE);
    ck_assert_uint_eq(n_listed((struct profile_selection){0}), n_max);
    ck_assert(n_files("1000/1-0.*") == 0 && n_files("1000/3-0.*") == 1);
    ck_assert_uint_eq(count(&(struct store_viewer){.uid = BOB}, "large"), n_large);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, fixture_set_up, fixture_tear_down);
    tcase_add_test(tests, viewers_see_what_is_theirs);
    tcase_add_test(tests, listing_goes_by_time_and_kind);
    tcase_add_test(tests, ticks_write_and_close);
    tcase_add_test(tests, looking_on_writes_nothing);
    tcase_add_test(tests, a_restart_keeps_everything);
    tcase_add_test(tests, a_crash_keeps_what_was_written);
    tcase_add_test(tests, renames_reach_open_closed_and_torn_segments);
    tcase_add_test(tests, eviction_takes_the_oldest_of_the_largest);
    tcase_add_test(tests, each_kind_has_a_budget_and_may_borrow);
    tcase_add_test(tests, a_smaller_size_holds_at_once);
    tcase_add_loop_test(tests, many_users_stay_within_the_size_and_add_up, 0, 2);
    tcase_add_test(tests, a_full_disk_loses_only_what_did_not_fit);
    tcase_add_test(tests, too_many_segments_cost_whoever_has_most);
    tcase_add_test(tests, unknown_files_are_counted_and_evicted);
}
