/* Resetting and shrinking, and what can meet them. A job is not done until the loop has run. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/profile/block.h"
#include "tests/unit/store/fixture.h"

#define SIZE STORE_SIZE_MIN
#define PENDING 1

struct answer {
    int result;
    uint64_t n_deleted;
};

static void on_done(void *context, int result, uint64_t n_deleted) {
    *(struct answer *)context = (struct answer){result, n_deleted};
}

static void start_reset(const struct store_viewer *viewer, uint32_t pid, struct answer *answer) {
    struct profile_selection selection = {
        .pids = g_array_append_val(g_array_new(FALSE, FALSE, sizeof(pid)), pid)};

    answer->result = PENDING;
    store_reset(store, viewer, &selection, on_done, answer);
    g_assert_cmpint(answer->result, ==, PENDING);
}

static uint64_t reset(const struct store_viewer *viewer, uint32_t pid) {
    struct answer answer;

    start_reset(viewer, pid, &answer);
    wait_for_jobs();
    ck_assert_int_eq(answer.result, 0);
    return answer.n_deleted;
}

/* Many samples of one stack, which shrink well. Returns how many. */
static uint64_t fill_with_times(uint32_t pid) {
    uint64_t n = 0;

    for (; store_stats(store).bytes < SIZE * 4 / 5; n += 4000) {
        put((struct put){ALICE, .pid = pid, .name = "busy", .n = 4000}, NULL);
        store_flush(store);
    }
    return n;
}

/* Returns with the first shrink under way. */
static void start_shrink(void) {
    reopen(SIZE);
    store_tick(store, clock_now());
    ck_assert_uint_eq(n_files("*/*.new"), 1);
}

START_TEST(reset_deletes_the_viewers_selected_samples_and_their_names) {
    put((struct put){ALICE, .pid = 1, .name = "doomed", .n = 3, .noise = 16000}, NULL);
    put((struct put){ALICE, .pid = 2, .name = "kept", .n = 4}, NULL);
    put((struct put){BOB, .pid = 1, .name = "bobs", .n = 5}, NULL);
    store_flush(store);

    uint64_t before = store_stats(store).bytes;
    ck_assert_uint_eq(reset(&(struct store_viewer){.uid = ALICE}, 1), 3);
    ck_assert_uint_le(store_stats(store).bytes, before - 8192);
    for (unsigned round = 0; round < 2; round++, reopen(SIZE)) {
        ck_assert(count(&admin, "doomed") == 0 && count(&admin, "kept") == 4);
        ck_assert_uint_eq(count(&admin, "schedule"), 9);
        ck_assert_uint_eq(count(&(struct store_viewer){.uid = ALICE}, "[kernel]"), 4);
    }
    ck_assert_uint_eq(reset(&admin, 3), 0);
    ck_assert_uint_eq(reset(&admin, 1), 5);
    ck_assert(n_files("1001") == 0 && n_files("*/*") == 2);
    assert_within(SIZE);
}

START_TEST(reset_spares_later_samples) {
    struct answer answer;

    put((struct put){ALICE, .pid = 1, .name = "before"}, NULL);
    start_reset(&admin, 1, &answer);
    put((struct put){ALICE, .pid = 1, .name = "after"}, NULL);
    wait_for_jobs();
    ck_assert(answer.n_deleted == 1 && count(&admin, "after") == 1);
}

START_TEST(renames_hold_before_during_and_after_a_reset) {
    struct profile_rename renames[3];
    struct answer answer;
    uint64_t serial;

    put((struct put){ALICE, .pid = 1, .name = "doomed"}, &serial);
    renames[0] = put((struct put){ALICE, .pid = 2, .name = "a", .n = 1}, NULL);
    renames[1] = put((struct put){ALICE, .pid = 2, .name = "b", .n = 2}, NULL);
    renames[2] = put((struct put){ALICE, .pid = 2, .name = "c", .n = 4}, NULL);
    put((struct put){ALICE, .pid = 2, .name = "d", .n = 8}, NULL);

    ck_assert_int_eq(store_rename(store, serial, &renames[0], 1), 0);
    start_reset(&admin, 1, &answer);
    ck_assert_int_eq(store_rename(store, serial, &renames[1], 1), 0);
    wait_for_jobs();
    ck_assert(answer.n_deleted == 1 && count(&admin, "late") == 3);
    ck_assert_int_eq(store_rename(store, serial, &renames[2], 1), 0);
    ck_assert(count(&admin, "late") == 7 && count(&admin, "d") == 8);
}

START_TEST(resets_queue_up_to_a_limit) {
    struct answer answers[18];

    for (uint32_t pid = 0; pid < G_N_ELEMENTS(answers); pid++)
        put((struct put){ALICE, .pid = pid, .name = "a"}, NULL);
    for (uint32_t pid = 0; pid < G_N_ELEMENTS(answers); pid++)
        start_reset(&admin, pid, &answers[pid]);
    wait_for_jobs();
    for (size_t i = 0; i < G_N_ELEMENTS(answers); i++)
        ck_assert(i < 16 ? answers[i].n_deleted == 1 : answers[i].result == -EBUSY);
    ck_assert_uint_eq(count(&admin, "a"), 2);
}

START_TEST(a_reset_in_a_full_store_evicts_nothing) {
    fill((struct put){ALICE, .pid = 2, .name = "kept"}, SIZE);
    put((struct put){ALICE, .pid = 2, .name = "kept"}, NULL);
    put((struct put){ALICE, .pid = 1, .name = "doomed"}, NULL);

    uint64_t n_kept = count(&admin, "kept");
    ck_assert_uint_eq(reset(&admin, 1), 1);
    ck_assert_uint_eq(count(&admin, "kept"), n_kept);
}

START_TEST(eviction_meets_a_reset) {
    struct answer answer;

    put((struct put){ALICE, .pid = 1, .name = "doomed"}, NULL);
    put((struct put){ALICE, .pid = 2, .name = "evicted"}, NULL);
    start_reset(&admin, 1, &answer);
    fill((struct put){ALICE, .pid = 2, .name = "new"}, SIZE);
    wait_for_jobs();
    ck_assert_int_eq(answer.result, 0);
    ck_assert(count(&admin, "doomed") == 0 && count(&admin, "evicted") == 0);
    assert_within(SIZE);
}

START_TEST(a_smaller_size_meets_a_reset) {
    struct answer answer;

    reopen(8 * SIZE);
    put((struct put){ALICE, .pid = 1, .name = "doomed"}, NULL);
    put((struct put){ALICE, .pid = 2, .name = "kept"}, NULL);
    start_reset(&admin, 1, &answer);
    store_set_size(store, SIZE);
    ck_assert_uint_eq(n_files("*/*.new"), 0);
    wait_for_jobs();
    ck_assert(answer.result == 0 && answer.n_deleted == 1 && count(&admin, "kept") == 1);
}

START_TEST(a_reset_on_a_full_disk_fails_and_loses_nothing) {
    struct answer answer;
    struct rlimit limit;

    put((struct put){ALICE, .pid = 1, .name = "a"}, NULL);
    put((struct put){ALICE, .pid = 2, .name = "a"}, NULL);
    store_flush(store);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){50, limit.rlim_max});
    start_reset(&admin, 1, &answer);
    wait_for_jobs();
    setrlimit(RLIMIT_FSIZE, &limit);
    ck_assert(answer.result == -EFBIG && answer.n_deleted == 0);
    ck_assert(count(&admin, "a") == 2 && n_files("*/*") == 2);
}

START_TEST(a_later_releases_segment_is_left_alone) {
    g_autoptr(GByteArray) header = g_byte_array_new();
    struct answer answer;
    uint64_t serial;
    struct profile_rename rename = put((struct put){ALICE, .pid = 1, .name = "later"}, &serial);

    put((struct put){ALICE, .pid = 2, .name = "later", .n = 4000}, NULL);
    reopen(SIZE);

    g_auto(GStrv) paths = files("*/*.samples");
    auto_close int fd = open(paths[0], O_WRONLY | O_CLOEXEC);
    block_put_segment_header(header, 1u << 9);
    ck_assert_int_eq(fd_write_all(fd, header->data, header->len), 0);

    ck_assert_int_eq(store_rename(store, serial, &rename, 1), -EPROTONOSUPPORT);
    start_reset(&admin, 1, &answer);
    fill_with_times(3);
    settle(0);
    ck_assert_int_eq(answer.result, -EPROTONOSUPPORT);
    ck_assert(count(&admin, "later") == 4001 && access(paths[0], F_OK) == 0);
    fill((struct put){ALICE, .name = "new"}, SIZE);
    ck_assert_uint_eq(count(&admin, "later"), 0);
}

START_TEST(a_crash_in_a_rewrite_leaves_one_copy) {
    put((struct put){ALICE, .pid = 1, .name = "doomed"}, NULL);
    put((struct put){ALICE, .pid = 2, .name = "kept"}, NULL);
    reopen(SIZE);

    g_auto(GStrv) old = files("1000/*");
    g_autofree char *aside = g_build_filename(store_path, "aside", NULL);
    g_autofree char *unfinished =
        g_strdup_printf("%.*s-2.always.new", (int)(strstr(old[0], "-0.always") - old[0]), old[0]);
    ck_assert_int_eq(link(old[0], aside), 0);
    ck_assert_uint_eq(reset(&admin, 1), 1);
    ck_assert(rename(aside, old[0]) == 0 && g_file_set_contents(unfinished, "half", -1, NULL));
    reopen(SIZE);
    ck_assert(count(&admin, "doomed") == 0 && count(&admin, "schedule") == 1);
    ck_assert_uint_eq(n_files("1000/*"), 2);
}

START_TEST(old_segments_shrink_before_they_go) {
    uint64_t serial, n = 0;
    struct profile_rename rename = put((struct put){ALICE, .pid = 1, .name = "first"}, &serial);

    for (; n < SIZE / 2; n += 4000) {
        put((struct put){ALICE, .pid = 2, .name = "busy", .n = 4000}, NULL);
        settle(STORE_FLUSH_AGE_NS);
        assert_within(SIZE);
    }
    ck_assert(n_files("*/*.totals") > 0 && n_files("*/*.samples") > 0);
    ck_assert_uint_eq(store_stats(store).evicted_segments, 0);
    ck_assert_int_eq(store_rename(store, serial, &rename, 1), -ENOENT);
    reopen(SIZE);
    ck_assert(count(&admin, "busy") == n && count(&admin, "schedule") == n + 1);
    ck_assert(reset(&admin, 1) == 1 && count(&admin, "busy") == n);
    ck_assert_int_eq(store_rename(store, serial, &rename, 1), -ENOENT);
}

START_TEST(a_segment_that_would_not_shrink_stays_whole) {
    reopen(4 * SIZE);
    fill((struct put){ALICE, .name = "names"}, 4 * SIZE);
    settle(0);
    ck_assert(n_files("*/*.totals") == 0 && n_files("*/*.new") == 0);
    assert_within(4 * SIZE);
}

START_TEST(a_rename_and_a_reset_meet_a_shrink) {
    uint64_t serial;
    struct profile_rename rename = put((struct put){ALICE, .pid = 1, .name = "a"}, &serial);

    put((struct put){ALICE, .pid = 2, .name = "doomed"}, NULL);
    uint64_t n = fill_with_times(3);
    start_shrink();
    ck_assert_int_eq(store_rename(store, serial, &rename, 1), 0);
    wait_for_jobs();
    start_shrink();
    ck_assert_uint_eq(reset(&admin, 2), 1);
    ck_assert_uint_eq(n_files("*/*.totals"), 1);
    ck_assert(count(&admin, "late") == 1 && count(&admin, "busy") == n);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, fixture_set_up, fixture_tear_down);
    tcase_add_test(tests, reset_deletes_the_viewers_selected_samples_and_their_names);
    tcase_add_test(tests, reset_spares_later_samples);
    tcase_add_test(tests, renames_hold_before_during_and_after_a_reset);
    tcase_add_test(tests, resets_queue_up_to_a_limit);
    tcase_add_test(tests, a_reset_in_a_full_store_evicts_nothing);
    tcase_add_test(tests, eviction_meets_a_reset);
    tcase_add_test(tests, a_smaller_size_meets_a_reset);
    tcase_add_test(tests, a_reset_on_a_full_disk_fails_and_loses_nothing);
    tcase_add_test(tests, a_later_releases_segment_is_left_alone);
    tcase_add_test(tests, a_crash_in_a_rewrite_leaves_one_copy);
    tcase_add_test(tests, old_segments_shrink_before_they_go);
    tcase_add_test(tests, a_segment_that_would_not_shrink_stays_whole);
    tcase_add_test(tests, a_rename_and_a_reset_meet_a_shrink);
}
