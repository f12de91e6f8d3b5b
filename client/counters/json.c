/* The schema is in docs/counters.md. Counts bypass jansson, whose integers have 63 bits. */
#include <inttypes.h>

#include "client/annotate/annotation.h"
#include "client/counters/ranking.h"
#include "client/render/cells.h"
#include "lib/control/message.h"

/* Takes `object`, and writes it with one more member as an element of a list. It is left open. */
static void put_open(FILE *out, bool first, const char *key, uint64_t count, json_t *object) {
    fprintf(out, "%s\n{\"%s\":%" PRIu64 ",", first ? "" : ",", key, count);
    json_dumpf(object, out, JSON_COMPACT | JSON_EMBED | JSON_REAL_PRECISION(6));
    json_decref(object);
}

static json_t *new_sampled(struct weight weight, struct weight whole) {
    return json_pack("{sI sI sf}", "samples", (json_int_t)weight.samples, "self_ns",
                     (json_int_t)weight.self_ns, "percent",
                     cell_percent(weight.self_ns, whole.self_ns));
}

static json_t *number_if(bool known, uint64_t number) {
    return known ? json_integer((json_int_t)number) : json_null();
}

static json_t *new_block(const struct counted_view *view, const struct counted_block *block) {
    json_t *successors = json_array();

    for (uint32_t i = 0; i < block->n_successors; i++)
        json_array_append_new(successors, json_integer(block->successors[i]));
    return json_pack("{sI so so so so}", "id", (json_int_t)block->id, "offset",
                     number_if(block->size, block->offset), "size",
                     number_if(block->size, block->size), "successors", successors, "sampled",
                     block->is_placed ? new_sampled(block->sampled, view->sampled) : json_null());
}

static json_t *new_version(const struct annotation *annotation, const struct counted_view *view) {
    return json_pack(
        "{sI ss so so sI sI so so ss? ss?}", "pid", (json_int_t)view->counted->pid, "tier",
        profile_tier_names[view->tier], "variant", message_text(view->variant), "address",
        view->address ? json_sprintf("%#" PRIx64, view->address) : json_null(), "since_ns",
        (json_int_t)view->since, "read_ns", (json_int_t)view->counted->read, "freed_ns",
        number_if(view->freed, view->freed), "sampled",
        view->address ? new_sampled(view->sampled, (struct weight){annotation->tally->cpu_ns})
                      : json_null(),
        "schedule", *view->schedule ? view->schedule : NULL, "listing",
        *view->listing ? view->listing : NULL);
}

static void put_version(const struct annotation *annotation, const struct counted *counted,
                        bool first) {
    auto_counted_view struct counted_view view = counted_view(annotation->counts, counted);
    FILE *out = annotation->page.out;
    size_t n_written = 0;

    put_open(out, first, "total_count", counted->total, new_version(annotation, &view));
    fputs(",\"blocks\":[", out);
    for (size_t i = 0; i < view.n_blocks; i++) {
        const struct counted_block *block = &view.blocks[i];

        if (!ranking_keeps(annotation, &view, block))
            continue;
        put_open(out, !n_written++, "count", block->count, new_block(&view, block));
        fputc('}', out);
    }
    fputs("]}", out);
}

void ranking_json(const struct annotation *annotation) {
    struct entries *entries = annotation->tally->loci.entries;
    FILE *out = annotation->page.out;

    fputs(",\n\"counted\":[", out);
    for (guint i = 0; i < annotation->ranking->len; i++) {
        const struct ranked *ranked = annotation->ranking->pdata[i];
        const struct entry *entry = entries_get(entries, ranked->function);

        put_open(out, !i, "total_count", ranked->total,
                 json_pack("{ss so sI sI}", "name", entries_name(entries, ranked->function),
                           "script", message_text(entry->script), "line", (json_int_t)entry->line,
                           "column", (json_int_t)entry->column));
        fputs(",\"versions\":[", out);
        for (guint j = 0; j < ranked->versions->len; j++)
            put_version(annotation, ranked->versions->pdata[j], !j);
        fputs("]}", out);
    }
    fputc(']', out);
}
