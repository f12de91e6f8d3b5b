/*
 * The statistics of a comparison: by what factor two profiles differ as a whole, and whether a part
 * of them differs by more than sampling explains. docs/diff.md has the reasoning.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum diff_side {
    DIFF_BASELINE,
    DIFF_CURRENT,
    DIFF_SIDES,
};

enum diff_verdict {
    DIFF_NOISE, /* within sampling noise */
    DIFF_MORE,
    DIFF_LESS,
};

/* Some samples of one side. */
struct diff_sum {
    uint64_t weight;
    double variance; /* of that weight */
};

/* The samples that stand for the same thing on each side. */
struct diff_sums {
    struct diff_sum of[DIFF_SIDES];
};

struct diff_scale {
    double factor;              /* the baseline is multiplied by it */
    double variance;            /* of its logarithm */
    double missing[DIFF_SIDES]; /* the weight of a sample that a side just failed to take */
    double least;               /* no change that is smaller is beyond noise */
};

struct diff_amount {
    uint64_t weight[DIFF_SIDES]; /* as recorded */
    double change;               /* the current weight, less the scaled baseline */
    double noise;                /* a change that is no larger is DIFF_NOISE */
    enum diff_verdict verdict;
};

/* `count` samples that have this weight together. */
static inline struct diff_sum diff_sum_of(uint64_t weight, uint32_t count) {
    return (struct diff_sum){weight, (double)weight * (double)weight / count};
}

static inline void diff_sum_add(struct diff_sum *to, struct diff_sum more) {
    to->weight += more.weight;
    to->variance += more.variance;
}

static inline void diff_sums_add(struct diff_sums *to, const struct diff_sums *more) {
    for (int side = 0; side < DIFF_SIDES; side++)
        diff_sum_add(&to->of[side], more->of[side]);
}

/* Both sides together, in the current one's terms. */
static inline double diff_sums_pooled(const struct diff_sums *sums,
                                      const struct diff_scale *scale) {
    return (double)sums->of[DIFF_BASELINE].weight * scale->factor +
           (double)sums->of[DIFF_CURRENT].weight;
}

/* For sorting: the size of the change, discounted by how much of it noise could be. */
double noise_interest(const struct diff_amount *amount);

/* Sets the factor that most of `parts` agree on, and its variance. No sample is in two of them. */
void noise_find_scale(struct diff_scale *scale, const struct diff_sums *parts, size_t n_parts);

/*
 * `family` is the sum of diff_sums_pooled() over all that is judged alike, shown or not. They share
 * one chance of a false mark, each in proportion to its size.
 */
struct diff_amount noise_judge(const struct diff_scale *scale, const struct diff_sums *sums,
                               double family);
