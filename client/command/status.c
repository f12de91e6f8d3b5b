#include "client/command/status.h"

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>

#include "client/command/times.h"
#include "lib/base/field.h"
#include "lib/base/text.h"

#define LABEL_WIDTH 30
#define PIDS_SHOWN 4

typedef char *format_value(uint64_t value);

static uint64_t amount(const json_t *value) {
    return (uint64_t)MAX(json_integer_value(value), 0);
}

static uint64_t member(const json_t *object, const char *key) {
    return amount(json_object_get(object, key));
}

static char *format_count(uint64_t count) {
    return g_strdup_printf("%" PRIu64, count);
}

static void print_row(FILE *out, const char *label, const char *format, ...) G_GNUC_PRINTF(3, 4);

static void print_row(FILE *out, const char *label, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *row = g_strdup_printf("%-*s %s", LABEL_WIDTH, label, value);
    g_autofree char *printable = text_printable(row);
    fprintf(out, "%s\n", g_strchomp(printable));
}

static void print_part(FILE *out, const char *key, uint64_t value, uint64_t total,
                       format_value *format) {
    if (!value)
        return;

    g_autofree char *label = g_strdelimit(g_strconcat("  ", key, NULL), "_", ' ');
    g_autofree char *text = format(value);
    if (total)
        print_row(out, label, "%s (%.1f%%)", text, 100.0 * (double)value / (double)total);
    else
        print_row(out, label, "%s", text);
}

/* Prints the sum of an object's members, and then each of them. */
static void print_sum(FILE *out, const char *label, json_t *parts, format_value *format) {
    uint64_t total = 0;
    const char *key;
    json_t *value;

    json_object_foreach(parts, key, value) total += amount(value);
    if (!total)
        return;

    g_autofree char *text = format(total);
    print_row(out, label, "%s", text);
    json_object_foreach(parts, key, value) print_part(out, key, amount(value), total, format);
}

/* Events of different kinds have no sum. */
static void print_events(FILE *out, json_t *events) {
    bool titled = false;
    const char *key;
    json_t *value;

    json_object_foreach(events, key, value) {
        if (amount(value) && !titled) {
            fputs("Events\n", out);
            titled = true;
        }
        print_part(out, key, amount(value), 0, format_count);
    }
}

char *status_describe_recording(const json_t *recording) {
    const json_t *pids = json_object_get(recording, "pids");
    size_t n_pids = json_array_size(pids);
    uint64_t start = member(recording, "start_ns");
    uint64_t end = member(recording, "end_ns");
    g_autofree char *since = times_format(start);
    g_autofree char *length = times_format_span(end - MIN(start, end));
    GString *words = g_string_new(n_pids == 1 ? "pid" : "pids");

    for (size_t i = 0; i < MIN(n_pids, PIDS_SHOWN); i++)
        g_string_append_printf(words, "%s %" PRIu64, i ? "," : "", amount(json_array_get(pids, i)));
    if (n_pids > PIDS_SHOWN)
        g_string_append_printf(words, " and %zu more", n_pids - PIDS_SHOWN);
    g_string_append_printf(words, " at %" PRIu64 " Hz, ", member(recording, "frequency"));
    if (field_is_true(recording, "live"))
        g_string_append_printf(words, "live since %s", since);
    else
        g_string_append_printf(words, "%s from %s", length, since);
    return g_string_free(words, false);
}

static void print_settings(FILE *out, const json_t *status) {
    const char *version = field_text_or(status, "version", "?");
    const char *scope = field_text_or(status, "scope", NULL);
    const json_t *recordings = json_object_get(status, "recordings");
    g_autofree char *uptime = times_format_span(member(status, "uptime_ns"));
    g_autofree char *used = text_bytes(member(status, "store_bytes"));
    g_autofree char *size = text_bytes(member(status, "store_size"));
    uint64_t frequency = member(status, "frequency");

    print_row(out, "Daemon", "jitprofd %s, pid %" PRIu64 ", up %s", version, member(status, "pid"),
              uptime);
    if (scope)
        print_row(out, "Scope", "%s", scope);
    print_row(out, "Frequency", "%" PRIu64 " Hz%s", frequency,
              frequency ? "" : " (attached processes only)");
    print_row(out, "Depth", "%" PRIu64 " frames", member(status, "depth"));
    print_row(out, "Store", "%s of %s", used, size);
    for (size_t i = 0; i < json_array_size(recordings); i++) {
        g_autofree char *words = status_describe_recording(json_array_get(recordings, i));
        print_row(out, "Recording", "%s", words);
    }
}

void status_print(FILE *out, const json_t *status) {
    static const char *const fates[] = {"stored", "pending", "lost"};
    static const struct {
        const char *key;
        const char *label;
        format_value *format;
    } sums[] = {
        {"dropped", "Samples lost, by reason", format_count},
        {"ends", "Stacks, by how they ended", format_count},
        {"one_frame", "Stacks left at one frame", format_count},
        {"frames", "Frames, by walker", format_count},
        {"unnamed", "Frames without a name", format_count},
        {"cpu_ns", "Own CPU time", times_format_span},
        {"memory_bytes", "Own memory", text_bytes},
    };
    uint64_t samples = member(status, "samples");
    uint64_t finished = member(status, "finished_by_daemon");

    print_settings(out, status);
    fputc('\n', out);
    print_row(out, "Samples taken", "%" PRIu64, samples);
    for (size_t i = 0; i < G_N_ELEMENTS(fates); i++)
        print_part(out, fates[i], member(status, fates[i]), samples, format_count);
    if (finished)
        print_row(out, "Stacks finished by the daemon", "%" PRIu64, finished);
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
        print_sum(out, sums[i].label, json_object_get(status, sums[i].key), sums[i].format);
    print_events(out, json_object_get(status, "events"));
}
