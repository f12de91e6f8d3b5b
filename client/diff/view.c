#include "client/diff/view.h"

#include <stdlib.h>

#include "client/command/hint.h"
#include "client/command/input.h"
#include "client/command/progress.h"
#include "lib/base/log.h"

/* Percent. A page holds figures for each node, and one this small can show only noise. */
#define PAGE_THRESHOLD 0.05

struct feed {
    struct diff *diff;
    enum diff_side side;
    struct hints *hints;
};

static void on_batch(void *context, const struct profile_batch *batch) {
    const struct feed *feed = context;

    diff_add(feed->diff, feed->side, batch);
    hints_add(feed->hints, batch);
}

/* Against nothing, everything would look new, or gone. */
static int read_side(struct feed feed, const struct selection *selection, struct input **input) {
    const struct diff *diff = feed.diff;
    const struct measure *measure = &measures[diff->kind];
    struct profile_visitor visitor = {on_batch, .context = &feed, .sample_kinds = 1U << diff->kind};

    if (input_open(selection, input) < 0 || input_read(*input, &visitor) < 0)
        return -EIO;
    if (!diff->whole[feed.side])
        return log_fail(-ENODATA,
                        "nothing to compare: no samples of %s%s in %s; see what there "
                        "is without --diff",
                        measure->noun, diff->query->shape.focus ? " pass --focus" : "",
                        input_covers(*input));
    return 0;
}

static int show(struct diff_report *shown, const struct request *request) {
    static void (*const renderers[])(const struct diff_report *) = {
        [FORMAT_TEXT] = diff_text,
        [FORMAT_JSON] = diff_json,
        [FORMAT_HTML] = diff_html,
    };
    struct sink sink = {0};
    int result = request_open(request, &sink, &shown->report);

    if (result < 0)
        return result;
    renderers[request->format](shown);
    return sink_close(&sink);
}

static struct diff_view compare(struct diff *diff, const struct request *request, double scale) {
    PROGRESS(progress, "Comparing");
    bool prunes = request->format == FORMAT_HTML && !request->exact;
    struct diff_limits limits = {prunes ? PAGE_THRESHOLD : request->threshold, !request->exact,
                                 request->depth};

    if (diff_finish(diff, scale) < 0)
        return (struct diff_view){NULL};
    return request->by == QUERY_STACKS ? diff_tree(diff, limits) : diff_flat(diff, limits);
}

int diff_report(const struct selection *current, const struct request *request,
                const struct diff_request *wanted) {
    g_autoptr(Input) before = NULL;
    g_autoptr(Input) after = NULL;
    g_autoptr(Hints) hints = hints_new();
    g_autoptr(Diff) diff = diff_new(request->kind, request->by, request->shape,
                                    !request->no_source_maps, !request->no_debug_info);

    if (read_side((struct feed){diff, DIFF_BASELINE, hints}, &wanted->baseline, &before) < 0 ||
        read_side((struct feed){diff, DIFF_CURRENT, hints}, current, &after) < 0)
        return EXIT_FAILURE;

    auto_diff_view struct diff_view view = compare(diff, request, wanted->scale);
    if (!view.rows)
        return log_fail(EXIT_FAILURE, QUERY_TOO_LARGE);

    struct diff_report shown = {{.query = diff->query, .covered = input_covers(after)},
                                input_covers(before),
                                diff,
                                wanted->scale,
                                view};
    if (show(&shown, request) < 0)
        return EXIT_FAILURE;
    hints_warn(hints);
    query_warn(diff->query);
    return EXIT_SUCCESS;
}
