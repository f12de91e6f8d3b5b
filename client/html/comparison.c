/* The page of a comparison: the merged tree, with each node's figures beside it. */
#include <math.h>

#include "client/diff/view.h"
#include "client/html/page.h"
#include "client/render/text.h"

static double scaled_baseline(const struct diff *diff, const struct diff_amount *amount) {
    return round((double)amount->weight[DIFF_BASELINE] * diff->scale.factor);
}

/* So that what is new and what is gone can both be seen. */
static double width_of(const struct diff *diff, const struct diff_amount *amount) {
    return (scaled_baseline(diff, amount) + (double)amount->weight[DIFF_CURRENT]) / 2;
}

static json_t *describe_amount(const struct diff *diff, const struct diff_amount *amount) {
    return json_pack("[fffi]", scaled_baseline(diff, amount), (double)amount->weight[DIFF_CURRENT],
                     round(fmin(amount->noise, (double)UINT64_MAX)), amount->verdict);
}

static json_t *describe_rows(const struct diff *diff, const GArray *rows) {
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct diff_row *row = &g_array_index(rows, struct diff_row, i);

        json_array_append_new(list,
                              json_pack("[ooiis]", describe_amount(diff, &row->self),
                                        describe_amount(diff, &row->total), row->owner.entry,
                                        row->owner.baseline, diff_match_names[row->owner.match]));
    }
    return list;
}

/* Each node has one cell, with the width that its visible children leave. */
static void add_tree(struct page *page, const struct diff *diff, const GArray *rows) {
    struct diff_amount whole = {{diff->whole[DIFF_BASELINE], diff->whole[DIFF_CURRENT]}};
    g_autofree double *own = g_new(double, rows->len + 1);
    g_autofree uint32_t *parents = g_new0(uint32_t, rows->len + 1); /* by depth */

    own[0] = width_of(diff, &whole);
    for (guint i = 0; i < rows->len; i++) {
        const struct diff_row *row = &g_array_index(rows, struct diff_row, i);
        uint32_t node = page_add_node(page, row->depth, (struct site){row->owner.entry, TIER_NONE});

        own[node] = width_of(diff, &row->total);
        own[parents[row->depth]] -= own[node];
        parents[row->depth + 1] = node;
    }
    for (uint32_t node = 0; node <= rows->len; node++)
        page_add_cell(page, (struct page_cell){node, .weight = (uint64_t)CLAMP(ceil(own[node]), 0,
                                                                               (double)INT64_MAX)});
}

static void add_header(struct page *page, const struct diff_report *shown,
                       const struct diff_view *flat) {
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    g_auto(GStrv) sides = diff_header_lines(shown);
    g_autofree char *quality = text_quality(&shown->diff->query->counters);

    g_strv_builder_addv(lines, (const char **)sides);
    g_strv_builder_add(lines, quality);
    if (!flat->n_marked && !shown->view.n_marked)
        g_strv_builder_add(lines, "No difference is beyond sampling noise");

    g_auto(GStrv) header = g_strv_builder_end(lines);
    page_add_header(page, header, shown->diff->query);
}

void diff_html(const struct diff_report *shown) {
    const struct diff *diff = shown->diff;
    auto_page struct page page = page_new(shown->report.measure);
    auto_diff_view struct diff_view flat =
        diff_flat(diff, (struct diff_limits){shown->report.threshold, !shown->report.exact});

    add_header(&page, shown, &flat);
    add_tree(&page, diff, shown->view.rows);
    page_set(&page, "compared",
             json_pack("{soso}", "nodes", describe_rows(diff, shown->view.rows), "rows",
                       describe_rows(diff, flat.rows)));
    page_add_places(&page, diff->query);
    page_write(&page, shown->report.out);
}
