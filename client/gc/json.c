/* The schema is in docs/gc.md. Each element is built and written by itself. */
#include "client/gc/view.h"

#define NUMBER(value) ((json_int_t)MIN((uint64_t)(value), INT64_MAX))

static void put_member(FILE *out, const char *key, json_t *value) {
    fprintf(out, ",\n\"%s\":", key);
    json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

static json_t *size_of(uint64_t bytes) {
    return bytes == PROFILE_HEAP_UNKNOWN ? json_null() : json_integer(NUMBER(bytes));
}

static json_t *describe_entry(const struct collections *collections, const struct gc_entry *entry) {
    json_t *phases = json_array();

    for (size_t i = 0; i < entry->n_parts; i++) {
        const struct gc_part *part = collections_part(collections, entry, i);

        json_array_append_new(phases, json_pack("{ss sI sI}", "name", part->name, "start_ns",
                                                NUMBER(entry->start + part->start), "duration_ns",
                                                NUMBER(part->duration)));
    }
    return json_pack("{ss ss sI sI sI sI ss? so so so ss?}", "host", entry->subject->host, "kind",
                     entry->kind, "start_ns", NUMBER(entry->start), "duration_ns",
                     NUMBER(entry->duration), "pid", NUMBER(entry->subject->pid), "tid",
                     NUMBER(entry->tid), "cause", *entry->cause ? entry->cause : NULL,
                     "heap_before_bytes", size_of(entry->before), "heap_after_bytes",
                     size_of(entry->after), "phases", phases, "trigger", entry->trigger);
}

static void put_entries(const struct report *report, const char *key, bool concurrent) {
    const char *comma = "";

    fprintf(report->out, ",\n\"%s\":[", key);
    COLLECTIONS_FOR_EACH (entry, report->collections) {
        if (entry->concurrent != concurrent)
            continue;

        json_auto_t *described = describe_entry(report->collections, entry);
        g_autofree char *text = json_dumps(described, JSON_COMPACT);
        fprintf(report->out, "%s\n%s", comma, text);
        comma = ",";
    }
    fputs("\n]", report->out);
}

static json_t *describe_figures(const struct gc_figures *figures) {
    return json_pack("{ss* sI sI sI sI sI sI}", "kind", figures->kind, "count",
                     NUMBER(figures->count), "total_ns", NUMBER(figures->total), "p50_ns",
                     NUMBER(figures->p50), "p90_ns", NUMBER(figures->p90), "p99_ns",
                     NUMBER(figures->p99), "max_ns", NUMBER(figures->max));
}

static json_t *describe_histogram(const struct gc_summary *summary) {
    json_t *buckets = json_array();

    for (size_t i = 0; i < GC_BUCKETS; i++)
        json_array_append_new(buckets, json_pack("{sI sI}", "from_ns",
                                                 NUMBER(i ? gc_bucket_limits[i - 1] : 0), "count",
                                                 NUMBER(summary->buckets[i])));
    return buckets;
}

static json_t *describe_subjects(const GPtrArray *subjects) {
    json_t *list = json_array();

    for (guint i = 0; i < subjects->len; i++) {
        const struct gc_subject *each = subjects->pdata[i];

        if (each->watched)
            json_array_append_new(
                list, json_pack("{sI ss ss ss sI sI sI sI ss?}", "pid", NUMBER(each->pid), "host",
                                each->host, "comm", each->comm, "runtime", each->runtime, "pauses",
                                NUMBER(each->n_pauses), "paused_ns", NUMBER(each->paused_ns),
                                "watched_ns", NUMBER(each->span.last - each->span.first), "lost",
                                NUMBER(each->lost), "missing", each->lack));
    }
    return list;
}

void gc_json(const struct report *report) {
    auto_gc_summary struct gc_summary summary = gc_summary_compute(report->collections);
    json_t *kinds = json_array(), *longest = json_array();
    FILE *out = report->out;

    for (guint i = 0; i < summary.kinds->len; i++)
        json_array_append_new(
            kinds, describe_figures(&g_array_index(summary.kinds, struct gc_figures, i)));
    for (guint i = 0; i < MIN(summary.pauses->len, GC_LONGEST); i++)
        json_array_append_new(longest,
                              describe_entry(report->collections, summary.pauses->pdata[i]));

    put_member(out, "pauses", describe_figures(&summary.all));
    put_member(out, "kinds", kinds);
    put_member(out, "histogram", describe_histogram(&summary));
    put_member(out, "share",
               json_real((double)summary.paused_ns / (double)MAX(summary.watched_ns, 1)));
    put_member(out, "lost", json_integer(NUMBER(summary.lost)));
    put_member(out, "processes", describe_subjects(report->collections->subjects));
    put_member(out, "longest", longest);
    put_entries(report, "collections", false);
    put_entries(report, "concurrent", true);
}
