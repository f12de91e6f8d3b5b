/* The schema is in docs/report-formats.md. Jansson quotes the strings; the structure is streamed.
 */
#include "client/render/json.h"

#include <inttypes.h>

#include "client/gc/view.h"
#include "client/query/findings.h"
#include "client/query/flat.h"
#include "lib/control/message.h"

static const char *const view_names[] = {
    [VIEW_FLAT] = "flat",         [VIEW_TREE] = "tree",   [VIEW_CALLERS] = "callers",
    [VIEW_COUNTERS] = "counters", [VIEW_TIERS] = "tiers", [VIEW_GC] = "gc",
};

void report_put_number(FILE *out, const char *key, uint64_t number) {
    fprintf(out, ",\"%s\":%" PRIu64, key, number);
}

void report_put_weight(const struct report *report, const char *key, uint64_t weight) {
    fprintf(report->out, ",\"%s_%s\":%" PRIu64, key, report->measure->unit, weight);
}

void report_put_text(FILE *out, const char *key, const char *text) {
    json_auto_t *string = message_text(text);

    fprintf(out, ",\"%s\":", key);
    json_dumpf(string, out, JSON_ENCODE_ANY);
}

static void put_counts(FILE *out, const char *key, const char *const *names, const uint64_t *counts,
                       size_t first, size_t end) {
    fprintf(out, ",\n\"%s\":{", key);
    for (size_t i = first; i < end; i++)
        fprintf(out, "%s\"%s\":%" PRIu64, i == first ? "" : ",", names[i], counts[i]);
    fputc('}', out);
}

static void put_tiers(FILE *out, const char *key, const uint64_t *tiers) {
    const char *comma = "";

    fprintf(out, ",\"%s\":{", key);
    for (unsigned tier = 0; tier < PROFILE_TIER_COUNT; tier++) {
        if (!tiers[tier])
            continue;
        fprintf(out, "%s\"%s\":%" PRIu64, comma, profile_tier_names[tier], tiers[tier]);
        comma = ",";
    }
    fputc('}', out);
}

static void put_times(const struct report *report, const struct times *times) {
    report_put_weight(report, "total", times->total_ns);
    report_put_weight(report, "self", times->self_ns);
    put_tiers(report->out, "tiers", times->self_tiers);
    put_tiers(report->out, "total_tiers", times->total_tiers);
}

static void put_function(FILE *out, const struct entry *entry, enum query_by by) {
    g_autofree char *full_name = entry_full_name(entry);

    report_put_text(out, "full_name", full_name);
    report_put_text(out, "script", entry->script);
    report_put_number(out, "line", entry->line);
    report_put_number(out, "column", entry->column);
    if (by == QUERY_BY_LINE) {
        report_put_text(out, "source_script", entry->source_script);
        report_put_number(out, "source_line", entry->source_line);
    }
}

void report_open_entry(const struct report *report, uint32_t id, bool first) {
    const struct entry *entry = entries_get(report->query->entries, id);
    FILE *out = report->out;

    fprintf(out, "%s\n{\"kind\":\"%s\"", first ? "" : ",", entry_kind_names[entry->kind]);
    report_put_text(out, "name", entries_name(report->query->entries, id));
    if (sites_folds(report->query->sites, id))
        fputs(",\"collapsed\":true", out);
    if (entry->kind == ENTRY_SCOPE)
        report_put_text(out, "scope", entry->name);
    if (entry->kind == ENTRY_FUNCTION)
        put_function(out, entry, report->query->by);
    if (entry->kind == ENTRY_FUNCTION || entry->kind == ENTRY_UNNAMED)
        report_put_text(out, "module", entry->module);
    if (entry->kind == ENTRY_UNNAMED || entry->kind == ENTRY_TRUNCATED)
        report_put_text(out, "reason", entry->reason);
    if (entry->kind == ENTRY_PROCESS || entry->kind == ENTRY_THREAD) {
        report_put_text(out, "host", entry->host);
        report_put_number(out, "pid", entry->pid);
    }
    if (entry->kind == ENTRY_PROCESS)
        report_put_number(out, "processes", entry->processes);
    if (entry->kind == ENTRY_THREAD)
        report_put_number(out, "tid", entry->tid);
}

static void put_flat(const struct report *report) {
    auto_flat struct flat flat = flat_compute(report->query, report_shape(report).min_ns);
    FILE *out = report->out;

    report_put_text(out, "by", query_by_names[report->query->by]);
    fputs(",\n\"rows\":[", out);
    for (size_t i = 0; i < flat.n_rows; i++) {
        report_open_entry(report, flat.rows[i].entry, i == 0);
        put_times(report, &flat.rows[i].times);
        fputc('}', out);
    }
    fputs("\n]", out);
    report_put_number(out, "hidden_rows", flat.hidden_rows);
    report_put_weight(report, "hidden", flat.hidden_ns);
}

static void put_compiling(FILE *out, const struct tiers_row *owner) {
    report_put_number(out, "self_ns", owner->ns);
    put_tiers(out, "tiers", owner->tier_ns);
    report_put_number(out, "osr_ns", owner->osr_ns);
    report_put_text(out, "last_tier", owner->ns ? profile_tier_names[owner->last_tier] : "");
    report_put_text(out, "last_variant", owner->last_variant);
    report_put_number(out, "compilations", owner->compilations);
    report_put_number(out, "deoptimizations", owner->deoptimizations);
    fputs(",\"remarks\":[", out);
    for (guint i = 0; i < owner->remarks->len; i++) {
        const struct tiers_remark *remark = &g_array_index(owner->remarks, struct tiers_remark, i);

        fprintf(out, "%s{\"kind\":\"%s\"", i ? "," : "", profile_remark_names[remark->kind]);
        report_put_text(out, "reason", remark->reason);
        report_put_number(out, "count", remark->count);
        fputc('}', out);
    }
    fputc(']', out);
}

static void put_findings(const struct report *report) {
    auto_findings struct findings findings =
        findings_compute(report->query, report_shape(report).min_ns);
    FILE *out = report->out;

    report_put_number(out, "findings", findings.n_findings);
    fputs(",\n\"rows\":[", out);
    for (size_t i = 0; i < findings.n_rows; i++) {
        report_open_entry(report, findings.rows[i].owner->entry, i == 0);
        report_put_text(out, "finding", finding_names[findings.rows[i].finding]);
        put_compiling(out, findings.rows[i].owner);
        fputc('}', out);
    }
    fputs("\n]", out);
    report_put_number(out, "hidden_rows", findings.hidden_rows);
    report_put_weight(report, "hidden", findings.hidden_ns);
}

struct node_list {
    const struct report *report;
    uint64_t n_nodes;
    GArray *path;    /* of uint64_t: the ids of the current node and those above it */
    GArray *used;    /* the entries that nodes refer to */
    GArray *indexes; /* by entry: its index in `used`, plus one */
};

static uint32_t entry_index(struct node_list *list, uint32_t entry) {
    if (entry >= list->indexes->len)
        g_array_set_size(list->indexes, entry + 1);

    uint32_t *index = &g_array_index(list->indexes, uint32_t, entry);
    if (!*index)
        *index = g_array_append_val(list->used, entry)->len;
    return *index - 1;
}

static void put_node(void *context, const struct tree_node *node) {
    struct node_list *list = context;
    uint64_t id = list->n_nodes++;
    const struct report *report = list->report;
    FILE *out = report->out;

    fprintf(out, "%s\n{\"id\":%" PRIu64, id ? "," : "", id);
    if (node->depth)
        report_put_number(out, "parent", g_array_index(list->path, uint64_t, node->depth - 1));
    else
        fputs(",\"parent\":null", out);
    report_put_number(out, "depth", node->depth);
    report_put_number(out, "entry", entry_index(list, node->entry));
    put_times(report, &node->times);
    report_put_weight(report, "inlined", node->inlined_ns);
    report_put_weight(report, "hidden", node->hidden_ns);
    fputc('}', out);

    g_array_set_size(list->path, node->depth);
    g_array_append_val(list->path, id);
}

static void put_tree(const struct report *report) {
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) used = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) indexes = g_array_new(false, true, sizeof(uint32_t));
    struct node_list list = {report, 0, path, used, indexes};
    struct tree_shape shape = report_shape(report);

    fputs(",\n\"nodes\":[", report->out);
    uint64_t hidden_ns = tree_walk(report->query, &shape, &(struct tree_visitor){put_node, &list});
    fputs("\n],\n\"entries\":[", report->out);
    for (guint i = 0; i < used->len; i++) {
        report_open_entry(report, g_array_index(used, uint32_t, i), i == 0);
        fputc('}', report->out);
    }
    fputs("\n]", report->out);
    report_put_weight(report, "hidden", hidden_ns);
}

static void put_counters(const struct report *report) {
    const struct counters *counters = &report->query->counters;
    FILE *out = report->out;

    put_counts(out, "ends", profile_end_names, counters->ends, 0, PROFILE_END_COUNT);
    put_counts(out, "one_frame", profile_end_names, counters->one_frame, 0, PROFILE_END_COUNT);
    put_counts(out, "walkers", profile_walker_names, counters->walkers, 0, PROFILE_WALKER_COUNT);
    put_counts(out, "unnamed", profile_unnamed_names, counters->unnamed, PROFILE_NAMED + 1,
               PROFILE_UNNAMED_COUNT);
    fputs(",\n\"status\":", out);
    json_dumpf(report->status ? report->status : json_null(), out,
               JSON_ENCODE_ANY | JSON_COMPACT | JSON_ENSURE_ASCII);
}

void render_json(const struct report *report) {
    const struct counters *counters = &report->query->counters;
    FILE *out = report->out;

    fprintf(out, "{\"schema\":%d", REPORT_SCHEMA);
    report_put_text(out, "view", view_names[report->view]);
    report_put_text(out, "measure", report->measure->key);
    report_put_text(out, "covered", report->covered);
    report_put_number(out, "samples", counters->samples);
    report_put_weight(report, report->measure->key, counters->weight);
    report_put_number(out, "complete_samples", counters->complete_samples);
    report_put_number(out, "frames", counters->frames);
    report_put_number(out, "named_frames", counters->unnamed[PROFILE_NAMED]);
    report_put_weight(report, "selected", report->query->selected_ns);
    put_counts(out, "categories", category_names, report->query->category_ns, 0, CATEGORY_COUNT);

    if (report->view == VIEW_GC)
        gc_json(report);
    if (report->view == VIEW_FLAT)
        put_flat(report);
    else if (report->view == VIEW_COUNTERS)
        put_counters(report);
    else if (report->view == VIEW_TIERS)
        put_findings(report);
    else
        put_tree(report);
    fputs("}\n", out);
}
