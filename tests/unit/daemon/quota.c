#include <fcntl.h>

#include "daemon/engine/counters.h"
#include "daemon/engine/quota.h"
#include "daemon/process/module.h"
#include "daemon/reader/memory.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "tests/unit/unit.h"

#define USER 1000
#define OTHER_USER 1001

/* Takes all that is left, and says how much that was. */
static uint64_t exhaust(struct charge *charge, uid_t uid, enum quota_kind kind) {
    for (uint64_t step = UINT64_C(1) << 40; step; step /= 2)
        quota_set(charge, uid, kind, charge->amount + step);
    return charge->amount;
}

START_TEST(users_and_kinds_have_their_own_limits) {
    struct charge own = {0}, more = {0}, others = {0}, other_kind = {0};
    uint64_t limit = exhaust(&own, USER, _i);

    ck_assert(limit > 0 && limit < UINT32_MAX);
    ck_assert(!quota_set(&more, USER, _i, 1));
    ck_assert(quota_set(&other_kind, USER, (_i + 1) % QUOTA_COUNT, 1));
    ck_assert_uint_eq(exhaust(&others, OTHER_USER, _i), limit);
}
END_TEST

START_TEST(what_is_given_back_can_be_taken_again) {
    struct charge first = {0}, second = {0};
    uint64_t limit = exhaust(&first, USER, _i);

    ck_assert(!quota_set(&first, USER, _i, limit + 1));
    ck_assert_uint_eq(first.amount, limit);
    ck_assert(quota_set(&first, USER, _i, limit - 3));
    ck_assert_uint_eq(exhaust(&second, USER, _i), 3);
    quota_refund(&first);
    quota_refund(&first);
    ck_assert_uint_eq(exhaust(&second, USER, _i), limit);
}
END_TEST

/* A process may change its uid while the daemon holds something for it. */
START_TEST(a_charge_stays_with_its_first_user) {
    struct charge charge = {0}, own = {0}, others = {0};

    ck_assert(quota_set(&charge, USER, QUOTA_SOURCES, 1));
    ck_assert(quota_set(&charge, OTHER_USER, QUOTA_SOURCES, 5));
    ck_assert_uint_eq(exhaust(&own, USER, QUOTA_SOURCES) + 5,
                      exhaust(&others, OTHER_USER, QUOTA_SOURCES));
}
END_TEST

START_TEST(a_pace_allows_a_burst_and_then_a_rate) {
    const uint64_t hour = 3600 * NS_PER_S;
    uint64_t burst = 0, later = 0;

    for (; quota_may_spend(USER, _i, hour); burst++)
        quota_spend(USER, _i, 1000, hour);
    ck_assert_uint_gt(burst, 100);
    ck_assert(quota_may_spend(OTHER_USER, _i, hour));
    ck_assert(quota_may_spend(USER, (_i + 1) % PACE_COUNT, hour));
    /* No more than one burst is ever saved up. */
    for (; quota_may_spend(USER, _i, 100 * hour); later++)
        quota_spend(USER, _i, 1000, 100 * hour);
    ck_assert_uint_eq(later, burst);
}
END_TEST

START_TEST(a_user_who_is_out_of_workers_time_is_refused_a_binary) {
    const struct stat file = {.st_ino = 1};

    quota_spend(USER, PACE_WORKER_MS, 299000, clock_now());
    ck_assert(quota_may_spend(USER, PACE_WORKER_MS, clock_now()));
    quota_spend(USER, PACE_WORKER_MS, 61000, clock_now());
    ck_assert_ptr_null(module_get(-1, &file, "/program", &(struct target){.uid = USER}));
    ck_assert_uint_eq(counters.events[EVENT_BINARIES_OVER_LIMIT], 1);
    ck_assert(quota_may_spend(USER, PACE_WORKER_MS, clock_now() + 240 * NS_PER_S));
}
END_TEST

START_TEST(nobody_depends_on_another_users_load) {
    struct module module = {MODULE_LOADING, .loader = USER, .started = clock_now() - 2 * NS_PER_S};

    ck_assert(module_serves(&module, USER) && !module_serves(&module, OTHER_USER));
    module.state = MODULE_FAILED;
    ck_assert(module_serves(&module, USER) && !module_serves(&module, OTHER_USER));
    module.state = MODULE_READY;
    ck_assert(module_serves(&module, OTHER_USER));
    module.has_debug_file = true;
    ck_assert(!module_serves(&module, OTHER_USER) && !module_serves(&module, 0));
    module.loader = 0;
    ck_assert(module_serves(&module, OTHER_USER));
}
END_TEST

/* Every runtime's reader has only this way into a target. */
START_TEST(a_pointer_loop_runs_out_of_allowance) {
    auto_close int own = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    struct memory memory = memory_over(own);
    static uint64_t ring[2];
    size_t steps = 0;

    ring[0] = (uint64_t)&ring[1];
    ring[1] = (uint64_t)&ring[0];
    for (uint64_t at = ring[0]; at; at = memory_uint(&memory, at, sizeof(at)))
        steps++;
    ck_assert(memory.failed && steps > 1000 && steps < 100000);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, users_and_kinds_have_their_own_limits, 0, QUOTA_COUNT);
    tcase_add_loop_test(tests, what_is_given_back_can_be_taken_again, 0, QUOTA_COUNT);
    tcase_add_test(tests, a_charge_stays_with_its_first_user);
    tcase_add_loop_test(tests, a_pace_allows_a_burst_and_then_a_rate, 0, PACE_COUNT);
    tcase_add_test(tests, a_user_who_is_out_of_workers_time_is_refused_a_binary);
    tcase_add_test(tests, nobody_depends_on_another_users_load);
    tcase_add_test(tests, a_pointer_loop_runs_out_of_allowance);
}
