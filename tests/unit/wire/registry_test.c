/* Reclaiming, the cap, and readers that keep up, lag, come late or are lied to. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agents/libjitprof/registry.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "tests/unit/wire/support.h"

#define CALLS_PER_LAP (SMALL_RING / 64) /* or somewhat more than a lap */
#define FILLER_START (UINT64_C(1) << 32)

static struct model truth;
static struct churn churn = {.model = &truth, .from = 64, .size = MODEL_BYTES - 64, .seed = 1};

START_TEST(reader_that_keeps_up_misses_nothing) {
    int fd = session_start_registry(SMALL_RING);
    g_autoptr(Follower) follower = follower_new(fd, 0);
    uint32_t loads = 0;

    for (int round = 0; round < 400; round++) {
        churn_run(&churn, 100);
        follower_read(follower);
        ck_assert(model_equal(&follower->model, &truth));
        assert_newcomer_learns(fd, &truth);
        for (size_t i = 0; i < follower->events->len; i++)
            loads += g_array_index(follower->events, struct code_event, i).kind == CODE_LOAD;
    }
    ck_assert(!churn.failures && !follower->missed);
    ck_assert_uint_eq(loads, churn.last_id);
}

START_TEST(reader_that_lags_gives_no_wrong_name) {
    g_autoptr(Follower) follower = follower_new(session_start_registry(SMALL_RING), 0);

    announce_at(0, 8, 1);
    announce_at(8, 8, 2);
    announce_at(16, 8, 3);
    follower_read(follower);
    uint64_t unloaded = clock_now();
    jitprof_unload((void *)8, 0);
    uint64_t moved = clock_now();
    jitprof_move((void *)16, (void *)32, 8);
    uint64_t moved_by = clock_now();
    churn_run(&churn, 3 * CALLS_PER_LAP);
    model_load(&truth, 0, 8, 1);
    model_load(&truth, 32, 8, 3);

    follower_read(follower);
    ck_assert(model_equal(&follower->model, &truth));
    ck_assert_uint_gt(follower->missed, 2 * CALLS_PER_LAP);
    ck_assert_uint_lt(follower->missed, 4 * CALLS_PER_LAP);

    const struct code_event *events = (void *)follower->events->data;
    ck_assert(events->kind == CODE_UNLOAD && events->size == UINT64_MAX);
    ck_assert_uint_le(events->time, unloaded);
    for (size_t i = 1; i < follower->events->len; i++) {
        if (events[i].address == 0)
            ck_assert_uint_eq(events[i].time, events->time);
        else if (events[i].address == 32)
            ck_assert(moved <= events[i].time && events[i].time <= moved_by);
        else
            ck_assert_uint_ge(events[i].time, moved_by);
    }
}

START_TEST(reader_may_lag_by_any_amount) {
    g_autoptr(Follower) follower = follower_new(session_start_registry(SMALL_RING), 0);

    for (unsigned calls = 1; calls < 2 * CALLS_PER_LAP; calls += calls / 16 + 1) {
        churn_run(&churn, calls);
        follower_read(follower);
        ck_assert(model_equal(&follower->model, &truth));
    }
    ck_assert(!churn.failures && follower->missed);
}

START_TEST(pages_are_given_back) {
    int fd = session_start_registry(0);
    struct stat status;

    for (int round = 0; round < 50; round++) {
        churn_run(&churn, 10000);
        ck_assert_int_eq(fstat(fd, &status), 0);
        ck_assert_int_le(status.st_blocks * S_BLKSIZE, 5 << 20);
    }
    ck_assert_uint_eq(churn.failures, 0);
    assert_newcomer_learns(fd, &truth);
}

static uint32_t fill_registry(void) {
    uint32_t count = 0;
    int error;

    while (!(error = announce_at(FILLER_START + count, 1, 1)))
        count++;
    ck_assert_int_eq(error, -ENOSPC);
    return count;
}

START_TEST(full_registry_keeps_its_names_but_none_over_new_code) {
    int fd = session_start_registry(SMALL_RING);
    uint64_t entry_size = registry_entry_size(32 + 5 + strlen(code_at(0, 1, 1).owner.name) + 9);

    announce_at(0, 8, 1);
    announce_at(8, 8, 1);
    ck_assert_uint_gt((2 + fill_registry()) * entry_size, SMALL_RING / 8);
    g_autoptr(Follower) follower = follower_new(fd, 0);
    ck_assert_int_eq(announce_at(8, 8, 2), -ENOSPC);
    ck_assert_int_eq(jitprof_move((void *)0, (void *)16, 8), 0);
    model_load(&truth, 16, 8, 1);
    follower_read(follower);
    ck_assert(model_equal(&follower->model, &truth));
    ck_assert_uint_eq(follower->missed, 2);

    for (int i = 0; i < 4 * CALLS_PER_LAP; i++)
        announce_at(2 * FILLER_START + i, 1, 1);
    assert_newcomer_learns(fd, &truth);
}

/* Once by one large range, and once region by region. */
START_TEST(full_registry_recovers) {
    int fd = session_start_registry(SMALL_RING);

    for (int round = 0; round < 10; round++) {
        uint32_t count = fill_registry();

        for (uint32_t i = 0; i < (_i ? count : 1); i++)
            ck_assert_int_eq(jitprof_unload((void *)(FILLER_START + i), _i ? 0 : count), 0);
        churn_run(&churn, 1000);
        ck_assert_uint_eq(churn.failures, 0);
        assert_newcomer_learns(fd, &truth);
    }
}

START_TEST(stalled_sweep_costs_names_but_gives_no_wrong_one) {
    int fd = session_start_registry(SMALL_RING), error;
    struct registry *registry = registry_get(&error);
    g_autoptr(Follower) follower = follower_new(fd, 0);

    announce_at(0, 8, 1);
    follower_read(follower);
    registry->sweep_due = UINT64_MAX;
    churn_run(&churn, 2 * CALLS_PER_LAP);
    ck_assert_int_eq(jitprof_unload((void *)0, 8), -ENOSPC);
    registry->sweep_due = 0;
    /* This one finds no room either, and then does the sweep. */
    ck_assert_int_eq(jitprof_unload((void *)0, 8), -ENOSPC);

    truth = (struct model){0};
    churn.failures = 0;
    churn_run(&churn, 10);
    follower_read(follower);
    ck_assert(model_equal(&follower->model, &truth) && follower->missed);
    churn_run(&churn, CALLS_PER_LAP);
    ck_assert_uint_eq(churn.failures, 0);
    assert_newcomer_learns(fd, &truth);
}

static int file_of(const void *data, size_t size) {
    int fd = memfd_create("forged", 0);

    ck_assert_int_eq(fd_write_all(fd, data, size), 0);
    return fd;
}

/* Returns what the last read did. */
static int read_to_the_end(int fd, struct source_batch *batch) {
    struct source *source = registry_source_new(fd, 0);
    int error;

    do
        error = source->read(source, batch);
    while (!error && batch->more);
    source->free(source);
    return error;
}

START_TEST(damaged_registry_is_survived) {
    g_autofree uint8_t *file = g_malloc(REGISTRY_RING_OFFSET + SMALL_RING);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int fd = session_start_registry(SMALL_RING);
    uint64_t malformed = 0, refused = 0;

    churn_run(&churn, 500);
    for (int round = 0; round < 500; round++) {
        size_t size = fd_read_at(fd, file, REGISTRY_RING_OFFSET + SMALL_RING, 0);
        size_t head = ((struct registry_header *)file)->head;
        g_autoptr(GArray) events = code_events_new();
        struct source_batch batch = {.events = events};

        for (int i = 0; i < 100; i++)
            file[REGISTRY_RING_OFFSET + g_rand_int(random) % head] = g_rand_int(random);
        if (round % 2)
            file[g_rand_int(random) % sizeof(struct registry_header)] = g_rand_int(random);
        if (round % 10 == 0)
            size = g_rand_int(random) % head;
        refused += read_to_the_end(file_of(file, size), &batch) < 0;
        malformed += batch.malformed;
    }
    ck_assert(malformed && refused);
}

START_TEST(one_read_of_an_endless_gap_is_bounded) {
    struct registry_header header = {.magic = REGISTRY_MAGIC,
                                     .ring_size = REGISTRY_RING_MAX,
                                     .salt = UINT64_MAX / 3,
                                     .head = REGISTRY_RING_MAX};
    int fd = file_of(&header, sizeof(header));
    g_autoptr(GArray) events = code_events_new();
    struct source_batch batch = {.events = events};

    ck_assert_int_eq(ftruncate(fd, REGISTRY_RING_OFFSET + REGISTRY_RING_MAX), 0);
    struct source *source = registry_source_new(fd, 0);
    ck_assert_int_eq(source->read(source, &batch), 0);
    ck_assert(batch.more && batch.missed && !events->len);
    source->free(source);
}

START_TEST(other_files_are_not_recognised) {
    ck_assert(!registry_recognise(file_of("", 0)));
    ck_assert(!registry_recognise(file_of("7f00 10 a perf map\n", 19)));
}

void unit_add_tests(TCase *tests) {
    session_add_fixture(tests);
    tcase_add_test(tests, reader_that_keeps_up_misses_nothing);
    tcase_add_test(tests, reader_that_lags_gives_no_wrong_name);
    tcase_add_test(tests, reader_may_lag_by_any_amount);
    tcase_add_test(tests, pages_are_given_back);
    tcase_add_test(tests, full_registry_keeps_its_names_but_none_over_new_code);
    tcase_add_loop_test(tests, full_registry_recovers, 0, 2);
    tcase_add_test(tests, stalled_sweep_costs_names_but_gives_no_wrong_one);
    tcase_add_test(tests, damaged_registry_is_survived);
    tcase_add_test(tests, one_read_of_an_endless_gap_is_bounded);
    tcase_add_test(tests, other_files_are_not_recognised);
}
