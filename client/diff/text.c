#include "client/render/text.h"

#include <inttypes.h>
#include <math.h>

#include "client/diff/view.h"
#include "client/render/cells.h"
#include "client/render/fit.h"
#include "client/render/forks.h"

#define AMOUNT_WIDTH 11 /* "+3 h 20 min" */
#define RATIO_WIDTH 9   /* " ~ +12.3%" */
#define FIGURES_WIDTH (3 * AMOUNT_WIDTH + 2 * RATIO_WIDTH + 2)
#define NAME_WIDTH_MIN 24
#define RATIO_SHOWN_MAX 10 /* then it is a factor */

#define STYLE_BLUE "34"

#define SIGN_NOISE "~"
#define SIGN_UNSURE "?"

static const char *const styles[] = {
    [DIFF_NOISE] = STYLE_FAINT, [DIFF_MORE] = STYLE_RED, [DIFF_LESS] = STYLE_BLUE};

char **diff_header_lines(const struct diff_report *shown) {
    const struct report *report = &shown->report;
    const struct diff *diff = shown->diff;
    g_autofree char *before = report->measure->format(diff->whole[DIFF_BASELINE]);
    g_autofree char *after = report->measure->format(diff->whole[DIFF_CURRENT]);
    const char *why =
        shown->wanted_scale == DIFF_SCALE_TYPICAL
            ? ", the ratio of its typical function; --diff-scale 1 compares it unscaled"
        : shown->wanted_scale == DIFF_SCALE_TOTAL ? ", to the same total"
                                                  : "";
    char *lines[] = {
        g_strconcat(report->measure->title, " of ", report->covered, NULL),
        g_strconcat("Baseline: ", shown->baseline_covered, NULL),
        g_strdup_printf("%s of %s%s against %s (%+.1f%%), from %" PRIu64 " and %" PRIu64 " samples",
                        after, report->measure->noun, report->query->shape.focus ? " in focus" : "",
                        before,
                        cell_percent(diff->whole[DIFF_CURRENT], diff->whole[DIFF_BASELINE]) - 100,
                        diff->samples[DIFF_CURRENT], diff->samples[DIFF_BASELINE]),
        g_strdup_printf("The baseline is scaled by %#.3g%s", diff->scale.factor, why),
        NULL,
    };

    return g_memdup2(lines, sizeof(lines));
}

static void print_header(const struct diff_report *shown) {
    const struct report *report = &shown->report;
    g_auto(GStrv) lines = diff_header_lines(shown);
    size_t n_marked = shown->view.n_marked;

    for (int i = 0; lines[i]; i++)
        cell_paragraph(report, i < DIFF_SIDES ? STYLE_BOLD : STYLE_PLAIN, lines[i]);
    if (n_marked)
        cell_say(report, STYLE_BOLD, "%zu difference%s beyond sampling noise", n_marked,
                 n_marked == 1 ? " is" : "s are");
    else
        cell_say(report, STYLE_BOLD, "No difference is beyond sampling noise");
}

static void print_right(const struct report *report, const char *style, const char *text,
                        size_t width) {
    fprintf(report->out, "%*s", (int)(width - MIN(width - 1, fit_width(text))), "");
    cell_print(report, style, text, 0);
}

static void print_weight(const struct report *report, const char *style, const char *sign,
                         double weight) {
    g_autofree char *size = report->measure->format((uint64_t)MIN(weight, (double)INT64_MAX));
    g_autofree char *text = g_strconcat(g_str_has_prefix(size, "0 ") ? "" : sign, size, NULL);

    print_right(report, style, weight >= 1 ? text : "", AMOUNT_WIDTH);
}

static char *ratio_text(const struct diff_amount *amount, double before) {
    const char *mark = amount->verdict ? "" : SIGN_NOISE " ";
    double ratio = before ? amount->change / before : 0;

    if (!amount->weight[DIFF_BASELINE] && !amount->weight[DIFF_CURRENT])
        return g_strdup("");
    if (!amount->weight[DIFF_BASELINE] || !amount->weight[DIFF_CURRENT])
        return g_strconcat(mark, amount->weight[DIFF_CURRENT] ? "new" : "gone", NULL);
    if (ratio >= RATIO_SHOWN_MAX)
        return g_strdup_printf("%s×%.0f", mark, ratio + 1);
    return g_strdup_printf("%s%+.*f%%", mark, ratio < 1, ratio * 100);
}

static void print_ratio(const struct diff_report *shown, const struct diff_amount *amount) {
    g_autofree char *text =
        ratio_text(amount, (double)amount->weight[DIFF_BASELINE] * shown->diff->scale.factor);

    print_right(&shown->report, styles[amount->verdict], text, RATIO_WIDTH);
}

/* The view's main amount in full, and how the other one changed. */
static void print_figures(const struct diff_report *shown, const struct diff_row *row) {
    const struct report *report = &shown->report;
    bool is_tree = report->view == VIEW_TREE;
    const struct diff_amount *first = is_tree ? &row->total : &row->self;

    print_weight(report, STYLE_PLAIN, "",
                 (double)first->weight[DIFF_BASELINE] * shown->diff->scale.factor);
    print_weight(report, STYLE_PLAIN, "", (double)first->weight[DIFF_CURRENT]);
    print_weight(report, styles[first->verdict], first->change < 0 ? "-" : "+",
                 fabs(first->change));
    print_ratio(shown, first);
    print_ratio(shown, is_tree ? &row->self : &row->total);
    fputs(row->owner.match == DIFF_UNSURE ? " " SIGN_UNSURE : "  ", report->out);
}

/* A match that the name alone does not vouch for is spelled out. */
static bool needs_former(const struct report *report, const struct diff_owner *owner) {
    const struct entry *now = entries_get(report->query->entries, owner->entry);
    const struct entry *was = entries_get(report->query->entries, owner->baseline);
    g_autofree char *file = g_path_get_basename(*now->script ? now->script : now->module);
    g_autofree char *former = g_path_get_basename(*was->script ? was->script : was->module);

    return owner->match == DIFF_MOVED &&
           (now->name != was->name || owner->by_place || !g_str_equal(file, former));
}

static void print_former(const struct report *report, uint32_t entry, size_t width) {
    fprintf(report->out, "%*s", (int)(report->width - width), "");
    cell_print(report, STYLE_FAINT, "  was ", 0);
    cell_entry(report, entry, width - strlen("  was "), false, 0);
    fputc('\n', report->out);
}

static void print_heading(const struct report *report) {
    bool is_tree = report->view == VIEW_TREE;
    g_autofree char *heading = g_strdup_printf(
        "%*s%*s%*s%*s%*s  %s", AMOUNT_WIDTH, "Baseline", AMOUNT_WIDTH, "Now", AMOUNT_WIDTH,
        "Change", RATIO_WIDTH, is_tree ? "Total" : "Self", RATIO_WIDTH, is_tree ? "Self" : "Total",
        is_tree ? "Process, then its calls" : text_headings[report->query->by]);

    fputc('\n', report->out);
    cell_print(report, STYLE_BOLD, heading, 0);
    fputc('\n', report->out);
}

/* Returns the enum cell_fold that it drew. */
static unsigned print_rows(const struct diff_report *shown) {
    const struct report *report = &shown->report;
    auto_forks struct forks forks = forks_new(report->width - FIGURES_WIDTH);
    unsigned folds = 0;

    for (guint i = 0; i < shown->view.rows->len; i++) {
        const struct diff_row *row = &g_array_index(shown->view.rows, struct diff_row, i);
        g_autofree char *lines = forks_next(&forks, row->depth, row->first, row->last);
        size_t width = report->width - FIGURES_WIDTH - fit_width(lines);

        if (report->view == VIEW_TREE && i && !row->depth)
            fputc('\n', report->out);
        print_figures(shown, row);
        cell_print(report, STYLE_FAINT, lines, 0);
        folds |=
            cell_entry(report, row->owner.entry, width, false, row->recursive ? CELL_RECURSIVE : 0);
        fputc('\n', report->out);
        if (needs_former(report, &row->owner))
            print_former(report, row->owner.baseline, width);
    }
    return folds;
}

static void print_footer(const struct diff_report *shown, unsigned folds) {
    const struct report *report = &shown->report;
    bool unsure = false;

    for (guint i = 0; i < shown->view.rows->len; i++)
        unsure |= g_array_index(shown->view.rows, struct diff_row, i).owner.match == DIFF_UNSURE;
    fputc('\n', report->out);
    cell_say(report, STYLE_FAINT, SIGN_NOISE " is within sampling noise.");
    if (unsure)
        cell_say(report, STYLE_FAINT,
                 SIGN_UNSURE " may be another " SIGN_UNSURE " of the same name and "
                             "file; the two were not matched.");
    if (shown->view.n_hidden)
        cell_say(report, STYLE_FAINT, "Hidden: %zu under --threshold %g%s.", shown->view.n_hidden,
                 report->threshold, report->depth == UINT32_MAX ? "" : " or beyond --depth");
    cell_footer(report, NULL, 0, folds);
}

void diff_text(const struct diff_report *shown) {
    struct diff_report fitted = *shown;

    fitted.report.width =
        CLAMP(fitted.report.width, FIGURES_WIDTH + NAME_WIDTH_MIN, TEXT_WIDTH_MAX);
    print_header(&fitted);
    print_heading(&fitted.report);
    print_footer(&fitted, print_rows(&fitted));
}
