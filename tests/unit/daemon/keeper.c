/* What the keeper holds while no copy ever finishes, which a target can arrange. */
#include "daemon/process/process.h"
#include "tests/unit/unit.h"

#define USER 1000
#define OTHER_USER 1001
#define WAITING_MAX (16 << 20)
#define PROCESSES 20
#define SAMPLES 100000

/* Returns how many versions the process now waits for. */
static guint sample(struct process *process, uint64_t id, uint64_t size) {
    struct code *code = code_new();

    code->tier = PROFILE_TIER_OPTIMIZED;
    keeper_add_late(process, 1, &(struct version){id, code, .size = size});
    code_unref(code);
    return process->keeper.wanted.length;
}

START_TEST(a_queue_that_samples_pay_for_still_ends) {
    struct process process = {.target.uid = USER, .backlog.recordings = 1};
    const uint64_t size = 500;
    guint waiting = 0;

    for (uint64_t id = 1; id <= SAMPLES; id++)
        waiting = sample(&process, id, size);
    ck_assert(waiting > WAITING_MAX / size / 4 && waiting < WAITING_MAX / size);
    keeper_clear(&process.keeper);
}

START_TEST(new_processes_bring_their_user_no_more) {
    g_autofree struct process *processes = g_new0(struct process, PROCESSES);
    struct process others = {.target.uid = OTHER_USER};
    const uint64_t size = 2 << 20;
    guint waiting = 0;

    for (int i = 0; i < PROCESSES; i++) {
        processes[i].target.uid = USER;
        waiting += sample(&processes[i], 1, size);
    }
    ck_assert_uint_eq(waiting, WAITING_MAX / size - 1);
    ck_assert_uint_eq(sample(&others, 1, size), 1);
    keeper_clear(&others.keeper);
    for (int i = 0; i < PROCESSES; i++)
        keeper_clear(&processes[i].keeper);
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, a_queue_that_samples_pay_for_still_ends);
    tcase_add_test(tests, new_processes_bring_their_user_no_more);
}
