#include "daemon/engine/quota.h"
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

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, users_and_kinds_have_their_own_limits, 0, QUOTA_COUNT);
    tcase_add_loop_test(tests, what_is_given_back_can_be_taken_again, 0, QUOTA_COUNT);
    tcase_add_test(tests, a_charge_stays_with_its_first_user);
}
