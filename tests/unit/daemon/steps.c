#include "daemon/engine/steps.h"

#include "lib/base/clock.h"
#include "tests/unit/unit.h"

#define HOUR 3600
#define BOOT_WALL 1800000000

/* All in seconds. */
static int64_t now, suspended, offset = BOOT_WALL;

static void pass(int64_t seconds) {
    for (int64_t i = 0; i < seconds; i++) {
        now++;
        steps_note(now * NS_PER_S, (now + suspended) * NS_PER_S, (now + offset) * NS_PER_S);
    }
}

/* These two leave some time on either side. This one returns the file's time. */
static uint64_t write_file(void) {
    pass(5);
    uint64_t wall = (now + offset) * NS_PER_S;
    pass(5);
    return wall;
}

static int64_t start_process(void) {
    pass(5);
    int64_t start = now * (int64_t)NS_PER_S;
    pass(5);
    return start;
}

static const int64_t steps[] = {0, HOUR, -HOUR, 15, -15};

START_TEST(an_earlier_file_is_never_the_processes) {
    int64_t step = steps[_i / 2];

    pass(2 * HOUR);
    uint64_t file = write_file();
    offset += _i % 2 ? step : 0;
    int64_t start = start_process();
    offset += _i % 2 ? 0 : step;
    for (int i = 0; i < 2 * HOUR; i++) {
        pass(1);
        ck_assert(!steps_written_since(file, start));
    }
}

START_TEST(a_step_leaves_a_process_the_file_that_it_wrote_before) {
    int64_t start = start_process();
    uint64_t file = write_file();

    offset += steps[_i];
    pass(5);
    ck_assert(steps_written_since(file, start));
}

START_TEST(a_file_is_in_doubt_only_while_the_clock_repeats_itself) {
    pass(2 * HOUR);
    offset -= HOUR;
    int64_t start = start_process();
    ck_assert(!steps_written_since(write_file(), start));
    pass(HOUR);
    ck_assert(steps_written_since(write_file(), start));
}

START_TEST(setting_back_a_clock_that_booted_wrong_casts_no_doubt) {
    pass(30);
    offset -= HOUR;
    int64_t start = start_process();
    ck_assert(steps_written_since(write_file(), start));
}

START_TEST(a_file_from_the_future_or_an_earlier_boot_is_not_the_processes) {
    int64_t start = start_process();

    ck_assert(!steps_written_since((BOOT_WALL + HOUR) * NS_PER_S, start));
    ck_assert(!steps_written_since((BOOT_WALL - HOUR) * NS_PER_S, start));
    ck_assert(!steps_written_since(UINT64_MAX, start));
}

START_TEST(a_file_written_as_the_process_starts_is_its_own) {
    int64_t start = start_process();

    ck_assert(steps_written_since(BOOT_WALL * NS_PER_S + start - NS_PER_MS, start));
}

START_TEST(a_start_keeps_its_place_through_a_suspend) {
    uint64_t earlier = write_file();
    int64_t start = start_process();
    uint64_t own = write_file();

    suspended += HOUR;
    offset += HOUR;
    int64_t later = start_process();
    ck_assert_int_eq(steps_from_boot(start), start);
    ck_assert_int_eq(steps_from_boot(later + HOUR * NS_PER_S), later);
    ck_assert(steps_written_since(own, start) && !steps_written_since(earlier, start));
}

START_TEST(a_suspend_before_the_first_look_changes_no_verdict) {
    suspended += HOUR;
    offset += HOUR;
    pass(100);

    int64_t start = steps_from_boot(50 * NS_PER_S);
    ck_assert(steps_written_since((BOOT_WALL + 60) * NS_PER_S, start));
    ck_assert(!steps_written_since((BOOT_WALL + 40) * NS_PER_S, start));
}

void unit_add_tests(TCase *tests) {
    const int n_steps = sizeof(steps) / sizeof(*steps);

    tcase_add_loop_test(tests, an_earlier_file_is_never_the_processes, 0, 2 * n_steps);
    tcase_add_loop_test(tests, a_step_leaves_a_process_the_file_that_it_wrote_before, 0, n_steps);
    tcase_add_test(tests, a_file_is_in_doubt_only_while_the_clock_repeats_itself);
    tcase_add_test(tests, setting_back_a_clock_that_booted_wrong_casts_no_doubt);
    tcase_add_test(tests, a_file_from_the_future_or_an_earlier_boot_is_not_the_processes);
    tcase_add_test(tests, a_file_written_as_the_process_starts_is_its_own);
    tcase_add_test(tests, a_start_keeps_its_place_through_a_suspend);
    tcase_add_test(tests, a_suspend_before_the_first_look_changes_no_verdict);
}
