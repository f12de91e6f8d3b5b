#include "client/diff/request.h"

#include <unistd.h>

#include "client/command/times.h"
#include "client/diff/diff.h"
#include "lib/base/clock.h"
#include "lib/base/options.h"

#define RANGE_MARK ".."
#define SCALE_MAX 1e9

void diff_request_add_options(struct diff_request *diff, GOptionContext *context) {
    const GOptionEntry entries[] = {
        {"diff", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &diff->baselines,
         "Compare with a saved profile, or with the times SINCE..UNTIL", "BASELINE"},
        {"diff-scale", 0, 0, G_OPTION_ARG_FILENAME, &diff->typed_scale,
         "Scale the baseline as its typical function changed (the default), to the same total, or "
         "by a number",
         "typical|total|N"},
        {0},
    };

    options_add(context, entries);
}

static int parse_scale(const char *typed, double *scale) {
    char *end;

    if (!typed || g_str_equal(typed, "typical")) {
        *scale = DIFF_SCALE_TYPICAL;
    } else if (g_str_equal(typed, "total")) {
        *scale = DIFF_SCALE_TOTAL;
    } else {
        *scale = g_ascii_strtod(typed, &end);
        if (*end || !(*scale >= 1 / SCALE_MAX && *scale <= SCALE_MAX))
            return options_fail(
                "--diff-scale takes typical, total or a positive number, not \"%s\"", typed);
    }
    return 0;
}

static int check_view(const struct request *request) {
    if (request->format != FORMAT_TEXT && request->format != FORMAT_JSON &&
        request->format != FORMAT_HTML)
        return options_fail("--diff is written as text, json or html");
    if (request->by == QUERY_BY_LINE)
        return options_fail("--diff compares functions, since lines move; leave out --by line");
    if (request->view == VIEW_GC)
        return options_fail("--diff compares what set collections off; add --tree or --by to --gc");
    if (request->heap || (request->view != VIEW_FLAT && request->view != VIEW_TREE))
        return options_fail("--diff compares the flat view, --by or --tree, and no other view");
    return 0;
}

/* A file may have any name, and a missing one is the reader's to report. */
static bool is_range(const char *typed) {
    return strstr(typed, RANGE_MARK) && !strchr(typed, '/') && access(typed, F_OK) < 0;
}

static int parse_range(const char *typed, struct profile_selection *filter) {
    g_auto(GStrv) ends = g_strsplit(typed, RANGE_MARK, 2);
    uint64_t now = clock_read(CLOCK_REALTIME);

    if ((*g_strstrip(ends[0]) && times_parse(ends[0], now, &filter->since) < 0) ||
        (*g_strstrip(ends[1]) && times_parse(ends[1], now, &filter->until) < 0))
        return options_fail("--diff takes a saved profile or a range such as -20m..-10m or "
                            "14:00..14:30, and '%s' is neither",
                            typed);
    if (filter->until && filter->since >= filter->until)
        return options_fail("the range of --diff must start before it ends");
    return 0;
}

/* The same samples on both sides would hide what changed. */
static int place_current(struct profile_selection *current,
                         const struct profile_selection *baseline) {
    if (!current->since && baseline->until && (!current->until || current->until > baseline->until))
        current->since = baseline->until;
    else if (!current->since && !current->until)
        current->until = baseline->since;
    if (MAX(current->since, baseline->since) <
        MIN(current->until ?: UINT64_MAX, baseline->until ?: UINT64_MAX))
        return options_fail("the range of --diff overlaps what it is compared with; end it "
                            "earlier, or move --since and --until");
    return 0;
}

int diff_request_finish(struct diff_request *diff, struct selection *current,
                        const struct request *request) {
    if (!diff->baselines || !*diff->baselines)
        return diff->typed_scale ? options_fail("--diff-scale goes with --diff") : 0;
    if (check_view(request) < 0 || parse_scale(diff->typed_scale, &diff->scale) < 0)
        return -EINVAL;
    for (char **typed = diff->baselines; *typed; typed++)
        if (!**typed || (is_range(*typed) && diff->baselines[1]))
            return options_fail("--diff takes saved profiles, or one range SINCE..UNTIL");

    diff->baseline = *current;
    diff->baseline.filter.since = diff->baseline.filter.until = 0;
    if (!is_range(*diff->baselines)) {
        diff->baseline.files = diff->baselines;
        return 0;
    }
    if (parse_range(*diff->baselines, &diff->baseline.filter) < 0)
        return -EINVAL;
    return place_current(&current->filter, &diff->baseline.filter);
}

void diff_request_clear(struct diff_request *diff) {
    g_strfreev(diff->baselines);
    g_free(diff->typed_scale);
}
