/*
 * Only a fork indents: an only child stands directly below its parent. Where forks still nest too
 * deeply to leave room for names, the outer ones give way to their number.
 */
#include <inttypes.h>

#include "client/render/cells.h"
#include "client/render/fit.h"
#include "client/render/text.h"

#define TIER_WIDTH 13 /* "interpreted+", and a gap */
#define FORK_WIDTH 2
#define MIXED_PERCENT 90 /* a main tier with less is marked */

struct drawing {
    const struct report *report;
    size_t width;       /* for forks, name and origin */
    guint forks_max;    /* drawn at once */
    GArray *forks;      /* of bool, for each fork above this line: whether more branches follow */
    GArray *fork_count; /* of guint, by depth: the length of `forks` at that node */
    unsigned folds;     /* the enum cell_fold that were drawn */
};

static void print_tier(const struct report *report, const struct times *times) {
    unsigned tier = cell_main_tier(times->total_tiers);
    bool mixed = cell_percent(times->total_tiers[tier], times->total_ns) < MIXED_PERCENT;
    g_autofree char *text = tier == TIER_NONE
                                ? g_strdup("")
                                : g_strconcat(profile_tier_names[tier], mixed ? "+" : "", NULL);

    cell_print(report, cell_tier_style(tier), text, TIER_WIDTH);
}

/* Returns whether the node is a branch of a fork. */
static bool follow_forks(struct drawing *drawing, const struct tree_node *node) {
    bool is_branch = node->depth > 0 && !(node->first && node->last);
    bool more = !node->last;

    g_array_set_size(drawing->fork_count, node->depth);
    g_array_set_size(drawing->forks,
                     node->depth ? g_array_index(drawing->fork_count, guint, node->depth - 1) : 0);
    if (is_branch)
        g_array_append_val(drawing->forks, more);
    g_array_append_val(drawing->fork_count, drawing->forks->len);
    return is_branch;
}

static char *draw_forks(const struct drawing *drawing, bool is_branch) {
    guint n_forks = drawing->forks->len, step = drawing->forks_max / 2, first = 0;
    GString *text = g_string_new(NULL);

    /* Shifting in large steps keeps neighbouring lines aligned. */
    if (n_forks > drawing->forks_max) {
        first = (n_forks - drawing->forks_max + step - 1) / step * step;
        g_string_append_printf(text, "[%u]", first);
    }
    for (guint i = first; i < n_forks; i++) {
        bool more = g_array_index(drawing->forks, bool, i);

        if (is_branch && i + 1 == n_forks)
            g_string_append(text, more ? "├ " : "└ ");
        else
            g_string_append(text, more ? "│ " : "  ");
    }
    return g_string_free(text, false);
}

static void print_node(void *context, const struct tree_node *node) {
    struct drawing *drawing = context;
    const struct report *report = drawing->report;
    g_autofree char *forks = draw_forks(drawing, follow_forks(drawing, node));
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
    g_autoptr(GArray) forks = g_array_new(false, false, sizeof(bool));
    g_autoptr(GArray) fork_count = g_array_new(false, false, sizeof(guint));
    size_t width = report->width - 2 * (SHARE_WIDTH + 1) - 1 - TIER_WIDTH;
    struct drawing drawing = {report, width, width / 3 / FORK_WIDTH, forks, fork_count};
    struct tree_shape shape = report_shape(report);
    g_autofree char *heading =
        g_strdup_printf(" Total   Self  %-*s%s", TIER_WIDTH, "Tier",
                        shape.inverted ? "Function, then its callers" : "Process, then its calls");

    cell_print(report, STYLE_BOLD, heading, 0);
    fputc('\n', report->out);

    uint64_t hidden_ns =
        tree_walk(report->query, &shape, &(struct tree_visitor){print_node, &drawing});
    g_autofree char *hidden = hidden_ns ? describe_hidden(report) : NULL;

    cell_footer(report, hidden, hidden_ns, drawing.folds);
}
