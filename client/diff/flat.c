#include <math.h>

#include "client/diff/diff.h"
#include "lib/base/order.h"

#define CAUSE_TOLERANCE 0.25

/* Turns sums by entry into sums by owner, and gives the size of their family. */
static struct diff_sums *by_owner(const struct diff *diff, const GArray *by_entry, double *family) {
    struct diff_sums *sums = g_new0(struct diff_sums, diff->matching.owners->len);

    *family = 0;
    for (guint entry = 0; entry < by_entry->len; entry++) {
        const struct diff_sums *own = &g_array_index(by_entry, struct diff_sums, entry);

        *family += diff_sums_pooled(own, &diff->scale);
        for (int side = 0; side < DIFF_SIDES; side++)
            if (own->of[side].weight)
                diff_sum_add(&sums[diff->matching.owner_of[side][entry]].of[side], own->of[side]);
    }
    return sums;
}

/* Of what is beyond noise, what changed by itself comes before what calls it. */
static int rank(const struct diff_row *row) {
    static const int ranks[] = {[DIFF_MORE] = 0, [DIFF_LESS] = 2, [DIFF_NOISE] = 4};

    return ranks[diff_row_verdict(row)] + !row->self.verdict;
}

static double interest(const struct diff_row *row) {
    if (row->self.verdict)
        return fabs(row->self.change);
    return MAX(noise_interest(&row->self), noise_interest(&row->total));
}

static int compare_rows(const void *left, const void *right) {
    const struct diff_row *a = left, *b = right;

    return rank(a) - rank(b) ?: descending(interest(a), interest(b))
               ?: (int)a->owner.entry - (int)b->owner.entry;
}

/* A shared helper that grew by just what one smaller function's total did is not the cause. */
static void put_cause_first(GArray *rows) {
    const struct diff_row *all = (void *)rows->data;

    for (guint i = 1; i < rows->len && diff_row_verdict(&all[i]) == DIFF_MORE; i++) {
        struct diff_row row = all[i];

        if (all->self.verdict && !row.self.verdict &&
            row.total.weight[DIFF_CURRENT] < all->self.weight[DIFF_CURRENT] &&
            fabs(row.total.change - all->self.change) < CAUSE_TOLERANCE * all->self.change) {
            g_array_remove_index(rows, i);
            g_array_prepend_val(rows, row);
            return;
        }
    }
}

struct diff_view diff_flat(const struct diff *diff, struct diff_limits limits) {
    struct diff_view view = {g_array_new(false, false, sizeof(struct diff_row))};
    double self_family, total_family;
    g_autofree struct diff_sums *selves = by_owner(diff, diff->selves, &self_family);
    g_autofree struct diff_sums *totals = by_owner(diff, diff->totals, &total_family);

    for (guint id = 0; id < diff->matching.owners->len; id++) {
        struct diff_row row = {*diff_owner(diff, id),
                               noise_judge(&diff->scale, &selves[id], self_family),
                               noise_judge(&diff->scale, &totals[id], total_family)};

        if (memcmp(row.self.weight, row.total.weight, sizeof(row.self.weight)) == 0)
            row.total = row.self;
        view.n_marked += diff_row_verdict(&row) != DIFF_NOISE;
        if (diff_is_large(diff, &totals[id], limits.threshold) ||
            (limits.keeps_marked && diff_row_verdict(&row)))
            g_array_append_val(view.rows, row);
        else
            view.n_hidden++;
    }
    g_array_sort(view.rows, compare_rows);
    put_cause_first(view.rows);
    return view;
}
