#include "client/heap/view.h"

#include <stdlib.h>

#include "client/command/input.h"
#include "client/heap/censuses.h"
#include "client/heap/text.h"
#include "client/render/cells.h"
#include "client/render/sink.h"
#include "lib/base/log.h"

#define SCHEMA_VERSION 1

static void on_batch(void *context, const struct profile_batch *batch) {
}

static void on_record(void *context, const struct profile_batch *tables,
                      const struct profile_record *record) {
    censuses_add(context, tables, record);
}

/* The whole view as JSON, or NULL. */
static json_t *gather(const struct selection *selection) {
    g_autoptr(Input) input = NULL;
    g_autoptr(Censuses) censuses = censuses_new();
    struct profile_visitor visitor = {
        .batch = on_batch,
        .context = censuses,
        .record = on_record,
        .record_kinds = 1U << PROFILE_RECORD_CENSUS,
    };

    if (input_open(selection, &input) < 0 || input_read(input, &visitor) < 0)
        return NULL;
    return json_pack("{si ss ss so}", "schema", SCHEMA_VERSION, "view", "heap", "covered",
                     input_covers(input), "heaps", censuses_describe(censuses));
}

static bool is_empty(const json_t *view) {
    return json_array_size(json_object_get(view, "heaps")) == 0;
}

static void print_view(const struct report *report, const json_t *view) {
    g_autofree char *title = g_strconcat("Heaps in ", heap_text(view, "covered"), NULL);
    const json_t *heap;
    size_t i;

    cell_paragraph(report, STYLE_BOLD, title);
    json_array_foreach(json_object_get(view, "heaps"), i, heap) {
        fputc('\n', report->out);
        heap_print(report, heap);
    }
}

static int show(const struct request *request, const json_t *view) {
    struct sink sink = {0};
    int result = sink_open(&sink, request->output, request->format == FORMAT_TEXT);

    if (result < 0)
        return result;
    if (request->format == FORMAT_TEXT) {
        print_view(&(struct report){.threshold = request->threshold,
                                    .exact = request->exact,
                                    .out = sink.stream,
                                    .width = sink.width,
                                    .colour = sink.colour},
                   view);
    } else {
        json_dumpf(view, sink.stream, JSON_COMPACT | JSON_ENSURE_ASCII);
        fputc('\n', sink.stream);
    }
    return sink_close(&sink);
}

int heap_report(const struct selection *selection, const struct request *request) {
    if (!request->output && sink_check_stdout() < 0)
        return EXIT_FAILURE;

    json_auto_t *view = gather(selection);
    /* A census needs no recording, so the latest recording may be about something else. */
    if (view && is_empty(view) && !selection->files && !selection_has_selector(selection) &&
        control_is_set_up()) {
        json_decref(view);
        view = gather(&(struct selection){.all = true});
    }
    if (!view || show(request, view) < 0)
        return EXIT_FAILURE;
    if (is_empty(view))
        log_line("no census in %s; take one with `jitprof-ctl heap PID`",
                 heap_text(view, "covered"));
    return EXIT_SUCCESS;
}
