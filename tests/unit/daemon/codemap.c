/* The code map: timed events against a model, then perf maps, layers and forks by example. */
#include "daemon/codemap/codemap.h"
#include "daemon/engine/counters.h"
#include "tests/unit/unit.h"

#define USER 1000
#define ADDRESSES 96
#define SIZE_MAX_OF_CODE 8
#define TIMES 150

static struct codemap parent, child;

static void apply(struct codemap *map, enum code_layer layer, struct code_event event,
                  const char *name) {
    event.code = code_new();
    event.code->owner.name = code_string(name, strlen(name));
    codemap_apply(map, layer, &event, USER);
    code_unref(event.code);
}

static void load(struct codemap *map, uint64_t time, uint64_t start, uint64_t end,
                 const char *name) {
    apply(map, CODE_LAYER_ANNOUNCED, (struct code_event){CODE_LOAD, time, 0, start, end - start},
          name);
}

static void unload(struct codemap *map, uint64_t time, uint64_t start, uint64_t size) {
    apply(map, CODE_LAYER_ANNOUNCED, (struct code_event){CODE_UNLOAD, time, 0, start, size}, "");
}

static void move(struct codemap *map, uint64_t time, uint64_t from, uint64_t to) {
    apply(map, CODE_LAYER_ANNOUNCED, (struct code_event){CODE_MOVE, time, 0, to, .from = from}, "");
}

/* A line of a perf map, written at some time between two readings of it. */
static void line(uint64_t earliest, uint64_t latest, uint64_t start, uint64_t end,
                 const char *name) {
    apply(&parent, CODE_LAYER_PERF_MAP,
          (struct code_event){CODE_LOAD, earliest, latest, start, end - start}, name);
}

static const char *name_at(const struct codemap *map, uint64_t address, uint64_t time) {
    const struct region *region = codemap_find(map, address, time, NULL);

    return !region ? "" : region_is_ambiguous(region, time) ? "?" : region->code->owner.name;
}

static void fork_at(uint64_t time) {
    child = (struct codemap){.parent = &parent, .forked = time};
}

/* Each address holds the time at which its code was loaded, which is also its name, or 0. */
struct cell {
    uint64_t loaded, start, end;
};
static struct cell model[TIMES][ADDRESSES];

static void model_put(struct cell *row, struct cell new) {
    for (uint64_t at = 0; at < ADDRESSES; at++) {
        if (row[at].start < new.end &&new.start < row[at].end)
            row[at] = (struct cell){0};
        if (new.loaded &&new.start <= at && at < new.end)
            row[at] = new;
    }
}

static void play_one(GRand *random, struct codemap *map, struct cell *row, uint64_t time) {
    uint64_t start = g_rand_int_range(random, 0, ADDRESSES - SIZE_MAX_OF_CODE);
    uint64_t size = g_rand_int_range(random, 0, SIZE_MAX_OF_CODE);
    struct cell old = row[g_rand_int_range(random, 0, ADDRESSES)];
    g_autofree char *name = g_strdup_printf("%ju", (uintmax_t)time);
    int choice = g_rand_int_range(random, 0, 4);

    if (choice == 0) {
        unload(map, time, start, size);
        model_put(row, (struct cell){0, start, start + MAX(size, 1)});
    } else if (choice == 1 && old.loaded) {
        move(map, time, old.start, start);
        model_put(row, (struct cell){0, old.start, old.end});
        model_put(row, (struct cell){old.loaded, start, start + old.end - old.start});
    } else {
        load(map, time, start, start + size + 1, name);
        model_put(row, (struct cell){time, start, start + size + 1});
    }
}

static void play(GRand *random, struct codemap *map, uint64_t since, uint64_t until) {
    for (uint64_t time = since; time < until; time++) {
        memcpy(model[time], model[time - 1], sizeof(model[time]));
        play_one(random, map, model[time], time);
    }
}

static void check(const struct codemap *map, uint64_t since, uint64_t until) {
    for (uint64_t time = since; time < until; time++)
        for (uint64_t at = 0; at < ADDRESSES; at++)
            if (g_ascii_strtoull(name_at(map, at, time), NULL, 10) != model[time][at].loaded)
                ck_abort_msg("\"%s\" at %ju, time %ju, not %ju", name_at(map, at, time),
                             (uintmax_t)at, (uintmax_t)time, (uintmax_t)model[time][at].loaded);
}

START_TEST(loads_moves_and_unloads_agree_with_the_model) {
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);

    play(random, &parent, 1, TIMES);
    check(&parent, 0, TIMES);
    ck_assert(codemap_prune(&parent, (struct span_horizon){TIMES / 2, CLOCK_NEVER}));
    check(&parent, TIMES / 2, TIMES);
}
END_TEST

/* The parent goes its own way after the fork, and forgets what it can. */
START_TEST(a_child_starts_from_its_parents_map_at_the_fork) {
    const uint64_t forked = TIMES / 2;
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);

    play(random, &parent, 1, TIMES);
    fork_at(forked);
    codemap_prune(&parent, (struct span_horizon){TIMES, forked, forked});
    play(random, &child, forked + 1, TIMES);
    check(&child, forked, TIMES);
}
END_TEST

START_TEST(a_child_changes_only_its_own_view) {
    bool inherited = false;

    load(&parent, 1, 100, 200, "a");
    load(&parent, 1, 200, 300, "b");
    load(&parent, 1, 300, 400, "c");
    fork_at(5);
    unload(&parent, 6, 100, 300);
    load(&parent, 6, 400, 500, "after the fork");
    load(&child, 7, 100, 110, "own");
    move(&child, 7, 200, 600);
    unload(&child, 8, 350, 0);

    ck_assert_ptr_nonnull(codemap_find(&child, 399, 7, &inherited));
    ck_assert(inherited);
    ck_assert_str_eq(name_at(&child, 100, 6), "a");
    ck_assert_str_eq(name_at(&child, 100, 9), "own");
    ck_assert_str_eq(name_at(&child, 699, 9), "b");
    for (uint64_t at = 150; at < 500; at += 100)
        ck_assert_str_eq(name_at(&child, at, 9), "");
    ck_assert_str_eq(name_at(&parent, 600, 9), "");
}
END_TEST

START_TEST(a_move_needs_the_start_of_a_region) {
    load(&parent, 1, 100, 200, "a");
    move(&parent, 2, 150, 500);
    move(&parent, 2, 300, 500);
    ck_assert_str_eq(name_at(&parent, 150, 3), "a");
    ck_assert_str_eq(name_at(&parent, 500, 3), "");
}
END_TEST

START_TEST(the_best_source_that_knows_an_address_wins) {
    load(&parent, 1, 100, 110, "announced");
    apply(&parent, CODE_LAYER_JITDUMP, (struct code_event){CODE_LOAD, 2, 0, 100, 20}, "dumped");
    line(3, 4, 100, 130, "mapped");
    ck_assert_str_eq(name_at(&parent, 105, 5), "announced");
    ck_assert_str_eq(name_at(&parent, 115, 5), "dumped");
    ck_assert_str_eq(name_at(&parent, 125, 5), "mapped");
}
END_TEST

START_TEST(a_followed_perf_map_is_in_doubt_only_between_readings) {
    line(10, 20, 100, 200, "a");
    line(30, 40, 100, 200, "b");
    ck_assert_str_eq(name_at(&parent, 150, 1), "a");
    ck_assert_str_eq(name_at(&parent, 150, 29), "a");
    ck_assert_str_eq(name_at(&parent, 150, 30), "?");
    ck_assert_str_eq(name_at(&parent, 150, 39), "?");
    ck_assert_str_eq(name_at(&parent, 150, 40), "b");
}
END_TEST

START_TEST(lines_read_together_are_in_doubt_from_the_start) {
    line(10, 20, 100, 200, "a");
    line(10, 20, 100, 200, "b");
    line(10, 20, 100, 150, "b");
    ck_assert_str_eq(name_at(&parent, 120, 1), "?");
    ck_assert_str_eq(codemap_find(&parent, 120, 1, NULL)->rival, "a");
    ck_assert_str_eq(name_at(&parent, 120, 20), "b");
}
END_TEST

START_TEST(a_repeated_line_casts_no_doubt) {
    line(10, 20, 100, 200, "a");
    line(10, 20, 100, 200, "a");
    line(30, 40, 100, 200, "a");
    ck_assert_str_eq(name_at(&parent, 150, 15), "a");
    ck_assert_str_eq(name_at(&parent, 150, 35), "a");
    ck_assert_uint_eq(codemap_count_retired(&parent), 0);
}
END_TEST

START_TEST(a_line_does_not_claim_the_past_of_code_that_its_neighbour_ended) {
    line(10, 20, 100, 200, "large");
    line(30, 40, 100, 120, "first");
    line(30, 40, 150, 170, "second");
    ck_assert_str_eq(name_at(&parent, 160, 25), "large");
    ck_assert_str_eq(name_at(&parent, 160, 40), "second");
}
END_TEST

START_TEST(past_the_quota_new_code_is_unknown_and_counted) {
    struct charge rest = {0};

    load(&parent, 1, 100, 200, "a");
    for (uint64_t step = UINT64_C(1) << 40; step; step /= 2)
        quota_set(&rest, USER, QUOTA_CODE_BYTES, rest.amount + step);
    load(&parent, 2, 100, 200, "b");
    ck_assert_str_eq(name_at(&parent, 150, 3), "");
    ck_assert_uint_eq(counters.events[EVENT_REGIONS_OVER_LIMIT], 1);

    codemap_prune(&parent, (struct span_horizon){3, CLOCK_NEVER});
    load(&parent, 4, 100, 200, "c");
    ck_assert_str_eq(name_at(&parent, 150, 5), "c");
}
END_TEST

static void clear_maps(void) {
    codemap_clear(&child);
    codemap_clear(&parent);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, clear_maps);
    tcase_add_loop_test(tests, loads_moves_and_unloads_agree_with_the_model, 0, 8);
    tcase_add_loop_test(tests, a_child_starts_from_its_parents_map_at_the_fork, 0, 8);
    tcase_add_test(tests, a_child_changes_only_its_own_view);
    tcase_add_test(tests, a_move_needs_the_start_of_a_region);
    tcase_add_test(tests, the_best_source_that_knows_an_address_wins);
    tcase_add_test(tests, a_followed_perf_map_is_in_doubt_only_between_readings);
    tcase_add_test(tests, lines_read_together_are_in_doubt_from_the_start);
    tcase_add_test(tests, a_repeated_line_casts_no_doubt);
    tcase_add_test(tests, a_line_does_not_claim_the_past_of_code_that_its_neighbour_ended);
    tcase_add_test(tests, past_the_quota_new_code_is_unknown_and_counted);
}
