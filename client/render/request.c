#include "client/render/request.h"

#include <unistd.h>

#include "lib/base/options.h"

#define TEXT_THRESHOLD 0.5

static const char *const format_names[] = {
    [FORMAT_TEXT] = "text",     [FORMAT_JSON] = "json",
    [FORMAT_FOLDED] = "folded", [FORMAT_HTML] = "html",
    [FORMAT_PPROF] = "pprof",   [FORMAT_SPEEDSCOPE] = "speedscope",
    [FORMAT_TRACE] = "trace",   NULL,
};

/* What -o picks without --format. The longest that fits wins, and any other name gets text. */
static const struct {
    const char *ending;
    enum format format;
} extensions[] = {
    {".txt", FORMAT_TEXT},
    {".json", FORMAT_JSON},
    {".folded", FORMAT_FOLDED},
    {".html", FORMAT_HTML},
    {".htm", FORMAT_HTML},
    {".trace", FORMAT_TRACE},
    {".trace.json", FORMAT_TRACE},
    {".pprof", FORMAT_PPROF},
    {".pb.gz", FORMAT_PPROF},
    {".pprof.gz", FORMAT_PPROF},
    {".speedscope", FORMAT_SPEEDSCOPE},
    {".speedscope.json", FORMAT_SPEEDSCOPE},
};

/* Whoever names one of these does not expect text. */
#define FOREIGN_ENDINGS "\\.(svg|png|pdf|csv|gz|pb|jfr|cpuprofile)$"

static const char *const native_names[] = {
    [NATIVE_ALL] = "all",
    [NATIVE_ONE] = "one",
    [NATIVE_NONE] = "none",
    NULL,
};

void request_add_options(struct request *request, GOptionContext *context) {
    const GOptionEntry entries[] = {
        {"tree", 0, 0, G_OPTION_ARG_NONE, &request->typed.tree, "Show the call tree"},
        {"callers", 0, 0, G_OPTION_ARG_NONE, &request->typed.callers,
         "Show the hottest functions and who called them"},
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &request->typed.by,
         "List by owner (the default), line, module, tier, thread, process, cgroup or label; with "
         "--alloc, also class or size",
         "KEY"},
        {"tiers", 0, 0, G_OPTION_ARG_NONE, &request->typed.tiers,
         "Show each function's tiers, recompilations and deoptimizations, the worst first"},
        {"counters", 0, 0, G_OPTION_ARG_NONE, &request->typed.counters,
         "Show what was dropped, cut short or left unnamed, and why"},
        {"off-cpu", 0, 0, G_OPTION_ARG_NONE, &request->typed.kinds[PROFILE_KIND_OFF_CPU],
         "Show where threads were blocked, in place of CPU time"},
        {"gc", 0, 0, G_OPTION_ARG_NONE, &request->typed.kinds[PROFILE_KIND_GC],
         "Show the pauses of garbage collectors, and what set them off"},
        {"heap", 0, 0, G_OPTION_ARG_NONE, &request->heap,
         "Show the latest census of each heap, and what grew since the first"},
        {"occupancy", 0, 0, G_OPTION_ARG_FILENAME, &request->typed.occupancy,
         "With --heap, list every page that is fuller than this", "PERCENT"},
        {"class", 0, 0, G_OPTION_ARG_FILENAME, &request->class_name,
         "With --heap, show what keeps this class alive", "NAME"},
        {"alloc", 0, 0, G_OPTION_ARG_NONE, &request->typed.kinds[PROFILE_KIND_ALLOC],
         "Show where memory was allocated, in place of CPU time"},
        {"native", 0, 0, G_OPTION_ARG_FILENAME, &request->typed.native,
         "Show none, one or all of the engine frames under each managed one", "HOW"},
        {"focus", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->typed.focus,
         "Keep only what passes through a function whose name matches", "REGEX"},
        {"collapse", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->typed.collapse,
         "Fold all that a function whose name matches calls into it", "REGEX"},
        {"no-collapse", 0, 0, G_OPTION_ARG_NONE, &request->typed.no_collapse,
         "Leave recursion, and runtimes' parsers and compilers, unfolded"},
        {"threshold", 0, 0, G_OPTION_ARG_FILENAME, &request->typed.threshold,
         "Hide what has a smaller total (" G_STRINGIFY(TEXT_THRESHOLD) " for text, otherwise 0)",
         "PERCENT"},
        {"depth", 0, 0, G_OPTION_ARG_FILENAME, &request->typed.depth,
         "Show at most N frames of each stack", "N"},
        {"no-source-maps", 0, 0, G_OPTION_ARG_NONE, &request->no_source_maps,
         "Show JavaScript as it ran, and read no script or source map"},
        {"no-debug-info", 0, 0, G_OPTION_ARG_NONE, &request->no_debug_info,
         "Show native code as it was recorded, and read no binary or debug file"},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &request->typed.format,
         "Write text (the default), json, folded, html, pprof, speedscope or trace", "FORMAT"},
        {"trace-category", 0, 0, G_OPTION_ARG_FILENAME, &request->trace_category,
         "The category of collections in a trace (" TRACE_CATEGORY ")", "NAME"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &request->output,
         "Write to FILE, which only you can read, in the format of its extension", "FILE"},
        {0},
    };

    options_add(context, entries);
}

static int choose_format(const struct request *request) {
    if (request->typed.format || !request->output)
        return options_choose("--format", request->typed.format, format_names);

    g_autofree char *name = g_ascii_strdown(request->output, -1);
    enum format format = FORMAT_TEXT;
    size_t longest = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++) {
        if (g_str_has_suffix(name, extensions[i].ending) &&
            strlen(extensions[i].ending) > longest) {
            longest = strlen(extensions[i].ending);
            format = extensions[i].format;
        }
    }
    if (!longest && g_regex_match_simple(FOREIGN_ENDINGS, name, G_REGEX_RAW, 0))
        return options_fail("no format goes with the name %s; end it in .html for a flame graph, "
                            "or choose one with --format",
                            request->output);
    return format;
}

static int finish_view(struct request *request) {
    bool by = request->typed.by;
    int summaries = request->typed.counters + request->typed.tiers;

    if (request->typed.tree + request->typed.callers + summaries + by > 1)
        return options_fail("choose one of --tree, --callers, --by, --tiers and --counters");
    if (request->format == FORMAT_FOLDED &&
        (request->typed.callers || summaries || request->by != QUERY_BY_OWNER))
        return options_fail("--format folded lists whole stacks; use json for this view");

    if (request->format == FORMAT_HTML && (summaries || request->by != QUERY_BY_OWNER))
        return options_fail("a page shows stacks and owners; use text or json for this view");

    if (summaries) {
        request->view = request->typed.tiers ? VIEW_TIERS : VIEW_COUNTERS;
        request->by = request->typed.tiers ? QUERY_TIERS : QUERY_COUNTERS;
    } else if (request->typed.callers || request->typed.tree || request->format == FORMAT_FOLDED ||
               request->format == FORMAT_HTML) {
        request->view = request->typed.callers ? VIEW_CALLERS : VIEW_TREE;
        request->by = QUERY_STACKS;
    } else if (request->typed.kinds[PROFILE_KIND_GC] && !by) {
        request->view = VIEW_GC;
        request->by = QUERY_STACKS;
    }
    return 0;
}

static int finish_export(struct request *request) {
    if (request->format != FORMAT_PPROF && request->format != FORMAT_SPEEDSCOPE)
        return 0;
    if (request->typed.callers || request->typed.counters || request->typed.tiers ||
        request->typed.by || request->typed.threshold || request->typed.depth)
        return options_fail("--format %s lists whole stacks, so it takes no view, --threshold or "
                            "--depth; its viewers have their own",
                            format_names[request->format]);
    if (request->format == FORMAT_PPROF && !request->output && isatty(STDOUT_FILENO))
        return options_fail("--format pprof is binary; name a file with -o, or redirect it");
    request->view = VIEW_TREE;
    request->by = QUERY_STACKS;
    return 0;
}

static int finish_kind(struct request *request) {
    for (unsigned kind = PROFILE_KIND_CPU + 1; kind < PROFILE_KIND_COUNT; kind++) {
        if (!request->typed.kinds[kind])
            continue;
        if (request->kind != PROFILE_KIND_CPU)
            return options_fail("choose one of %s and %s", measures[request->kind].option,
                                measures[kind].option);
        if (request->view == VIEW_TIERS)
            return options_fail("--tiers judges code by its CPU time; with %s, use --by tier",
                                measures[kind].option);
        request->kind = kind;
    }
    if ((request->by == QUERY_BY_CLASS || request->by == QUERY_BY_SIZE) &&
        request->kind != PROFILE_KIND_ALLOC)
        return options_fail("--by %s lists allocations; add --alloc", request->typed.by);
    return 0;
}

static int finish_trace(const struct request *request) {
    const char *category = request->trace_category;

    if (request->format != FORMAT_TRACE)
        return category ? options_fail("--trace-category goes with --format trace") : 0;
    /* Viewers read a comma as the start of another. */
    if (category && (!*category || strchr(category, ',') || !g_utf8_validate(category, -1, NULL)))
        return options_fail("--trace-category takes one name, in UTF-8 and without a comma");
    if ((request->view != VIEW_GC &&
         (request->view != VIEW_FLAT || request->kind != PROFILE_KIND_CPU)) ||
        request->typed.by || request->typed.focus || request->typed.collapse ||
        request->typed.native || request->typed.depth || request->typed.threshold)
        return options_fail(
            "--format trace lists events, so it takes no view and no option that shapes stacks");
    return 0;
}

static int parse_percent(const char *option, const char *typed, double *percent) {
    char *end;

    *percent = g_ascii_strtod(typed, &end);
    if (end == typed || (*end && !g_str_equal(end, "%")) || !(*percent >= 0 && *percent <= 100))
        return options_fail("%s takes a percentage from 0 to 100, not \"%s\"", option, typed);
    return 0;
}

static int finish_heap(struct request *request) {
    const char *occupancy = request->typed.occupancy;

    if (!request->heap)
        return occupancy || request->class_name
                   ? options_fail("--occupancy and --class go with --heap")
                   : 0;
    request->occupancy = -1;
    if (occupancy && parse_percent("--occupancy", occupancy, &request->occupancy) < 0)
        return -EINVAL;
    if (request->format != FORMAT_TEXT && request->format != FORMAT_JSON)
        return options_fail("--heap is written as text or json");
    if (request->view != VIEW_FLAT || request->kind != PROFILE_KIND_CPU || request->typed.by ||
        request->typed.focus || request->typed.collapse || request->typed.native ||
        request->typed.depth)
        return options_fail("--heap lists classes, so it takes no other view and no option that "
                            "shapes stacks");
    return 0;
}

/* An option that is given several times matches what any of its patterns does. */
static int compile(const char *option, char **patterns, GRegex **regex) {
    if (!patterns)
        return 0;

    g_autoptr(GError) error = NULL;
    g_autofree char *pattern = g_strjoinv("|", patterns);

    if (g_strv_contains((const char *const *)patterns, "") || !g_utf8_validate(pattern, -1, NULL))
        return options_fail("%s takes a regular expression, in UTF-8", option);
    *regex = g_regex_new(pattern, 0, 0, &error);
    return *regex ? 0 : options_fail("%s takes a regular expression: %s", option, error->message);
}

/* People get an overview unless they ask for more; programs get everything unless they ask. */
static int finish_shape(struct request *request) {
    int native = options_choose("--native", request->typed.native, native_names);
    bool is_page = request->format == FORMAT_HTML;
    bool overview = (request->format == FORMAT_TEXT || is_page) && query_shows_calls(request->by);
    bool by_default = overview && !request->typed.native;
    bool folds = overview && !request->typed.no_collapse;

    if (native < 0 || compile("--focus", request->typed.focus, &request->focus) < 0 ||
        compile("--collapse", request->typed.collapse, &request->collapse) < 0)
        return -EINVAL;
    if (request->collapse && !query_shows_calls(request->by))
        return options_fail("--collapse folds calls, which this view does not show");
    if (request->collapse && request->format == FORMAT_FOLDED)
        log_line("warning: --format folded lists whole stacks, so --collapse is not applied");
    /* A flat list would otherwise open with the engine's helpers. */
    if (by_default)
        native = request->view == VIEW_FLAT ? NATIVE_NONE : NATIVE_ONE;

    request->shape = (struct shape){
        .native = native,
        .by_default = by_default,
        .focus = request->focus,
        .collapse = request->format == FORMAT_FOLDED ? NULL : request->collapse,
        .fold_deep = folds && (request->by == QUERY_STACKS || native != NATIVE_ALL),
        .fold_recursion = folds && !is_page && request->by == QUERY_STACKS,
        .lines = is_page || request->format == FORMAT_PPROF,
    };
    return 0;
}

int request_parse_threshold(const char *typed, double *percent) {
    return parse_percent("--threshold", typed, percent);
}

static int finish_threshold(struct request *request) {
    const char *typed = request->typed.threshold;

    if (!typed) {
        request->threshold = request->format == FORMAT_TEXT ? TEXT_THRESHOLD : 0;
        return 0;
    }
    request->exact = true;
    return request_parse_threshold(typed, &request->threshold);
}

int request_finish(struct request *request) {
    int format = choose_format(request);
    if (format < 0)
        return format;
    int by = options_choose("--by", request->typed.by, query_by_names);
    if (by < 0)
        return by;

    request->format = format;
    request->by = by;
    request->depth = UINT32_MAX;
    if (request->output && !*request->output)
        return options_fail("-o takes the name of a file");
    if (g_strcmp0(request->output, "-") == 0 || g_strcmp0(request->output, "/dev/stdout") == 0)
        g_clear_pointer(&request->output, g_free);
    if (request->format == FORMAT_HTML && !request->output && isatty(STDOUT_FILENO))
        return options_fail("a page is for a browser; save it with -o FILE.html");
    if (finish_view(request) < 0 || finish_export(request) < 0 || finish_kind(request) < 0 ||
        finish_shape(request) < 0 || finish_threshold(request) < 0 || finish_heap(request) < 0 ||
        finish_trace(request) < 0)
        return -EINVAL;
    if (request->typed.depth)
        return options_number("--depth", request->typed.depth, 1, INT32_MAX, &request->depth);
    return 0;
}

int request_open(const struct request *request, struct sink *sink, struct report *report) {
    int result = sink_open(sink, request->output, request->format == FORMAT_TEXT);

    report->measure = &measures[request->kind];
    report->view = request->view;
    report->threshold = request->threshold;
    report->exact = request->exact;
    report->depth = request->depth;
    report->out = sink->stream;
    report->width = sink->width;
    report->colour = sink->colour;
    return result;
}

void request_clear(struct request *request) {
    g_free(request->output);
    g_free(request->trace_category);
    g_free(request->class_name);
    g_free(request->typed.occupancy);
    g_free(request->typed.by);
    g_free(request->typed.format);
    g_free(request->typed.threshold);
    g_free(request->typed.depth);
    g_free(request->typed.native);
    g_strfreev(request->typed.focus);
    g_strfreev(request->typed.collapse);
    g_clear_pointer(&request->focus, g_regex_unref);
    g_clear_pointer(&request->collapse, g_regex_unref);
}
