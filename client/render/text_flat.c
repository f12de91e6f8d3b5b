#include "client/query/flat.h"
#include "client/render/cells.h"
#include "client/render/text.h"

#define SPLIT_WIDTH 29 /* a gap, then "opt 50% base 30% stub 10% …" */
#define BYTES_WIDTH 11

const char *const text_headings[] = {
    [QUERY_BY_OWNER] = "Function", [QUERY_BY_LINE] = "Function and line",
    [QUERY_BY_MODULE] = "Module",  [QUERY_BY_TIER] = "Tier",
    [QUERY_BY_THREAD] = "Thread",  [QUERY_BY_PROCESS] = "Process",
    [QUERY_BY_CGROUP] = "Cgroup",  [QUERY_BY_LABEL] = "Label",
    [QUERY_BY_CLASS] = "Class",    [QUERY_BY_SIZE] = "Size",
};

void text_flat(const struct report *report) {
    auto_flat struct flat flat = flat_compute(report->query, report_shape(report).min_ns);
    enum query_by by = report->query->by;
    bool splits = by != QUERY_BY_TIER && by != QUERY_BY_CLASS && by != QUERY_BY_SIZE;
    bool in_bytes = report->measure == &measures[PROFILE_KIND_ALLOC];
    int bytes_width = in_bytes ? BYTES_WIDTH : 0;
    size_t width = report->width - 2 * (SHARE_WIDTH + 1) - 1 - SPLIT_WIDTH - bytes_width;
    g_autofree char *heading =
        g_strdup_printf("%*s  Self  Total  %-*s%s", bytes_width, in_bytes ? "Bytes " : "",
                        splits ? (int)width : 0, text_headings[by], splits ? "  Self by tier" : "");
    g_autofree char *hidden = cell_hidden_rows(report, flat.hidden_rows);
    unsigned folds = 0;

    cell_print(report, STYLE_BOLD, heading, 0);
    fputc('\n', report->out);
    for (size_t i = 0; i < flat.n_rows; i++) {
        const struct flat_row *row = &flat.rows[i];
        bool split = splits && cell_main_tier(row->times.self_tiers) != TIER_NONE;

        if (in_bytes) {
            g_autofree char *bytes = report->measure->format(row->times.self_ns);

            fprintf(report->out, "%*s ", BYTES_WIDTH - 1, row->times.self_ns ? bytes : "");
        }
        cell_share(report, row->times.self_ns);
        cell_share(report, row->times.total_ns);
        fputc(' ', report->out);
        folds |= cell_entry(report, row->entry, width, split, 0);
        if (split)
            cell_split(report, row->times.self_tiers, SPLIT_WIDTH);
        fputc('\n', report->out);
    }
    cell_footer(report, hidden, flat.hidden_ns, folds);
}
