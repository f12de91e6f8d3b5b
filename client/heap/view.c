#include "client/heap/view.h"

#include <stdlib.h>

#include "client/command/input.h"
#include "client/heap/censuses.h"
#include "client/heap/survey_text.h"
#include "client/heap/text.h"
#include "client/render/cells.h"
#include "lib/base/field.h"
#include "lib/base/log.h"

#define SCHEMA_VERSION 1

struct gathering {
    struct censuses *censuses;
    struct surveys *surveys;
};

static struct survey_choice choice_of(const struct request *request) {
    return (struct survey_choice){request->occupancy, request->class_name};
}

static void on_batch(void *context, const struct profile_batch *batch) {
}

static void on_record(void *context, const struct profile_batch *tables,
                      const struct profile_record *record) {
    const struct gathering *gathering = context;

    censuses_add(gathering->censuses, tables, record);
    surveys_add(gathering->surveys, tables, record);
}

/* The whole view as JSON, or NULL. */
static json_t *gather(const struct selection *selection, struct survey_choice choice) {
    g_autoptr(Input) input = NULL;
    g_autoptr(Censuses) censuses = censuses_new();
    g_autoptr(Surveys) surveys = surveys_new();
    struct profile_visitor visitor = {
        .batch = on_batch,
        .context = &(struct gathering){censuses, surveys},
        .record = on_record,
        .record_kinds = 1U << PROFILE_RECORD_CENSUS | SURVEYS_RECORDS,
    };

    if (input_open(selection, &input) < 0 || input_read(input, &visitor) < 0)
        return NULL;
    return json_pack("{si ss ss so so so}", "schema", SCHEMA_VERSION, "view", "heap", "covered",
                     input_covers(input), "heaps", censuses_describe(censuses), "pages",
                     surveys_describe(surveys, PROFILE_RECORD_PAGES, &choice), "markings",
                     surveys_describe(surveys, PROFILE_RECORD_MARKING, &choice));
}

static bool is_empty(const json_t *view) {
    return !json_array_size(json_object_get(view, "heaps")) &&
           !json_array_size(json_object_get(view, "pages")) &&
           !json_array_size(json_object_get(view, "markings"));
}

static void print_view(const struct report *report, const json_t *view,
                       struct survey_choice choice) {
    g_autofree char *title = g_strconcat("Heaps in ", field_text(view, "covered"), NULL);
    bool whole = choice.occupancy < 0 && !choice.class_name;
    const json_t *heaps = whole ? json_object_get(view, "heaps") : NULL;
    const json_t *pages = whole || choice.occupancy >= 0 ? json_object_get(view, "pages") : NULL;
    const json_t *markings = whole || choice.class_name ? json_object_get(view, "markings") : NULL;
    const json_t *heap;
    size_t i;

    cell_paragraph(report, STYLE_BOLD, title);
    json_array_foreach(heaps, i, heap) {
        fputc('\n', report->out);
        heap_print(report, heap);
    }
    json_array_foreach(pages, i, heap) {
        fputc('\n', report->out);
        pages_print(report, heap, &choice);
    }
    json_array_foreach(markings, i, heap) {
        fputc('\n', report->out);
        marking_print(report, heap, &choice);
    }
}

static int show(const struct request *request, const json_t *view) {
    struct sink sink = {0};
    struct report report = {0};
    int result = request_open(request, &sink, &report);

    if (result < 0)
        return result;
    if (request->format == FORMAT_TEXT) {
        report.width = CLAMP(report.width, HEAP_WIDTH_MIN, HEAP_WIDTH_MAX);
        print_view(&report, view, choice_of(request));
    } else {
        json_dumpf(view, sink.stream, JSON_COMPACT | JSON_ENSURE_ASCII);
        fputc('\n', sink.stream);
    }
    return sink_close(&sink);
}

int heap_report(const struct selection *selection, const struct request *request) {
    json_auto_t *view = gather(selection, choice_of(request));
    /* A census needs no recording, so the latest recording may be about something else. */
    if (view && is_empty(view) && !selection->files && !selection_has_selector(selection) &&
        control_is_set_up()) {
        json_decref(view);
        view = gather(&(struct selection){.all = true}, choice_of(request));
    }
    if (!view || show(request, view) < 0)
        return EXIT_FAILURE;
    if (is_empty(view))
        log_line("no census in %s; take one with `jitprof-ctl heap PID`",
                 field_text(view, "covered"));
    else if (request->class_name && !json_array_size(json_object_get(view, "markings")))
        log_line("--class needs a marking profile; record one with `--marking`");
    else if (request->occupancy >= 0 && !json_array_size(json_object_get(view, "pages")))
        log_line("--occupancy needs a collector's pages; record them with `--heap`");
    return EXIT_SUCCESS;
}
