#include "client/trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/command/input.h"
#include "client/render/sink.h"
#include "client/trace/scopes.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/control/message.h"

/*
 * The slices of one track must nest, which scopes and pauses need not. So these get tracks of their
 * own, under tids that no thread has.
 */
#define TID_LIMIT (1U << 22)
#define SCOPES_TRACK(tid) ((tid) + TID_LIMIT)
#define CONCURRENT_TRACK(tid) ((tid) + 2 * TID_LIMIT)
#define COMPILATIONS_TRACK (3 * TID_LIMIT)

/* Viewers add microseconds as doubles. Eighths add up exactly, so what ends together nests. */
#define GRAIN_NS 125

struct compilation {
    const struct gc_subject *subject;
    uint64_t time;
    const char *name, *script, *variant;
    uint32_t line, size;
    uint8_t tier;
    gboolean osr, first_seen;
};

struct trace {
    struct collections *collections;
    struct scope_runs scopes;
    GArray *compilations;
    const char *category;
    GHashTable *tracks; /* that have their names */
    uint64_t origin;    /* a double cannot hold the nanoseconds of a wall time */
    FILE *out;
    size_t n_events;
};

/* Where and when an event is. */
struct spot {
    const struct gc_subject *subject;
    uint32_t tid;
    uint64_t time;
};

static void on_batch(void *context, const struct profile_batch *batch) {
    struct trace *trace = context;

    collections_add_batch(trace->collections, batch);
    scope_runs_add(&trace->scopes, batch);
}

static void on_record(void *context, const struct profile_batch *tables,
                      const struct profile_record *record) {
    struct trace *trace = context;
    struct collections *collections = trace->collections;

    collections_add_record(collections, tables, record);
    if (record->kind != PROFILE_RECORD_COMPILATION || !record->thread)
        return;

    struct gc_subject *subject = collections_subject(collections, tables, record->thread);
    struct compilation made = {subject, record->time};
    g_variant_get(record->value, "((^&ay^&ayuu)y^&aybub)", &made.name, &made.script, &made.line,
                  NULL, &made.tier, &made.variant, &made.osr, &made.size, &made.first_seen);
    made.name = collections_keep(collections, *made.name ? made.name : "(anonymous)");
    made.script = collections_keep(collections, made.script);
    made.variant = collections_keep(collections, made.variant);
    made.tier = made.tier < PROFILE_TIER_COUNT ? made.tier : PROFILE_TIER_JIT;
    profile_span_include(&subject->span, made.time);
    g_array_append_val(trace->compilations, made);
}

static void put_microseconds(FILE *out, const char *key, uint64_t ns) {
    fprintf(out, "\"%s\":%" PRIu64 ".%03" PRIu64 ",", key, ns / NS_PER_US, ns % NS_PER_US);
}

/* The processes of further machines get pids that none of the first has. */
static uint32_t pid_of(const struct gc_subject *subject) {
    return subject->pid + subject->machine_number * TID_LIMIT;
}

/* Takes over `rest`, an object with the other members. Only a slice has a `duration`. */
static void put_event(struct trace *trace, char type, struct spot spot, uint64_t duration,
                      json_t *rest) {
    g_autofree char *text = json_dumps(rest, JSON_COMPACT | JSON_EMBED);
    uint64_t start = MAX(spot.time, trace->origin) - trace->origin;

    fprintf(trace->out, "%s\n{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",",
            trace->n_events++ ? "," : "", type, pid_of(spot.subject), spot.tid);
    put_microseconds(trace->out, "ts", start / GRAIN_NS * GRAIN_NS);
    if (type == 'X')
        put_microseconds(trace->out, "dur",
                         ((start + duration) / GRAIN_NS - start / GRAIN_NS) * GRAIN_NS);
    fprintf(trace->out, "%s}", text);
    json_decref(rest);
}

static void name_once(struct trace *trace, struct spot spot, const char *what, const char *name) {
    spot.time = 0;
    if (g_hash_table_add(trace->tracks,
                         GSIZE_TO_POINTER((uint64_t)pid_of(spot.subject) << 32 | spot.tid)))
        put_event(trace, 'M', spot, 0, json_pack("{ss s{ss}}", "name", what, "args", "name", name));
}

static void name_track(struct trace *trace, struct spot spot, const char *name,
                       const char *suffix) {
    g_autofree char *whole = g_strconcat(name, suffix, NULL);
    g_autofree char *host = collections_host(trace->collections, spot.subject);
    g_autofree char *process = g_strconcat(spot.subject->comm, host, NULL);

    name_once(trace, (struct spot){spot.subject}, "process_name", process);
    name_once(trace, spot, "thread_name", g_strchug(whole));
}

static json_t *size_of(uint64_t bytes) {
    return bytes > INT64_MAX ? NULL : json_integer((json_int_t)bytes);
}

static void put_heap(struct trace *trace, struct spot spot, uint64_t bytes) {
    if (bytes <= INT64_MAX)
        put_event(trace, 'C', spot, 0,
                  json_pack("{ss ss s{so}}", "name", "heap", "cat", "heap", "args", "bytes",
                            size_of(bytes)));
}

static void put_collection(struct trace *trace, const struct gc_entry *entry) {
    uint32_t tid = entry->tid ?: entry->subject->pid;
    struct spot spot = {entry->subject, entry->concurrent ? CONCURRENT_TRACK(tid) : tid,
                        entry->start};

    name_track(trace, spot, entry->thread, entry->concurrent ? " concurrent" : "");
    put_event(trace, 'X', spot, entry->duration,
              json_pack("{ss ss s{ss* so* so* ss*}}", "name", entry->kind, "cat", trace->category,
                        "args", "cause", *entry->cause ? entry->cause : NULL, "heap_before_bytes",
                        size_of(entry->before), "heap_after_bytes", size_of(entry->after),
                        "trigger", entry->trigger));
    for (size_t i = 0; i < entry->n_parts; i++) {
        const struct gc_part *part = collections_part(trace->collections, entry, i);

        put_event(trace, 'X', (struct spot){spot.subject, spot.tid, spot.time + part->start},
                  part->duration, json_pack("{ss ss}", "name", part->name, "cat", trace->category));
    }
    put_heap(trace, spot, entry->before);
    spot.time += entry->duration;
    put_heap(trace, spot, entry->after);
}

static void put_scope(struct trace *trace, const struct scope_run *run) {
    struct spot spot = {run->subject, SCOPES_TRACK(run->tid), run->start};

    name_track(trace, spot, run->thread, " scopes");
    put_event(trace, 'X', spot, run->end - run->start,
              json_pack("{ss ss}", "name", run->name, "cat", "scope"));
}

static void put_compilation(struct trace *trace, const struct compilation *made) {
    struct spot spot = {made->subject, COMPILATIONS_TRACK, made->time};

    name_track(trace, spot, "compilations", "");
    put_event(trace, 'i', spot, 0,
              json_pack("{ss ss ss s{ss ss ss sI sI sb sb}}", "name", made->name, "cat",
                        "compilation", "s", "t", "args", "tier", profile_tier_names[made->tier],
                        "variant", made->variant, "script", made->script, "line",
                        (json_int_t)made->line, "bytes", (json_int_t)made->size, "osr", made->osr,
                        "first_seen", made->first_seen));
}

static uint64_t find_origin(const struct trace *trace) {
    const GPtrArray *subjects = trace->collections->subjects;
    uint64_t origin = subjects->len ? UINT64_MAX : 0;

    for (guint i = 0; i < subjects->len; i++)
        origin = MIN(origin, ((const struct gc_subject *)subjects->pdata[i])->span.first);
    for (guint i = 0; i < trace->scopes.runs->len; i++)
        origin = MIN(origin, g_array_index(trace->scopes.runs, struct scope_run, i).start);
    return origin;
}

static void put_all(struct trace *trace, const char *covered) {
    json_auto_t *text = message_text(covered);

    trace->origin = find_origin(trace);
    fprintf(trace->out,
            "{\"displayTimeUnit\":\"ms\",\"otherData\":{\"origin_ns\":\"%" PRIu64 "\",\"covered\":",
            trace->origin);
    json_dumpf(text, trace->out, JSON_ENCODE_ANY);
    fputs("},\n\"traceEvents\":[", trace->out);
    COLLECTIONS_FOR_EACH (entry, trace->collections)
        put_collection(trace, entry);
    for (guint i = 0; i < trace->scopes.runs->len; i++)
        put_scope(trace, &g_array_index(trace->scopes.runs, struct scope_run, i));
    for (guint i = 0; i < trace->compilations->len; i++)
        put_compilation(trace, &g_array_index(trace->compilations, struct compilation, i));
    fputs("\n]}\n", trace->out);
}

static int write_trace(struct trace *trace, const struct selection *selection, const char *output) {
    struct profile_visitor visitor = {on_batch,
                                      NULL,
                                      trace,
                                      on_record,
                                      COLLECTIONS_RECORDS | 1U << PROFILE_RECORD_COMPILATION,
                                      COLLECTIONS_SAMPLES};
    g_autoptr(Input) input = NULL;
    struct sink sink = {0};

    if (input_open(selection, &input) < 0 || input_read(input, &visitor) < 0 ||
        sink_open(&sink, output, false) < 0)
        return EXIT_FAILURE;
    collections_finish(trace->collections);
    trace->out = sink.stream;
    put_all(trace, input_covers(input));
    if (sink_close(&sink) < 0)
        return EXIT_FAILURE;
    collections_warn(trace->collections);
    if (!trace->n_events)
        log_line("no collections, scopes or compilations in %s; record them with `jitprof-attach "
                 "--gc PID` or "
                 "`jitprof-run --gc -- COMMAND`",
                 input_covers(input));
    return EXIT_SUCCESS;
}

int trace_report(const struct selection *selection, const struct request *request) {
    g_autoptr(Collections) collections = collections_new();
    g_autoptr(GArray) compilations = g_array_new(FALSE, FALSE, sizeof(struct compilation));
    g_autoptr(GHashTable) tracks = g_hash_table_new(NULL, NULL);
    struct trace trace = {collections, scope_runs_make(collections), compilations,
                          request->trace_category ?: TRACE_CATEGORY, tracks};
    int status = write_trace(&trace, selection, request->output);

    scope_runs_clear(&trace.scopes);
    return status;
}
