#include <inttypes.h>

#include "client/command/times.h"
#include "client/gc/view.h"
#include "client/render/cells.h"
#include "lib/base/clock.h"
#include "lib/base/order.h"
#include "lib/base/text.h"

#define BAR_WIDTH 30
#define PROCESSES_SHOWN 10

struct span_text {
    char text[32];
};

/* To three figures: pauses are compared with each other. */
static struct span_text span(uint64_t ns) {
    static const char *const units[] = {"us", "ms", "s "};
    struct span_text made;
    double value = (double)ns / NS_PER_US;
    size_t unit = 0;

    for (; value >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
        value /= 1000;
    snprintf(made.text, sizeof(made.text), "%.*f %s", value < 9.995 ? 2 : value < 99.95, value,
             units[unit]);
    return made;
}

static void print_heading(const struct report *report, const char *text) {
    fputc('\n', report->out);
    cell_print(report, STYLE_BOLD, text, 0);
    fputc('\n', report->out);
}

static void print_header(const struct report *report, const struct gc_summary *summary) {
    g_autofree char *title = g_strconcat("Collections of ", report->covered, NULL);
    g_autofree char *watched = times_format_span(summary->watched_ns);
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%zu pause%s", summary->all.count, text_plural(summary->all.count));
    if (summary->all.count)
        g_string_append_printf(text, ", %s in all: %.1f%% of %s in the collector",
                               g_strchomp(span(summary->all.total).text),
                               cell_percent(summary->paused_ns, summary->watched_ns), watched);
    if (summary->concurrent_ns)
        g_string_append_printf(text, "; %s of concurrent work",
                               g_strchomp(span(summary->concurrent_ns).text));
    if (summary->lost)
        g_string_append_printf(text, "; %" PRIu64 " lost", summary->lost);
    cell_paragraph(report, STYLE_BOLD, title);
    cell_paragraph(report, STYLE_PLAIN, text->str);
}

static void print_figures(const struct report *report, const struct gc_figures *figures) {
    fprintf(report->out, "%7zu %8s %8s %8s %8s %8s  %s\n", figures->count,
            span(figures->total).text, span(figures->p50).text, span(figures->p90).text,
            span(figures->p99).text, span(figures->max).text, figures->kind ?: "all");
}

static void print_kinds(const struct report *report, const struct gc_summary *summary) {
    print_heading(report, " Pauses    Total      p50      p90      p99      Max  Kind");
    for (guint i = 0; i < summary->kinds->len; i++)
        print_figures(report, &g_array_index(summary->kinds, struct gc_figures, i));
    if (summary->kinds->len > 1)
        print_figures(report, &summary->all);
    if (summary->phases->len)
        print_heading(report, "  Share    Total  Phase");
    for (guint i = 0; i < summary->phases->len; i++) {
        const struct gc_phase_sum *phase = &g_array_index(summary->phases, struct gc_phase_sum, i);

        fprintf(report->out, "%6.1f%% %8s  %s\n", cell_percent(phase->total, summary->all.total),
                span(phase->total).text, phase->name);
    }
}

static void print_histogram(const struct report *report, const struct gc_summary *summary) {
    size_t most = 1, left = summary->all.count;

    for (size_t i = 0; i < GC_BUCKETS; i++)
        most = MAX(most, summary->buckets[i]);
    print_heading(report, " Pauses  Length");
    for (size_t i = 0; left; left -= summary->buckets[i++]) {
        bool last = i == GC_BUCKETS - 1;

        if (!summary->buckets[i] && left == summary->all.count)
            continue;
        fprintf(report->out, "%7zu  %s %7s%s", summary->buckets[i], last ? "from " : "under",
                span(gc_bucket_limits[i - last]).text, summary->buckets[i] ? "  " : "");
        for (size_t cell = 0; cell * most < summary->buckets[i] * BAR_WIDTH; cell++)
            fputs("█", report->out);
        fputc('\n', report->out);
    }
}

static int by_paused(const void *left, const void *right) {
    const struct gc_subject *a = *(const struct gc_subject *const *)left;
    const struct gc_subject *b = *(const struct gc_subject *const *)right;

    return descending(a->paused_ns, b->paused_ns);
}

static void print_processes(const struct report *report) {
    GPtrArray *subjects = report->collections->subjects;

    g_ptr_array_sort(subjects, by_paused);
    print_heading(report, " Pauses   Paused   Share  Process");
    for (guint i = 0; i < MIN(subjects->len, PROCESSES_SHOWN); i++) {
        const struct gc_subject *each = subjects->pdata[i];
        g_autofree char *host = collections_host(report->collections, each);

        if (each->n_pauses)
            fprintf(report->out, "%7zu %8s %6.1f%%  %s (pid %" PRIu32 "%s)\n", each->n_pauses,
                    span(each->paused_ns).text,
                    cell_percent(each->paused_ns, each->span.last - each->span.first), each->comm,
                    each->pid, host);
    }
}

static void print_pause(const struct report *report, const struct gc_entry *pause, bool with_pid) {
    g_autofree char *when = times_format(pause->start);
    g_autofree char *before = text_bytes(pause->before);
    g_autofree char *after = text_bytes(pause->after);
    g_autofree char *host = collections_host(report->collections, pause->subject);
    FILE *out = report->out;

    fprintf(out, "%8s  %s.%03" PRIu64 "  %s", span(pause->duration).text,
            strrchr(when, ' ') ? strrchr(when, ' ') + 1 : when, pause->start % NS_PER_S / NS_PER_MS,
            pause->kind);
    if (*pause->cause)
        fprintf(out, " (%s)", pause->cause);
    if (pause->before != PROFILE_HEAP_UNKNOWN && pause->after != PROFILE_HEAP_UNKNOWN)
        fprintf(out, ", %s to %s", before, after);
    if (with_pid)
        fprintf(out, ", pid %" PRIu32 "%s", pause->subject->pid, host);
    fputc('\n', out);
    if (pause->trigger) {
        fputs("          ", out);
        cell_print(report, STYLE_FAINT, pause->trigger, 0);
        fputc('\n', out);
    }
}

void gc_text(const struct report *report) {
    auto_gc_summary struct gc_summary summary = gc_summary_compute(report->collections);

    print_header(report, &summary);
    if (!summary.all.count)
        return;
    print_kinds(report, &summary);
    print_histogram(report, &summary);
    if (summary.n_watched > 1)
        print_processes(report);
    print_heading(report, " Longest  At            Kind, heap, and what set it off");
    for (guint i = 0; i < MIN(summary.pauses->len, GC_LONGEST); i++)
        print_pause(report, summary.pauses->pdata[i], summary.n_watched > 1);
}
