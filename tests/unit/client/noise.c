/* The statistics of --diff, on simulated runs whose truth is known. */
#include "client/diff/noise.h"

#include <glib.h>
#include <math.h>

#include "lib/base/clock.h"
#include "tests/unit/unit.h"

#define TRIALS 200
#define FUNCTIONS_MAX 1000
#define FAST NS_PER_MS
#define SLOW (20 * NS_PER_MS)

/* One run: its length, and the part of it that is sampled slowly. */
struct run {
    double seconds, slow_part;
};

static const struct scene {
    size_t n_functions;
    struct run runs[DIFF_SIDES];
} scenes[] = {
    {3, {{40}, {40}}},
    {8, {{40}, {100}}},
    {8, {{1500, 1}, {40}}},
    {50, {{600, 0.5}, {250, 0.1}}},
    {FUNCTIONS_MAX, {{150}, {100}}},
};

static uint64_t poisson(GRand *random, double mean) {
    const double large = 200;
    uint64_t count = 0;

    if (mean > large)
        return (uint64_t)llround(mean + sqrt(-2 * mean * log(1 - g_rand_double(random))) *
                                            cos(2 * M_PI * g_rand_double(random)));
    while ((mean += log(1 - g_rand_double(random))) > 0)
        count++;
    return count;
}

static void add_samples(GRand *random, struct diff_sum *sum, double ns, uint64_t period) {
    uint64_t count = poisson(random, ns / (double)period);

    if (count)
        diff_sum_add(sum, diff_sum_of(count * period, count));
}

struct outcome {
    bool slowed_marked, other_marked;
    double factor;
};

/* Function i has a share that goes as 1 / (i + 1), and `slowed` takes `extra` more than it did. */
static struct outcome compare(GRand *random, const struct scene *scene, double shrink,
                              size_t slowed, double extra) {
    struct diff_sums parts[FUNCTIONS_MAX] = {0};
    struct diff_scale scale = {0};
    double harmonic = 0, family = 0;

    for (size_t i = 0; i < scene->n_functions; i++)
        harmonic += 1.0 / (double)(i + 1);
    for (int side = 0; side < DIFF_SIDES; side++) {
        const struct run *run = &scene->runs[side];

        scale.missing[side] = run->slow_part > 0 ? SLOW : FAST;
        for (size_t i = 0; i < scene->n_functions; i++) {
            double ns = run->seconds / shrink * NS_PER_S / (double)(i + 1) / harmonic *
                        (side == DIFF_CURRENT && i == slowed ? 1 + extra : 1);

            add_samples(random, &parts[i].of[side], ns * run->slow_part, SLOW);
            add_samples(random, &parts[i].of[side], ns * (1 - run->slow_part), FAST);
        }
    }
    noise_find_scale(&scale, parts, scene->n_functions);
    for (size_t i = 0; i < scene->n_functions; i++)
        family += diff_sums_pooled(&parts[i], &scale);

    struct outcome outcome = {.factor = scale.factor};
    for (size_t i = 0; i < scene->n_functions; i++) {
        enum diff_verdict verdict = noise_judge(&scale, &parts[i], family).verdict;

        if (i == slowed && extra > 0)
            outcome.slowed_marked = verdict == DIFF_MORE;
        else
            outcome.other_marked |= verdict != DIFF_NOISE;
    }
    return outcome;
}

/* Also with a few samples in all. */
START_TEST(equal_runs_seldom_show_a_difference) {
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    const double shrinks[] = {1, 30, 1000};

    for (size_t i = 0; i < G_N_ELEMENTS(shrinks); i++) {
        unsigned marked = 0;

        for (int trial = 0; trial < TRIALS; trial++)
            marked += compare(random, &scenes[_i], shrinks[i], 0, 0).other_marked;
        ck_assert_uint_le(marked, TRIALS / 40);
    }
}

/* The first function is over half of the first scene. */
START_TEST(a_tenth_more_is_marked_alone) {
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    const struct scene *scene = &scenes[_i];
    double lengths = scene->runs[DIFF_CURRENT].seconds / scene->runs[DIFF_BASELINE].seconds;

    for (size_t slowed = 0; slowed < 2; slowed++) {
        unsigned found = 0, others = 0;
        double factors = 0;

        for (int trial = 0; trial < TRIALS; trial++) {
            struct outcome outcome = compare(random, scene, 1, slowed, 0.1);

            found += outcome.slowed_marked;
            others += outcome.other_marked;
            factors += outcome.factor;
        }
        ck_assert_uint_ge(found, TRIALS * 9 / 10);
        ck_assert_uint_le(others, TRIALS / 40);
        ck_assert_double_eq_tol(factors / TRIALS / lengths, 1, 0.005);
    }
}

/* 15 ms is under one tick at 49 Hz. */
START_TEST(a_slow_timer_may_miss_a_function) {
    struct diff_scale scale = {1, .missing = {SLOW, FAST}};
    struct diff_sums sums = {{{0}, diff_sum_of(15 * FAST, 15)}};

    ck_assert_int_eq(noise_judge(&scale, &sums, 15 * FAST).verdict, DIFF_NOISE);
    scale.missing[DIFF_BASELINE] = FAST;
    ck_assert_int_eq(noise_judge(&scale, &sums, 15 * FAST).verdict, DIFF_MORE);
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, equal_runs_seldom_show_a_difference, 0, G_N_ELEMENTS(scenes));
    tcase_add_loop_test(tests, a_tenth_more_is_marked_alone, 0, G_N_ELEMENTS(scenes));
    tcase_add_test(tests, a_slow_timer_may_miss_a_function);
}
