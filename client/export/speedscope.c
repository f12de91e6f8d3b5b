#include <inttypes.h>

#include "client/export/export.h"
#include "lib/base/log.h"
#include "lib/control/message.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

struct writer {
    FILE *out;
    const struct rows *rows;
    const char *unit;
    GArray *used;    /* the entry of each frame */
    char **numbers;  /* by entry, its frame's index as text, once it is used */
    GPtrArray *path; /* scratch */
};

static void put_json(FILE *out, json_t *taken) {
    json_dumpf(taken, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(taken);
}

static void put_stack(struct writer *writer, uint32_t node) {
    const struct call *calls = writer->rows->query->calls.nodes;

    g_ptr_array_set_size(writer->path, 0);
    for (; calls[node].parent; node = calls[node].parent) {
        uint32_t entry = calls[node].site.entry;

        if (!writer->numbers[entry]) {
            writer->numbers[entry] = g_strdup_printf("%u", writer->used->len);
            g_array_append_val(writer->used, entry);
        }
        g_ptr_array_add(writer->path, writer->numbers[entry]);
    }
    putc_unlocked('[', writer->out);
    for (guint i = writer->path->len; i-- > 0;) {
        for (const char *digit = writer->path->pdata[i]; *digit; digit++)
            putc_unlocked(*digit, writer->out);
        if (i)
            putc_unlocked(',', writer->out);
    }
    putc_unlocked(']', writer->out);
}

/* Returns the thread's weight. */
static uint64_t put_thread(struct writer *writer, const struct row *rows, size_t n_rows) {
    char **labels = writer->rows->sets->pdata[rows->set];
    uint64_t total = 0;

    fprintf(writer->out, "{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":", writer->unit);
    put_json(writer->out, json_string(labels[1]));
    fputs(",\"samples\":[", writer->out);
    for (size_t i = 0; i < n_rows; i++) {
        fputs(i ? "," : "", writer->out);
        put_stack(writer, rows[i].node);
    }
    fputs("],\"weights\":[", writer->out);
    for (size_t i = 0; i < n_rows; i++) {
        fprintf(writer->out, "%s%" PRIu64, i ? "," : "", rows[i].weight);
        total += rows[i].weight;
    }
    fprintf(writer->out, "],\"startValue\":0,\"endValue\":%" PRIu64 "}", total);
    return total;
}

/* Returns the index of the heaviest. */
static unsigned put_threads(struct writer *writer, const struct row *rows, size_t n_rows) {
    unsigned heaviest = 0, index = 0;
    uint64_t most = 0;

    for (size_t start = 0, end = 0; start < n_rows; start = end, index++) {
        while (end < n_rows && rows[end].set == rows[start].set)
            end++;
        fputs(start ? ",\n" : "\n", writer->out);

        uint64_t weight = put_thread(writer, rows + start, end - start);
        heaviest = weight > most ? index : heaviest;
        most = MAX(most, weight);
    }
    return heaviest;
}

static json_t *describe_frame(struct entries *entries, uint32_t id) {
    const struct entry *entry = entries_get(entries, id);
    const char *file = *entry->script ? entry->script : entry->module;
    g_autofree char *name = rows_frame_name(entries, id);

    return json_pack("{ss so* so* so*}", "name", name, "file", *file ? message_text(file) : NULL,
                     "line", entry->line ? json_integer(entry->line) : NULL, "col",
                     entry->column ? json_integer(entry->column) : NULL);
}

void export_speedscope(const struct report *report) {
    struct entries *entries = report->query->entries;
    GArray *rows = report->rows->each_max ? report->rows->each : report->rows->all;
    g_autoptr(GArray) used = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GPtrArray) numbers = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    const char *unit = g_str_equal(report->measure->unit, "ns") ? "nanoseconds" : "bytes";

    g_ptr_array_set_size(numbers, (int)entries_count(entries));
    struct writer writer = {report->out, report->rows, unit, used, (char **)numbers->pdata, path};

    if (!report->rows->each_max)
        log_line("warning: there are too many samples to keep in order of time, so equal stacks "
                 "are summed; for the order, select fewer with --since, --until or --pid");
    g_array_sort(rows, rows_compare);
    fputs("{\"$schema\":\"" SCHEMA "\",\"exporter\":\"jitprof@" JITPROF_VERSION "\",\"name\":",
          report->out);
    put_json(report->out, json_sprintf("%s of %s", report->measure->title, report->covered));
    fputs(",\"profiles\":[", report->out);

    unsigned heaviest = put_threads(&writer, (void *)rows->data, rows->len);
    fprintf(report->out, "],\n\"activeProfileIndex\":%u,\"shared\":{\"frames\":[", heaviest);
    for (guint i = 0; i < used->len; i++) {
        fputs(i ? ",\n" : "\n", report->out);
        put_json(report->out, describe_frame(entries, g_array_index(used, uint32_t, i)));
    }
    fputs("]}}\n", report->out);
}
