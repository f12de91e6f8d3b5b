/* jitprof-report: shows where CPU time went, or whatever else was sampled. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "client/command/hint.h"
#include "client/command/input.h"
#include "client/diff/view.h"
#include "client/export/export.h"
#include "client/gc/collections.h"
#include "client/heap/view.h"
#include "client/html/timeline.h"
#include "client/render/request.h"
#include "client/render/sink.h"
#include "client/trace/trace.h"
#include "lib/base/options.h"

#define EXAMPLES                                                                                   \
    "Examples:\n"                                                                                  \
    "  jitprof-report --tree                       the call tree\n"                                \
    "  jitprof-report --comm java --since 02:00    what the JVMs did last night\n"                 \
    "  jitprof-report -o profile.html              a flame graph and a timeline\n"                 \
    "  jitprof-report --diff old.data new.data     what got slower"

typedef struct hints Hints;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hints, hints_free)

struct reading {
    struct query *query;
    struct hints *hints;
    struct query *classes;
    struct collections *collections; /* or NULL */
    struct timeline *timeline;       /* or NULL */
    enum profile_kind kind;
    struct rows *rows; /* or NULL */
};

static void on_batch(void *context, const struct profile_batch *batch) {
    const struct reading *reading = context;

    if (reading->timeline)
        timeline_follow(reading->timeline, batch);
    query_add(reading->query, batch);
    if (reading->classes)
        query_add(reading->classes, batch);
    hints_add(reading->hints, batch);
}

/* Samples of other kinds only show how long a process was there, and what set off a collection. */
static void on_gc_batch(void *context, const struct profile_batch *batch) {
    const struct reading *reading = context;
    g_autofree struct profile_sample *samples = g_new(struct profile_sample, batch->n_samples);
    struct profile_batch shown = *batch;

    collections_add_batch(reading->collections, batch);
    shown.samples = samples;
    shown.n_samples = 0;
    for (size_t i = 0; i < batch->n_samples; i++)
        if (batch->samples[i].kind == reading->kind)
            samples[shown.n_samples++] = batch->samples[i];
    on_batch(context, &shown);
}

static void on_gc_record(void *context, const struct profile_batch *tables,
                         const struct profile_record *record) {
    collections_add_record(((const struct reading *)context)->collections, tables, record);
}

static void on_record(void *context, const struct profile_batch *tables,
                      const struct profile_record *record) {
    const struct reading *reading = context;

    tiers_add_remark(reading->query->tiers, tables, record);
}

static bool same_file(const char *left, const char *right) {
    struct stat a, b;

    return stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Elsewhere -o names a profile, so this slip is an easy one. */
static int protect_profiles(const struct selection *selection, const char *output) {
    bool clash = !selection->files && same_file(output, INPUT_DEFAULT_FILE);

    for (char **file = selection->files; file && *file; file++)
        clash = clash || same_file(output, *file);
    return clash ? options_fail("-o would replace the profile %s; name another file", output) : 0;
}

static int parse(int argc, char **argv, struct selection *selection, struct request *request,
                 struct diff_request *diff) {
    g_autoptr(GOptionContext) context = g_option_context_new("[FILE...]");

    g_option_context_set_summary(
        context, "Shows where CPU time went. With no FILE or selector it covers your latest\n"
                 "recording, or the last five minutes, or without a daemon ./jitprof.data.");
    g_option_context_set_description(context, SELECTION_HELP "\n" EXAMPLES);
    request_add_options(request, context);
    diff_request_add_options(diff, context);
    selection_add_options(selection, context);
    if (options_parse(context, &argc, &argv) < 0 || selection_finish(selection, argv + 1) < 0 ||
        request_finish(request) < 0 || diff_request_finish(diff, selection, request) < 0)
        return -EINVAL;
    if (request->output && diff->baselines &&
        protect_profiles(&diff->baseline, request->output) < 0)
        return -EINVAL;
    return request->output ? protect_profiles(selection, request->output) : 0;
}

static int show(const struct request *request, const struct reading *reading,
                const struct input *input) {
    static void (*const renderers[])(const struct report *) = {
        [FORMAT_TEXT] = render_text,     [FORMAT_JSON] = render_json,
        [FORMAT_FOLDED] = render_folded, [FORMAT_HTML] = render_html,
        [FORMAT_PPROF] = export_pprof,   [FORMAT_SPEEDSCOPE] = export_speedscope,
    };
    struct sink sink = {0};
    int result = sink_open(&sink, request->output, request->format == FORMAT_TEXT);

    if (result < 0)
        return result;
    renderers[request->format](&(struct report){
        .query = reading->query,
        .classes = reading->classes,
        .collections = reading->collections,
        .timeline = reading->timeline,
        .rows = reading->rows,
        .measure = &measures[request->kind],
        .view = request->view,
        .threshold = request->threshold,
        .exact = request->exact,
        .depth = request->depth,
        .covered = input_covers(input),
        .status = input_status(input),
        .out = sink.stream,
        .width = sink.width,
        .colour = sink.colour,
    });
    return sink_close(&sink);
}

static void warn(const struct query *query, const struct measure *measure,
                 const struct selection *selection, const char *covered) {
    const struct counters *counters = &query->counters;

    if (counters->unmapped_comm)
        log_line("warning: %s (pid %" PRIu32 ") runs generated code that nothing names. Have its "
                 "runtime write a perf map or a jitdump, or announce the code with libjitprof.",
                 counters->unmapped_comm, counters->unmapped_pid);
    if (counters->samples == 0 && query->selected_ns)
        log_line("no sample in %s passes through a name that --focus matches; "
                 "`--native all --threshold 0` lists the names",
                 covered);
    else if (counters->samples == 0 && measure->option)
        log_line("no samples of %s in %s; only `jitprof-attach %s PID` and `jitprof-run %s -- "
                 "COMMAND` record them",
                 measure->noun, covered, measure->option, measure->option);
    else if (counters->samples == 0)
        log_line("no samples in %s; %s", covered,
                 selection_has_selector(selection) && !selection->all
                     ? "see what there is with `--all --by process` in place of the selectors"
                     : "only time on a CPU is sampled, so record a busy process with "
                       "`jitprof-attach PID` or `jitprof-run -- COMMAND`");
}

static void warn_if_unwatched(const struct collections *collections, const char *covered) {
    bool watched = false;

    for (guint i = 0; i < collections->subjects->len; i++)
        watched |= ((const struct gc_subject *)collections->subjects->pdata[i])->watched;
    if (!watched)
        log_line("no collector was watched in %s; `jitprof-attach --gc PID` and `jitprof-run --gc "
                 "-- COMMAND` watch those of V8, HotSpot, Dart and CPython, and any that reports "
                 "through libjitprof",
                 covered);
}

/* People who name no view of allocations get both the sites and the classes. */
static bool lists_classes(const struct request *request) {
    return request->kind == PROFILE_KIND_ALLOC && request->format == FORMAT_TEXT &&
           request->view == VIEW_FLAT && !request->typed.by;
}

static int report(const struct selection *selection, const struct request *request) {
    g_autoptr(Input) input = NULL;
    g_autoptr(Query) query =
        query_new(request->by, request->shape, !request->no_source_maps, !request->no_debug_info);
    g_autoptr(Hints) hints = hints_new();
    bool is_page = request->format == FORMAT_HTML;
    g_autoptr(Collections) collections =
        request->view == VIEW_GC || is_page ? collections_new() : NULL;
    g_autoptr(Timeline) timeline = is_page ? timeline_new(query, collections) : NULL;
    g_autoptr(Query) classes = lists_classes(request) ? query_new(QUERY_BY_CLASS, request->shape,
                                                                  !request->no_source_maps, false)
                                                      : NULL;
    g_autoptr(Rows) rows = export_rows(query, request->format);
    struct reading reading = {query, hints, classes, collections, timeline, request->kind, rows};
    struct profile_visitor visitor = {
        .batch = on_batch,
        .context = &reading,
        .sample_kinds = 1U << request->kind,
        .record = on_record,
        .record_kinds = query->tiers ? 1U << PROFILE_RECORD_REMARK : 0,
    };

    if (collections)
        visitor = (struct profile_visitor){on_gc_batch,
                                           NULL,
                                           &reading,
                                           on_gc_record,
                                           COLLECTIONS_RECORDS,
                                           COLLECTIONS_SAMPLES | 1U << request->kind};
    if ((!request->output && sink_check_stdout() < 0) || input_open(selection, &input) < 0 ||
        input_read(input, &visitor) < 0)
        return EXIT_FAILURE;
    if (query_finish(query) < 0 || (classes && query_finish(classes) < 0))
        return log_fail(EXIT_FAILURE, QUERY_TOO_LARGE);
    if (collections)
        collections_finish(collections);
    if (show(request, &reading, input) < 0)
        return EXIT_FAILURE;

    /* Last, so that neither a long report nor the pager scrolls them away. */
    hints_warn(hints);
    if (query->sourcemaps)
        sourcemaps_warn(query->sourcemaps);
    if (query->natives)
        natives_warn(query->natives);
    if (collections)
        collections_warn(collections);
    if (collections && request->kind == PROFILE_KIND_GC)
        warn_if_unwatched(collections, input_covers(input));
    else
        warn(query, &measures[request->kind], selection, input_covers(input));
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    auto_selection struct selection selection = {0};
    auto_request struct request request = {0};
    auto_diff_request struct diff_request diff = {0};

    if (parse(argc, argv, &selection, &request, &diff) < 0)
        return EXIT_USAGE;
    if (diff.baselines)
        return diff_report(&selection, &request, &diff);
    if (request.format == FORMAT_TRACE)
        return trace_report(&selection, &request);
    if (request.heap)
        return heap_report(&selection, &request);
    return report(&selection, &request);
}
