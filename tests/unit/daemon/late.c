/* The limits on stored frames that wait for a later name. */
#include "daemon/codemap/late.h"
#include "daemon/engine/counters.h"
#include "tests/unit/unit.h"

#define USER 1000
#define OTHER_USER 1001
#define PER_PROCESS 40000
#define PER_USER 200000

/* Returns how many of them were refused. */
static uint64_t watch(struct late *late, uid_t uid, uint32_t count) {
    uint64_t before = counters.events[EVENT_LATE_FRAMES_OVER_LIMIT];

    for (uint32_t frame = 1; frame <= count; frame++)
        late_watch(late, frame, frame, false, uid);
    return counters.events[EVENT_LATE_FRAMES_OVER_LIMIT] - before;
}

START_TEST(a_full_process_makes_room_in_its_next_segment) {
    struct late late = {0};

    late_advance(&late, 1, 1);
    ck_assert_uint_eq(watch(&late, USER, PER_PROCESS + 3), 3);
    late_advance(&late, 2, 2);
    ck_assert_uint_eq(watch(&late, USER, PER_PROCESS), 1);
    late_clear(&late);
}

START_TEST(a_full_user_leaves_room_for_others) {
    struct late full[PER_USER / PER_PROCESS] = {0}, next = {0}, others = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(full); i++)
        ck_assert_uint_eq(watch(&full[i], USER, PER_PROCESS), 0);
    ck_assert_uint_eq(watch(&next, USER, 3), 3);
    ck_assert_uint_eq(watch(&others, OTHER_USER, 3), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(full); i++)
        late_clear(&full[i]);
    ck_assert_uint_eq(watch(&next, USER, 3), 0);
    late_clear(&next);
    late_clear(&others);
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, a_full_process_makes_room_in_its_next_segment);
    tcase_add_test(tests, a_full_user_leaves_room_for_others);
}
