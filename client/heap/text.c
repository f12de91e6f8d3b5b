#include "client/heap/text.h"

#include <stdlib.h>

#include "client/command/times.h"
#include "client/heap/censuses.h"
#include "client/render/cells.h"
#include "client/render/fit.h"
#include "lib/base/field.h"
#include "lib/base/text.h"

#define ROWS_MIN 10 /* shown whatever their share, unless a threshold was asked for */
#define TOTALS_MAX 10

char *heap_size_text(json_int_t bytes, bool change) {
    g_autofree char *size = text_bytes((uint64_t)llabs(bytes));

    return g_strconcat(bytes < 0 ? "-" : change && bytes ? "+" : "", size, NULL);
}

void heap_print_figures(const struct report *report, const json_t *row, bool change) {
    g_autofree char *size = heap_size_text(field_number(row, "bytes"), change);

    fprintf(report->out, " %*s", HEAP_COUNT_WIDTH, size);
    fprintf(report->out, change ? " %+*lld  " : " %*lld  ", HEAP_COUNT_WIDTH,
            field_number(row, "objects"));
}

static void print_class(const struct report *report, const json_t *class) {
    size_t width = report->width - HEAP_FIGURES_WIDTH;
    g_autofree char *name = fit_text(field_text(class, "name"), width);
    size_t room = width - MIN(width, fit_width(name) + 2);

    fputs(name, report->out);
    if (*field_text(class, "origin") && room >= HEAP_COUNT_WIDTH) {
        g_autofree char *origin = fit_text(field_text(class, "origin"), room);

        fputs("  ", report->out);
        cell_print(report, STYLE_FAINT, origin, 0);
    }
    fputc('\n', report->out);
}

/* Shares are of the bytes gained; in a list of changes, losses are measured against those lost. */
void heap_print_classes(const struct report *report, const json_t *classes, bool change) {
    uint64_t gained = 0, lost = 0;
    size_t n_hidden = 0, i;
    const json_t *class;

    json_array_foreach(classes, i, class) {
        json_int_t bytes = field_number(class, "bytes");

        *(bytes < 0 ? &lost : &gained) += (uint64_t)llabs(bytes);
    }

    g_autofree char *head = g_strdup_printf("%*s %*s %*s  Class", SHARE_WIDTH, "Share",
                                            HEAP_COUNT_WIDTH, "Bytes", HEAP_COUNT_WIDTH, "Objects");
    cell_print(report, STYLE_BOLD, head, 0);
    fputc('\n', report->out);
    json_array_foreach(classes, i, class) {
        json_int_t bytes = field_number(class, "bytes");
        g_autofree char *share = cell_share_text((uint64_t)MAX(bytes, 0), gained);

        if (cell_percent((uint64_t)llabs(bytes), MAX(gained, lost)) < report->threshold &&
            (report->exact || i >= ROWS_MIN)) {
            n_hidden++;
            continue;
        }
        fprintf(report->out, "%*s", SHARE_WIDTH, share);
        heap_print_figures(report, class, change);
        print_class(report, class);
    }

    g_autofree char *hidden =
        g_strdup_printf("%zu more under %g%%; `jitprof-report --heap --threshold 0` lists all",
                        n_hidden, report->threshold);
    if (n_hidden)
        cell_paragraph(report, STYLE_FAINT, hidden);
}

static void print_census(const struct report *report, const json_t *census) {
    g_autofree char *time = times_format((uint64_t)field_number(census, "time_ns"));
    g_autofree char *size = heap_size_text(field_number(census, "bytes"), false);
    g_autofree char *unread = heap_size_text(field_number(census, "unread_bytes"), false);
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "At %s: %s in %lld objects, from %s. %s", time, size,
                    field_number(census, "objects"), field_text(census, "source"),
                    field_is_true(census, "live_only")
                        ? "Only live objects are counted."
                        : "Garbage that is not yet collected is included.");
    if (field_number(census, "unread_bytes"))
        g_string_append_printf(text, " Another %s could not be read.", unread);
    if (*field_text(census, "caveat"))
        g_string_append_printf(text, " %s", field_text(census, "caveat"));
    cell_paragraph(report, STYLE_PLAIN, text->str);
    heap_print_classes(report, json_object_get(census, "classes"), false);
}

static void print_growth(const struct report *report, const json_t *growth, uint64_t until) {
    uint64_t since = (uint64_t)field_number(growth, "since_ns");
    g_autofree char *time = times_format(since);
    g_autofree char *span = times_format_span(until - since);
    g_autofree char *size = heap_size_text(field_number(growth, "bytes"), true);
    g_autofree char *text = g_strdup_printf("Growth in the %s since %s: %s, %+lld objects", span,
                                            time, size, field_number(growth, "objects"));

    cell_paragraph(report, STYLE_PLAIN, text);
    if (json_array_size(json_object_get(growth, "classes")))
        heap_print_classes(report, json_object_get(growth, "classes"), true);
    fputc('\n', report->out);
}

/* Evenly spread, from the first to the last. */
static void print_totals(const struct report *report, const json_t *totals) {
    size_t n = json_array_size(totals), n_shown = MIN(n, TOTALS_MAX);
    g_autofree char *text = g_strdup_printf("%zu censuses; --since and --until choose the two that "
                                            "are compared",
                                            n);

    cell_paragraph(report, STYLE_PLAIN, text);
    for (size_t i = 0; i < n_shown; i++) {
        const json_t *total = json_array_get(totals, i * (n - 1) / (n_shown - 1));
        g_autofree char *time = times_format((uint64_t)field_number(total, "time_ns"));

        fprintf(report->out, "%*s", SHARE_WIDTH, "");
        heap_print_figures(report, total, false);
        fprintf(report->out, "%s\n", time);
    }
    fputc('\n', report->out);
}

void heap_print(const struct report *report, const json_t *heap) {
    const json_t *latest = json_object_get(heap, "latest");
    const json_t *growth = json_object_get(heap, "growth");
    const json_t *totals = json_object_get(heap, "censuses");
    const char *runtime = field_text(heap, "runtime");
    g_autofree char *title =
        g_strdup_printf("Heap of %s (pid %lld)%s%s", field_text(heap, "comm"),
                        field_number(heap, "pid"), *runtime ? ", " : "", runtime);

    cell_paragraph(report, STYLE_BOLD, title);
    if (json_array_size(totals) > 2)
        print_totals(report, totals);
    if (json_is_object(growth))
        print_growth(report, growth, (uint64_t)field_number(latest, "time_ns"));
    print_census(report, latest);
}
