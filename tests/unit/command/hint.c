#include "client/command/hint.h"

#include "lib/base/log.h"
#include "tests/unit/unit.h"

enum {
    NO_HINT = 1,
    HINT
};

static int n_warnings;

static void count_warning(const char *message) {
    n_warnings++;
}

/* One process has three samples, with these of its descriptions. */
static int warnings_after(uint32_t first, uint32_t second, uint32_t third) {
    const struct profile_process processes[] = {
        [NO_HINT] = {.pid = 7, .comm = "node", .runtime = "V8", .hint = ""},
        [HINT] = {.pid = 7, .comm = "node", .runtime = "V8", .hint = "Start it with a switch."},
    };
    const struct profile_thread threads[] = {[NO_HINT] = {NO_HINT}, [HINT] = {HINT}};
    const struct profile_sample samples[] = {
        {.time = 1, .thread = first}, {.time = 2, .thread = second}, {.time = 3, .thread = third}};
    g_autoptr(Hints) hints = hints_new();

    n_warnings = 0;
    log_set_writer(count_warning);
    hints_add(hints, &(struct profile_batch){.processes = processes,
                                             .n_processes = G_N_ELEMENTS(processes),
                                             .threads = threads,
                                             .samples = samples,
                                             .n_samples = G_N_ELEMENTS(samples)});
    hints_warn(hints);
    return n_warnings;
}

START_TEST(the_latest_sample_decides) {
    ck_assert_int_eq(warnings_after(HINT, HINT, NO_HINT), 0);
    ck_assert_int_eq(warnings_after(NO_HINT, HINT, NO_HINT), 0);
    ck_assert_int_eq(warnings_after(HINT, NO_HINT, HINT), 1);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, the_latest_sample_decides);
}
