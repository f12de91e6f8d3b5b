/* The schema is in docs/diff.md. */
#include "client/render/json.h"

#include <inttypes.h>
#include <math.h>

#include "client/diff/view.h"

static const char *const verdict_names[] = {
    [DIFF_NOISE] = "noise", [DIFF_MORE] = "more", [DIFF_LESS] = "less"};

static void put_side(const struct diff_report *shown, const char *key, enum diff_side side,
                     const char *covered) {
    const struct report *report = &shown->report;

    fprintf(report->out, ",\n\"%s\":{\"samples\":%" PRIu64, key, shown->diff->samples[side]);
    report_put_weight(report, report->measure->key, shown->diff->whole[side]);
    report_put_text(report->out, "covered", covered);
    fputc('}', report->out);
}

static void put_amount(const struct report *report, const char *key,
                       const struct diff_amount *amount) {
    const char *unit = report->measure->unit;

    fprintf(report->out, ",\"%s\":{\"verdict\":\"%s\"", key, verdict_names[amount->verdict]);
    report_put_weight(report, "baseline", amount->weight[DIFF_BASELINE]);
    report_put_weight(report, "current", amount->weight[DIFF_CURRENT]);
    fprintf(report->out, ",\"change_%s\":%.0f,\"noise_%s\":%.0f}", unit,
            round(amount->change) + 0.0, unit, amount->noise);
}

/* Leaves the element open. */
static void open_row(const struct report *report, const struct diff_row *row, bool first) {
    report_open_entry(report, row->owner.entry, first);
    report_put_text(report->out, "match", diff_match_names[row->owner.match]);
    if (row->owner.match == DIFF_MOVED) {
        fputs(",\"was\":", report->out);
        report_open_entry(report, row->owner.baseline, true);
        fputc('}', report->out);
    }
    report_put_text(report->out, "verdict", verdict_names[diff_row_verdict(row)]);
    put_amount(report, "self", &row->self);
    put_amount(report, "total", &row->total);
}

static void put_place(FILE *out, GArray *path, guint id, uint32_t depth) {
    report_put_number(out, "id", id);
    if (depth)
        report_put_number(out, "parent", g_array_index(path, guint, depth - 1));
    else
        fputs(",\"parent\":null", out);
    report_put_number(out, "depth", depth);
    g_array_set_size(path, depth);
    g_array_append_val(path, id);
}

void diff_json(const struct diff_report *shown) {
    const struct report *report = &shown->report;
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(guint));
    char factor[G_ASCII_DTOSTR_BUF_SIZE];
    bool is_tree = report->view == VIEW_TREE;
    FILE *out = report->out;

    fprintf(out, "{\"schema\":%d", REPORT_SCHEMA);
    report_put_text(out, "view", is_tree ? "diff_tree" : "diff");
    report_put_text(out, "measure", report->measure->key);
    if (!is_tree)
        report_put_text(out, "by", query_by_names[report->query->by]);
    put_side(shown, "baseline", DIFF_BASELINE, shown->baseline_covered);
    put_side(shown, "current", DIFF_CURRENT, report->covered);
    fprintf(out, ",\n\"scale\":%s",
            g_ascii_formatd(factor, sizeof(factor), "%.9g", shown->diff->scale.factor));
    report_put_number(out, "beyond_noise", shown->view.n_marked);
    report_put_number(out, "hidden", shown->view.n_hidden);
    fprintf(out, ",\n\"%s\":[", is_tree ? "nodes" : "rows");
    for (guint i = 0; i < shown->view.rows->len; i++) {
        const struct diff_row *row = &g_array_index(shown->view.rows, struct diff_row, i);

        open_row(report, row, i == 0);
        if (is_tree)
            put_place(out, path, i, row->depth);
        fputc('}', out);
    }
    fputs("\n]}\n", out);
}
