#include "client/report/view.h"

#include <stdlib.h>

#include "client/export/export.h"
#include "client/report/advice.h"

static int show(const struct request *request, const struct gathered *gathered,
                const struct input *input) {
    static void (*const renderers[])(const struct report *) = {
        [FORMAT_TEXT] = render_text,     [FORMAT_JSON] = render_json,
        [FORMAT_FOLDED] = render_folded, [FORMAT_HTML] = render_html,
        [FORMAT_PPROF] = export_pprof,   [FORMAT_SPEEDSCOPE] = export_speedscope,
    };
    struct report report = {
        .query = gathered->query,
        .classes = gathered->classes,
        .collections = gathered->collections,
        .timeline = gathered->timeline,
        .rows = gathered->rows,
        .covered = input_covers(input),
        .status = input_status(input),
    };
    struct sink sink = {0};
    int result = request_open(request, &sink, &report);

    if (result < 0)
        return result;
    renderers[request->format](&report);
    return sink_close(&sink);
}

int samples_report(const struct selection *selection, const struct request *request) {
    g_autoptr(Input) input = NULL;
    auto_gathered struct gathered gathered = gathered_new(request);

    if (input_open(selection, &input) < 0 || gathered_read(&gathered, input) < 0 ||
        show(request, &gathered, input) < 0)
        return EXIT_FAILURE;
    /* Last, so that neither a long report nor the pager scrolls it away. */
    advice_give(&gathered, selection, input_covers(input));
    return EXIT_SUCCESS;
}
