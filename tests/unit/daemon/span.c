/* Span maps against a grid that says which span had each address at each time. */
#include "daemon/codemap/span.h"
#include "tests/unit/unit.h"

#define ADDRESSES 64
#define TIMES 200

static struct span_map map;
static struct span *grid[TIMES][ADDRESSES];

static void retire_at(uint64_t address, uint64_t time) {
    struct span *old = grid[time][address];

    if (!old)
        return;
    span_map_retire(&map, old, time);
    for (uint64_t at = old->start; at < old->end; at++)
        grid[time][at] = NULL;
}

static void play(guint32 seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);

    for (uint64_t time = 1; time < TIMES; time++) {
        uint64_t start = g_rand_int_range(random, 0, ADDRESSES - 8);
        struct span span = span_new(start, start + g_rand_int_range(random, 1, 9), time);
        struct span *added = g_rand_int_range(random, 0, 4) ? g_memdup2(&span, sizeof(span)) : NULL;

        memcpy(grid[time], grid[time - 1], sizeof(grid[time]));
        for (uint64_t at = span.start; at < span.end; at++) {
            retire_at(at, time);
            grid[time][at] = added;
        }
        if (added)
            span_map_insert(&map, added);
    }
}

static void check_time(uint64_t time) {
    for (uint64_t start = 0; start + 3 <= ADDRESSES; start++) {
        struct span **wanted = &grid[time][start];
        struct span *any = span_map_find(&map, start, start + 3, time);

        if (span_map_find(&map, start, start + 1, time) != wanted[0] ||
            (any ? any != wanted[0] && any != wanted[1] && any != wanted[2]
                 : wanted[0] || wanted[1] || wanted[2]))
            ck_abort_msg("wrong span at %ju, time %ju", (uintmax_t)start, (uintmax_t)time);
    }
}

START_TEST(every_time_keeps_its_spans) {
    struct span *next = NULL;

    play(_i);
    for (uint64_t time = 0; time < TIMES; time++)
        check_time(time);
    for (uint64_t at = ADDRESSES; at-- > 0;) {
        next = grid[TIMES - 1][at] ?: next;
        ck_assert_ptr_eq(span_map_next(&map, at), next);
        ck_assert_ptr_eq(span_map_find(&map, at, at + 1, CLOCK_NEVER), grid[TIMES - 1][at]);
    }
    span_map_clear(&map, g_free);
}
END_TEST

START_TEST(pruning_keeps_recent_times_and_those_of_forks) {
    const struct span_horizon horizon = {.since = 150, .first_fork = 40, .last_fork = 50};

    play(_i);
    ck_assert(span_map_prune(&map, horizon, g_free));
    ck_assert(!span_map_prune(&map, horizon, g_free));
    for (uint64_t time = 0; time < TIMES; time++)
        if (time >= horizon.since || (time >= horizon.first_fork && time <= horizon.last_fork))
            check_time(time);
    span_map_prune(&map, (struct span_horizon){TIMES, CLOCK_NEVER}, g_free);
    ck_assert_uint_eq(span_map_count_retired(&map), 0);
    check_time(TIMES - 1);
    span_map_clear(&map, g_free);
}
END_TEST

START_TEST(history_is_capped_and_the_oldest_goes) {
    const uint64_t count = 100000;

    for (uint64_t time = 0; time < count; time++) {
        struct span *span = g_new(struct span, 1);

        *span = span_new(0, 1, time);
        span_map_insert(&map, span);
        span_map_retire(&map, span, time + 1);
    }
    ck_assert(span_map_prune(&map, (struct span_horizon){0, CLOCK_NEVER}, g_free));
    ck_assert_ptr_null(span_map_find(&map, 0, 1, 0));
    ck_assert_ptr_nonnull(span_map_find(&map, 0, 1, count - 1));
    span_map_clear(&map, g_free);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_time_keeps_its_spans, 0, 8);
    tcase_add_loop_test(tests, pruning_keeps_recent_times_and_those_of_forks, 0, 8);
    tcase_add_test(tests, history_is_capped_and_the_oldest_goes);
}
