#include "client/diff/noise.h"

#include <glib.h>
#include <math.h>

#include "lib/base/order.h"

#define FALSE_MARK_CHANCE 0.01 /* for each of two families: self weights, and totals */

/* These three are standard deviations of the logarithm of a ratio. */
#define DRIFT 0.01     /* of one part from run to run, however many samples it has */
#define FULL_VOTE 0.05 /* a part that is known better than this gains little more say */
#define EVEN_RUNS 0.02 /* of two runs that seem to have done the same work */

#define VOTER_SAMPLES_MIN 10 /* on the thinner side, had the two been alike */
#define AGREEMENT 2.0        /* standard deviations */
#define NEWTON_STEPS 4

/* Sums, as counts of samples of one weight for each side that would vary as much. */
struct counts {
    double n[DIFF_SIDES];
    double unit[DIFF_SIDES];
};

/* One more sample, and a heavy one, keeps a side that has few or none from looking exact. */
static struct counts count(const struct diff_scale *scale, const struct diff_sums *sums) {
    struct counts counts;

    for (int side = 0; side < DIFF_SIDES; side++) {
        const struct diff_sum *own = &sums->of[side], *other = &sums->of[!side];
        double others = other->weight ? other->variance / (double)other->weight : 1;
        double extra = MAX(scale->missing[side], others);

        counts.unit[side] = (own->variance + extra * extra) / ((double)own->weight + extra);
        counts.n[side] = (double)own->weight / counts.unit[side];
    }
    return counts;
}

struct voter {
    double ratio; /* its logarithm */
    double variance;
    double vote;
};

static int compare_voters(const void *left, const void *right) {
    const struct voter *a = left, *b = right;

    return ascending(a->ratio, b->ratio);
}

static struct voter make_voter(const struct counts *counts) {
    /* Half a sample takes the bias out of the logarithm of a count. */
    double before = counts->n[DIFF_BASELINE] + 0.5, after = counts->n[DIFF_CURRENT] + 0.5;
    double variance = 1 / before + 1 / after + DRIFT * DRIFT;

    return (struct voter){
        log(after * counts->unit[DIFF_CURRENT] / (before * counts->unit[DIFF_BASELINE])), variance,
        1 / (variance + FULL_VOTE * FULL_VOTE)};
}

/* The part of the samples that falls to the current side if nothing changed but by `factor`. */
static double expected_part(const struct counts *counts, double factor) {
    double current = factor / counts->unit[DIFF_CURRENT];

    return current / (current + 1 / counts->unit[DIFF_BASELINE]);
}

static bool can_vote(const struct counts *counts, double factor) {
    double part = expected_part(counts, factor);

    return (counts->n[DIFF_BASELINE] + counts->n[DIFF_CURRENT]) * MIN(part, 1 - part) >=
           VOTER_SAMPLES_MIN;
}

static void add_voter(GArray *voters, struct counts counts) {
    struct voter voter = make_voter(&counts);

    g_array_append_val(voters, voter);
}

/* The parts that are too small to vote alone have one vote together. Sets whether all are. */
static GArray *find_voters(const struct diff_scale *scale, const struct diff_sums *parts,
                           size_t n_parts, bool *all_small) {
    GArray *voters = g_array_new(false, false, sizeof(struct voter));
    struct diff_sums whole = {0}, rest = {0};

    for (size_t i = 0; i < n_parts; i++)
        diff_sums_add(&whole, &parts[i]);

    double factor =
        ((double)whole.of[DIFF_CURRENT].weight + 1) / ((double)whole.of[DIFF_BASELINE].weight + 1);
    for (size_t i = 0; i < n_parts; i++) {
        struct counts counts = count(scale, &parts[i]);

        if (can_vote(&counts, factor))
            add_voter(voters, counts);
        else
            diff_sums_add(&rest, &parts[i]);
    }

    struct counts counts = count(scale, &rest);
    *all_small = !voters->len;
    if (*all_small || can_vote(&counts, factor))
        add_voter(voters, counts);
    g_array_sort(voters, compare_voters);
    return voters;
}

/* The weighted median, in which a ratio of 1 has as much say as the strongest voter, and ties. */
static double median(const struct voter *voters, size_t n_voters) {
    double even = 0, votes = 0, passed = 0;

    for (size_t i = 0; i < n_voters; i++) {
        even = MAX(even, voters[i].vote);
        votes += voters[i].vote;
    }

    double half = (votes + even) / 2;
    for (size_t i = 0; i < n_voters && voters[i].ratio < 0; i++)
        if ((passed += voters[i].vote) > half)
            return voters[i].ratio;
    passed = 0;
    for (size_t i = n_voters; i-- && voters[i].ratio > 0;)
        if ((passed += voters[i].vote) > half)
            return voters[i].ratio;
    return 0;
}

void noise_find_scale(struct diff_scale *scale, const struct diff_sums *parts, size_t n_parts) {
    bool all_small;
    g_autoptr(GArray) found = find_voters(scale, parts, n_parts, &all_small);
    const struct voter *voters = (void *)found->data;
    double middle = all_small ? voters->ratio : median(voters, found->len);
    double sum = 0, precision = middle == 0 ? 1 / (EVEN_RUNS * EVEN_RUNS) : 0;

    for (size_t i = 0; i < found->len; i++) {
        if (fabs(voters[i].ratio - middle) <= AGREEMENT * sqrt(voters[i].variance)) {
            sum += voters[i].ratio / voters[i].variance;
            precision += 1 / voters[i].variance;
        }
    }
    scale->factor = exp(sum / precision);
    scale->variance = 1 / precision;
}

/* The standard score that is passed, in either direction, with this small chance. */
static double critical_score(double chance) {
    double score = sqrt(-2 * log(chance));

    for (int step = 0; step < NEWTON_STEPS; step++) {
        double tails = erfc(score / M_SQRT2),
               slope = M_2_SQRTPI / M_SQRT2 * exp(-score * score / 2);

        score += log(tails / chance) * tails / slope;
    }
    return score;
}

static double deviance(double seen, double expected) {
    return seen > 0 ? 2 * seen * log(seen / expected) : 0;
}

struct diff_amount noise_judge(const struct diff_scale *scale, const struct diff_sums *sums,
                               double family) {
    struct diff_amount amount = {{sums->of[DIFF_BASELINE].weight, sums->of[DIFF_CURRENT].weight}};
    struct counts counts = count(scale, sums);
    double n = counts.n[DIFF_BASELINE] + counts.n[DIFF_CURRENT];

    if (n == 0)
        return amount;
    amount.change =
        (double)amount.weight[DIFF_CURRENT] - scale->factor * (double)amount.weight[DIFF_BASELINE];

    /* The likelihood ratio of a binomial split, which holds for small counts too. */
    double part = expected_part(&counts, scale->factor), spread = n * part * (1 - part);
    double square = deviance(counts.n[DIFF_CURRENT], n * part) +
                    deviance(counts.n[DIFF_BASELINE], n * (1 - part));
    /* Near no change that is lost to rounding, and the normal approximation is its limit. */
    double deviation = square > 1e-3 ? fabs(amount.change) / sqrt(square)
                                     : sqrt(spread) * counts.unit[DIFF_CURRENT] / (1 - part);
    double share = MIN(diff_sums_pooled(sums, scale) / family, 1);

    amount.noise = critical_score(FALSE_MARK_CHANCE * share) * deviation *
                   sqrt(1 + (scale->variance + DRIFT * DRIFT) * spread);
    amount.noise = MAX(amount.noise, scale->least);
    if (fabs(amount.change) > amount.noise)
        amount.verdict = amount.change > 0 ? DIFF_MORE : DIFF_LESS;
    return amount;
}

double noise_interest(const struct diff_amount *amount) {
    double size = fabs(amount->change);

    return size ? size * size / (size + amount->noise) : 0;
}
