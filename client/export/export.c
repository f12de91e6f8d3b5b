#include "client/export/export.h"

#include <inttypes.h>

#include "client/export/pprof.h"

/* Each is a whole stack in the file, and a browser has to hold that as one string. */
#define ORDERED_SAMPLES_MAX 200000

/* The program's own labels give way to the keys that jitprof uses. */
static void label_sample(void *context, struct row_source source, GString *labels) {
    static const char *const keys[] = {"host", "process", "pid",  "thread",
                                       "tid",  "cgroup",  "tier", NULL};
    g_autofree char *pid = g_strdup_printf("%" PRIu32, source.process->pid);
    g_autofree char *tid = g_strdup_printf("%" PRIu32, source.thread->tid);
    const char *values[] = {source.process->host,
                            source.process->comm,
                            pid,
                            source.thread->name,
                            tid,
                            source.process->cgroup,
                            source.tier == TIER_NONE ? "" : profile_tier_names[source.tier]};
    g_auto(GStrv) own = g_strsplit(source.thread->labels, "\n", -1);

    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        rows_label(labels, keys[i], values[i]);
    for (char **label = own; *label; label++) {
        g_auto(GStrv) pair = g_strsplit(*label, "=", 2);

        if (!pair[0] || !pair[1])
            continue;

        g_autofree char *key =
            g_strconcat(g_strv_contains(keys, pair[0]) || !*pair[0] ? "label." : "", pair[0], NULL);
        rows_label(labels, key, pair[1]);
    }
}

static void label_thread(void *context, struct row_source source, GString *labels) {
    const struct profile_process *process = source.process;
    const struct profile_thread *thread = source.thread;
    g_autofree char *title =
        g_strdup_printf("%s (pid %" PRIu32 "), %s (tid %" PRIu32 ")%s%s", process->comm,
                        process->pid, *thread->name ? thread->name : "thread", thread->tid,
                        *process->host ? " on " : "", process->host);
    g_autofree char *start = g_strdup_printf("%" PRIu64, process->start_ns);

    rows_label(labels, "title", title);
    rows_label(labels, "start", start);
}

struct rows *export_rows(struct query *query, enum format format) {
    if (format != FORMAT_SPEEDSCOPE)
        return format == FORMAT_PPROF ? rows_new(query, label_sample, NULL) : NULL;

    struct rows *rows = rows_new(query, label_thread, NULL);
    rows->each_max = ORDERED_SAMPLES_MAX;
    return rows;
}

void export_pprof(const struct report *report) {
    const struct rows *rows = report->rows;
    g_autoptr(Pprof) pprof = pprof_new(rows, report->measure - measures);
    struct profile_span span = rows->all->len ? rows->span : (struct profile_span){0};

    g_array_sort(rows->all, rows_compare);
    pprof_begin(pprof, report->out, span.first, span.last - span.first);
    for (guint i = 0; i < rows->all->len; i++)
        pprof_add(pprof, &g_array_index(rows->all, struct row, i), true);
    pprof_end(pprof);
}
