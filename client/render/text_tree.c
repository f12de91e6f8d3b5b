#include <inttypes.h>

#include "client/render/cells.h"
#include "client/render/fit.h"
#include "client/render/forks.h"
#include "client/render/text.h"

#define TIER_WIDTH 13    /* "interpreted+", and a gap */
#define MIXED_PERCENT 90 /* a main tier with less is marked */

struct drawing {
    const struct report *report;
    size_t width; /* for forks, name and origin */
    struct forks forks;
    unsigned folds; /* the enum cell_fold that were drawn */
};

static void print_tier(const struct report *report, const struct times *times) {
    unsigned tier = cell_main_tier(times->total_tiers);
    bool mixed = cell_percent(times->total_tiers[tier], times->total_ns) < MIXED_PERCENT;
    g_autofree char *text = tier == TIER_NONE
                                ? g_strdup("")
                                : g_strconcat(profile_tier_names[tier], mixed ? "+" : "", NULL);

    cell_print(report, cell_tier_style(tier), text, TIER_WIDTH);
}

static void print_node(void *context, const struct tree_node *node) {
    struct drawing *drawing = context;
    const struct report *report = drawing->report;
    g_autofree char *forks = forks_next(&drawing->forks, node->depth, node->first, node->last);
    unsigned folds = (node->recursive ? CELL_RECURSIVE : 0) |
                     (node->inlined_ns > node->times.total_ns / 2 ? CELL_INLINED : 0);

    if (node->depth == 0 && !node->first)
        fputc('\n', report->out);
    cell_share(report, node->times.total_ns);
    cell_share(report, node->times.self_ns);
    fputc(' ', report->out);
    print_tier(report, &node->times);
    cell_print(report, STYLE_FAINT, forks, 0);
    drawing->folds |=
        cell_entry(report, node->entry, drawing->width - fit_width(forks), false, folds);
    fputc('\n', report->out);
}

static char *describe_hidden(const struct report *report) {
    GString *what = g_string_new("branches");

    if (report->threshold > 0)
        g_string_append_printf(what, " under --threshold %g", report->threshold);
    if (report->depth != UINT32_MAX)
        g_string_append_printf(what, "%s beyond --depth %" PRIu32,
                               report->threshold > 0 ? " or" : "", report->depth);
    return g_string_free(what, false);
}

void text_tree(const struct report *report) {
    size_t width = report->width - 2 * (SHARE_WIDTH + 1) - 1 - TIER_WIDTH;
    struct drawing drawing = {report, width, forks_new(width)};
    struct tree_shape shape = report_shape(report);
    g_autofree char *heading =
        g_strdup_printf(" Total   Self  %-*s%s", TIER_WIDTH, "Tier",
                        shape.inverted ? "Function, then its callers" : "Process, then its calls");

    cell_print(report, STYLE_BOLD, heading, 0);
    fputc('\n', report->out);

    uint64_t hidden_ns =
        tree_walk(report->query, &shape, &(struct tree_visitor){print_node, &drawing});
    g_autofree char *hidden = hidden_ns ? describe_hidden(report) : NULL;

    forks_clear(&drawing.forks);
    cell_footer(report, hidden, hidden_ns, drawing.folds);
}
