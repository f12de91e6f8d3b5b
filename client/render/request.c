#include "client/render/request.h"

#include "lib/base/options.h"

#define TEXT_THRESHOLD 0.5

static const char *const format_names[] = {
    [FORMAT_TEXT] = "text",
    [FORMAT_JSON] = "json",
    [FORMAT_FOLDED] = "folded",
    NULL,
};

void request_add_options(struct request *request, GOptionContext *context) {
    const GOptionEntry entries[] = {
        {"tree", 0, 0, G_OPTION_ARG_NONE, &request->typed.tree, "Show the call tree"},
        {"callers", 0, 0, G_OPTION_ARG_NONE, &request->typed.callers,
         "Show the hottest functions and who called them"},
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &request->typed.by,
         "List by owner (the default), line, module, tier, thread, process or cgroup", "KEY"},
        {"counters", 0, 0, G_OPTION_ARG_NONE, &request->typed.counters,
         "Show what was dropped, cut short or left unnamed, and why"},
        {"threshold", 0, 0, G_OPTION_ARG_FILENAME, &request->typed.threshold,
         "Hide what has a smaller total (" G_STRINGIFY(TEXT_THRESHOLD) " for text, otherwise 0)",
         "PERCENT"},
        {"depth", 0, 0, G_OPTION_ARG_FILENAME, &request->typed.depth,
         "Show at most N frames of each stack", "N"},
        {"no-source-maps", 0, 0, G_OPTION_ARG_NONE, &request->no_source_maps,
         "Show JavaScript as it ran, and read no script or source map"},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &request->typed.format,
         "Write text (the default), json or folded", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &request->output,
         "Write to FILE, which only you can read", "FILE"},
        {0},
    };

    g_option_context_add_main_entries(context, entries, NULL);
}

/* Returns the index of `typed` in `names`, 0 if it is NULL, or -EINVAL. */
static int choose(const char *option, const char *typed, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (!typed || g_str_equal(typed, names[i]))
            return i;

    g_autofree char *choices = g_strjoinv(", ", (char **)names);
    return options_fail("%s takes one of %s, not \"%s\"", option, choices, typed);
}

static int finish_view(struct request *request) {
    bool by = request->typed.by;

    if (request->typed.tree + request->typed.callers + request->typed.counters + by > 1)
        return options_fail("choose one of --tree, --callers, --by and --counters");
    if (request->format == FORMAT_FOLDED &&
        (request->typed.callers || request->typed.counters || request->by != QUERY_BY_OWNER))
        return options_fail("--format folded lists whole stacks; use json for this view");

    if (request->typed.counters) {
        request->view = VIEW_COUNTERS;
        request->by = QUERY_COUNTERS;
    } else if (request->typed.callers || request->typed.tree || request->format == FORMAT_FOLDED) {
        request->view = request->typed.callers ? VIEW_CALLERS : VIEW_TREE;
        request->by = QUERY_STACKS;
    }
    return 0;
}

static int finish_threshold(struct request *request) {
    const char *typed = request->typed.threshold;
    char *end;

    if (!typed) {
        request->threshold = request->format == FORMAT_TEXT ? TEXT_THRESHOLD : 0;
        return 0;
    }
    request->exact = true;
    request->threshold = g_ascii_strtod(typed, &end);
    if (end == typed || (*end && !g_str_equal(end, "%")) ||
        !(request->threshold >= 0 && request->threshold <= 100))
        return options_fail("--threshold takes a percentage from 0 to 100, not \"%s\"", typed);
    return 0;
}

int request_finish(struct request *request) {
    int format = choose("--format", request->typed.format, format_names);
    if (format < 0)
        return format;
    int by = choose("--by", request->typed.by, query_by_names);
    if (by < 0)
        return by;

    request->format = format;
    request->by = by;
    request->depth = UINT32_MAX;
    if (request->output && !*request->output)
        return options_fail("-o takes the name of a file");
    if (g_strcmp0(request->output, "-") == 0 || g_strcmp0(request->output, "/dev/stdout") == 0)
        g_clear_pointer(&request->output, g_free);
    if (finish_view(request) < 0 || finish_threshold(request) < 0)
        return -EINVAL;
    if (request->typed.depth)
        return options_number("--depth", request->typed.depth, 1, INT32_MAX, &request->depth);
    return 0;
}

void request_clear(struct request *request) {
    g_free(request->output);
    g_free(request->typed.by);
    g_free(request->typed.format);
    g_free(request->typed.threshold);
    g_free(request->typed.depth);
}
