#include "client/render/text.h"

#include <inttypes.h>

#include "client/command/status.h"
#include "client/gc/view.h"
#include "client/render/cells.h"
#include "lib/base/text.h"

#define WIDTH_MIN 60
#define LABEL_WIDTH 30

/* Never rounds up to 100%, which means all. */
static double share_at_least(uint64_t part, uint64_t whole) {
    return part == whole ? 100 : MIN(cell_percent(part, whole), 99.9);
}

static char *describe_categories(const struct report *report) {
    static const char *const labels[CATEGORY_COUNT] = {
        [CATEGORY_RUNTIME] = "other runtime work",
        [CATEGORY_LIBRARY] = "native library",
    };
    GString *text = g_string_new(NULL);

    for (unsigned category = 0; category < CATEGORY_COUNT; category++) {
        uint64_t ns = report->query->category_ns[category];
        g_autofree char *share = cell_whole_percent(ns, report->query->counters.weight);

        if (ns)
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", share,
                                   labels[category] ?: category_names[category]);
    }
    return g_string_free(text, false);
}

static bool shows_focus(const struct report *report) {
    return report->query->shape.focus && report->query->selected_ns;
}

static char *describe_focus(const struct report *report) {
    const struct query *query = report->query;
    g_autofree char *pattern = text_printable(g_regex_get_pattern(query->shape.focus));
    g_autofree char *whole = report->measure->format(query->selected_ns);

    return g_strdup_printf("Only what passes through %s, which is %.1f%% of %s", pattern,
                           share_at_least(query->counters.weight, query->selected_ns), whole);
}

char *text_quality(const struct counters *counters) {
    return g_strdup_printf("%.1f%% of stacks complete, %.1f%% of frames named",
                           share_at_least(counters->complete_samples, counters->samples),
                           share_at_least(counters->unnamed[PROFILE_NAMED], counters->frames));
}

char **text_header_lines(const struct report *report) {
    const struct counters *counters = &report->query->counters;
    GPtrArray *lines = g_ptr_array_new();
    g_autofree char *sum = report->measure->format(counters->weight);
    g_autofree char *quality = text_quality(counters);
    g_autofree char *figures =
        g_strdup_printf("%" PRIu64 " sample%s, %s of %s; %s", counters->samples,
                        text_plural(counters->samples), sum, report->measure->noun, quality);

    g_ptr_array_add(lines, g_strconcat(report->measure->title, " of ", report->covered, NULL));
    if (shows_focus(report))
        g_ptr_array_add(lines, describe_focus(report));
    g_ptr_array_add(lines, g_strdup(counters->samples ? figures : "0 samples"));
    if (counters->weight)
        g_ptr_array_add(lines, describe_categories(report));
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, false);
}

void text_header(const struct report *report) {
    g_auto(GStrv) lines = text_header_lines(report);

    for (int i = 0; lines[i]; i++)
        cell_paragraph(report, i <= shows_focus(report) ? STYLE_BOLD : STYLE_PLAIN, lines[i]);
}

static void print_counts(FILE *out, const char *title, const char *const *names,
                         const uint64_t *counts, size_t n_counts) {
    uint64_t total = 0;

    for (size_t i = 0; i < n_counts; i++)
        total += counts[i];
    fprintf(out, "%-*s %" PRIu64 "\n", LABEL_WIDTH, title, total);
    for (size_t i = 0; i < n_counts; i++) {
        g_autofree char *label = entry_reason_text(names[i]);

        if (counts[i])
            fprintf(out, "  %-*s %" PRIu64 " (%.1f%%)\n", LABEL_WIDTH - 2, label, counts[i],
                    cell_percent(counts[i], total));
    }
}

static void print_counters(const struct report *report) {
    const struct counters *counters = &report->query->counters;
    FILE *out = report->out;

    print_counts(out, "Stacks, by how they ended", profile_end_names, counters->ends,
                 PROFILE_END_COUNT);
    print_counts(out, "Stacks left at one frame", profile_end_names, counters->one_frame,
                 PROFILE_END_COUNT);
    print_counts(out, "Frames, by walker", profile_walker_names, counters->walkers,
                 PROFILE_WALKER_COUNT);
    print_counts(out, "Frames without a name", profile_unnamed_names + 1, counters->unnamed + 1,
                 PROFILE_UNNAMED_COUNT - 1);
    if (!report->status)
        return;
    fputc('\n', out);
    cell_paragraph(report, STYLE_BOLD, "The daemon, since it started");
    status_print(out, report->status);
}

void render_text(const struct report *report) {
    struct report fitted = *report;

    fitted.width = CLAMP(fitted.width, WIDTH_MIN, TEXT_WIDTH_MAX);
    if (fitted.view == VIEW_GC) {
        gc_text(&fitted);
        if (!fitted.query->selected_ns)
            return;
        fputc('\n', fitted.out);
    }
    text_header(&fitted);
    if (!fitted.query->counters.samples && fitted.view != VIEW_COUNTERS)
        return;

    fputc('\n', fitted.out);
    if (fitted.view == VIEW_FLAT)
        text_flat(&fitted);
    else if (fitted.view == VIEW_COUNTERS)
        print_counters(&fitted);
    else if (fitted.view == VIEW_TIERS)
        text_tiers(&fitted);
    else
        text_tree(&fitted);
    if (fitted.classes) {
        fitted.query = fitted.classes;
        fputc('\n', fitted.out);
        text_flat(&fitted);
    }
}
