#include "client/report/gather.h"

#include <errno.h>

#include "client/export/export.h"
#include "client/gc/collections.h"
#include "client/html/timeline.h"
#include "lib/base/log.h"

/* People who name no view of allocations get both the sites and the classes. */
static bool lists_classes(const struct request *request) {
    return request->kind == PROFILE_KIND_ALLOC && request->format == FORMAT_TEXT &&
           request->view == VIEW_FLAT && !request->typed.by;
}

struct gathered gathered_new(const struct request *request) {
    bool is_page = request->format == FORMAT_HTML, maps = !request->no_source_maps;
    struct query *query = query_new(request->by, request->shape, maps, !request->no_debug_info);
    struct collections *collections =
        request->view == VIEW_GC || is_page ? collections_new() : NULL;

    return (struct gathered){
        .kind = request->kind,
        .query = query,
        .hints = hints_new(),
        .classes =
            lists_classes(request) ? query_new(QUERY_BY_CLASS, request->shape, maps, false) : NULL,
        .collections = collections,
        .timeline = is_page ? timeline_new(query, collections) : NULL,
        .rows = export_rows(query, request->format),
    };
}

void gathered_clear(struct gathered *gathered) {
    g_clear_pointer(&gathered->rows, rows_free);
    g_clear_pointer(&gathered->timeline, timeline_free);
    g_clear_pointer(&gathered->collections, collections_free);
    g_clear_pointer(&gathered->classes, query_free);
    g_clear_pointer(&gathered->hints, hints_free);
    g_clear_pointer(&gathered->query, query_free);
}

static void on_batch(void *context, const struct profile_batch *batch) {
    const struct gathered *gathered = context;

    if (gathered->timeline)
        timeline_follow(gathered->timeline, batch);
    query_add(gathered->query, batch);
    if (gathered->classes)
        query_add(gathered->classes, batch);
    hints_add(gathered->hints, batch);
}

/* Samples of other kinds only show how long a process was there, and what set off a collection. */
static void on_gc_batch(void *context, const struct profile_batch *batch) {
    const struct gathered *gathered = context;
    g_autofree struct profile_sample *samples = g_new(struct profile_sample, batch->n_samples);
    struct profile_batch shown = *batch;

    collections_add_batch(gathered->collections, batch);
    shown.samples = samples;
    shown.n_samples = 0;
    for (size_t i = 0; i < batch->n_samples; i++)
        if (batch->samples[i].kind == gathered->kind)
            samples[shown.n_samples++] = batch->samples[i];
    on_batch(context, &shown);
}

static void on_gc_record(void *context, const struct profile_batch *tables,
                         const struct profile_record *record) {
    collections_add_record(((const struct gathered *)context)->collections, tables, record);
}

static void on_record(void *context, const struct profile_batch *tables,
                      const struct profile_record *record) {
    const struct gathered *gathered = context;

    tiers_add_remark(gathered->query->tiers, tables, record);
}

static struct profile_visitor visitor_of(struct gathered *gathered) {
    unsigned kind = 1U << gathered->kind;

    if (gathered->collections)
        return (struct profile_visitor){.batch = on_gc_batch,
                                        .context = gathered,
                                        .record = on_gc_record,
                                        .record_kinds = COLLECTIONS_RECORDS,
                                        .sample_kinds = COLLECTIONS_SAMPLES | kind};
    return (struct profile_visitor){.batch = on_batch,
                                    .context = gathered,
                                    .record = on_record,
                                    .record_kinds =
                                        gathered->query->tiers ? 1U << PROFILE_RECORD_REMARK : 0,
                                    .sample_kinds = kind};
}

int gathered_read(struct gathered *gathered, struct input *input) {
    struct profile_visitor visitor = visitor_of(gathered);
    int result = input_read(input, &visitor);

    if (result < 0)
        return result;
    if (query_finish(gathered->query) < 0 ||
        (gathered->classes && query_finish(gathered->classes) < 0))
        return log_fail(-ENOMEM, QUERY_TOO_LARGE);
    if (gathered->collections)
        collections_finish(gathered->collections);
    return 0;
}
