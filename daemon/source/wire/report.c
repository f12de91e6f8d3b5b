#include "daemon/source/wire/report.h"

#include "daemon/source/wire/wire.h"
#include "lib/profile/census.h"

#define CENSUS_SOURCE "the collector's own count"

static const char *copy_word(char word[JITPROF_WORD_MAX + 1], struct cursor text) {
    size_t length = MIN(cursor_left(&text), JITPROF_WORD_MAX);

    if (length)
        memcpy(word, cursor_bytes(&text, length), length);
    word[length] = '\0';
    return word;
}

static bool add_phase(struct report *report, struct cursor value) {
    uint64_t offset = cursor_u64(&value), duration = cursor_u64(&value);
    size_t n = report->collection.n_phases;

    offset = MIN(offset, report->duration);
    if (n < REPORT_PHASES_MAX)
        report->phases[report->collection.n_phases++] =
            (struct gc_phase){copy_word(report->words[2 + n], value), report->time + offset,
                              MIN(duration, report->duration - offset)};
    return !value.failed;
}

static const char *decode_collection(struct cursor body, struct report *report) {
    struct gc_collection *collection = &report->collection;
    struct cursor kind = {0}, cause = {0};

    *collection = (struct gc_collection){.duration = report->duration, .phases = report->phases};
    collection->before = cursor_u64(&body);
    collection->after = cursor_u64(&body);
    report->tid = cursor_u32(&body);
    collection->concurrent = cursor_u32(&body) & JITPROF_CONCURRENT;
    if (body.failed)
        return WIRE_SHORT_RECORD;
    while (cursor_left(&body)) {
        struct cursor value;
        uint8_t tag = wire_next_attribute(&body, &value);

        if (body.failed || (tag == JITPROF_WIRE_PHASE && !add_phase(report, value)))
            return WIRE_BAD_LENGTH;
        if (tag == JITPROF_WIRE_NAME)
            kind = value;
        if (tag == JITPROF_WIRE_REASON)
            cause = value;
    }
    collection->kind = *copy_word(report->words[0], kind) ? report->words[0] : "collection";
    collection->cause = copy_word(report->words[1], cause);
    return NULL;
}

static struct jitprof_wire_objects next_objects(struct cursor *rows) {
    struct jitprof_wire_objects row;

    memcpy(&row, cursor_bytes(rows, sizeof(row)), sizeof(row));
    return row;
}

static bool is_next_row_valid(const struct report *report, struct cursor *rows) {
    if (report->type != JITPROF_WIRE_PAGES) {
        struct jitprof_wire_objects row = next_objects(rows);

        return MAX(row.name, row.retainer & ~JITPROF_WIRE_ROOT) <= report->n_names;
    }

    struct jitprof_wire_page row;
    memcpy(&row, cursor_bytes(rows, sizeof(row)), sizeof(row));
    return row.space <= report->n_names && row.pages && row.size && row.used <= row.size;
}

static const char *decode_survey(struct cursor body, struct report *report) {
    size_t row_size = report->type == JITPROF_WIRE_PAGES ? sizeof(struct jitprof_wire_page)
                                                         : sizeof(struct jitprof_wire_objects);

    report->flags = cursor_u32(&body);
    report->skipped = cursor_u32(&body);
    report->n_rows = cursor_u32(&body);
    report->n_names = cursor_u32(&body);
    report->rows = cursor_slice(&body, report->n_rows * row_size);

    struct cursor rest = body;
    for (uint32_t i = 0; i < report->n_names && !rest.failed; i++)
        cursor_string(&rest);
    if (rest.failed)
        return WIRE_SHORT_RECORD;
    report->names = cursor_slice(&body, rest.offset - body.offset);

    for (struct cursor rows = report->rows; cursor_left(&rows);)
        if (!is_next_row_valid(report, &rows))
            return "A row refers to no name, or is of no pages, or uses more than their size.";
    return NULL;
}

const char *report_decode(const void *record, size_t size, uint64_t now, struct report *report) {
    struct cursor body = cursor_over(record, size);

    cursor_seek(&body, offsetof(struct jitprof_wire_header, type));
    report->type = cursor_u8(&body);
    cursor_seek(&body, sizeof(struct jitprof_wire_header));

    uint64_t time = cursor_u64(&body), duration = cursor_u64(&body);
    report->time = time && time <= now ? time : now - MIN(duration, now);
    report->duration = MIN(duration, now - report->time);
    report->tid = report->skipped = 0;
    report->wanted_by = report->type == JITPROF_WIRE_COLLECTION ? JITPROF_GC
                        : report->type == JITPROF_WIRE_MARKING  ? JITPROF_MARKING
                                                                : JITPROF_HEAP;
    return report->wanted_by == JITPROF_GC ? decode_collection(body, report)
                                           : decode_survey(body, report);
}

static GVariant *census_of(const struct report *report) {
    g_autoptr(CensusTally) tally = census_tally_new();
    g_autofree const char **names = g_new(const char *, report->n_names + 1);
    struct cursor texts = report->names;

    names[0] = CENSUS_OTHERS;
    for (uint32_t i = 1; i <= report->n_names; i++)
        names[i] = cursor_string(&texts);
    for (struct cursor rows = report->rows; cursor_left(&rows);) {
        struct jitprof_wire_objects row = next_objects(&rows);
        char name[JITPROF_TEXT_MAX + 1] = "";

        strncat(name, names[row.name], JITPROF_TEXT_MAX);
        census_tally_add(tally, name, NULL, row.objects, row.bytes);
    }
    return census_tally_value(tally, &(struct census_method){CENSUS_SOURCE,
                                                             report->flags & JITPROF_LIVE_ONLY,
                                                             report->duration});
}

/* The rows are stored as they came. */
GVariant *report_survey(const struct report *report, enum profile_record_kind *kind) {
    bool pages = report->type == JITPROF_WIRE_PAGES;

    if (report->type == JITPROF_WIRE_CENSUS) {
        *kind = PROFILE_RECORD_CENSUS;
        return census_of(report);
    }
    *kind = pages ? PROFILE_RECORD_PAGES : PROFILE_RECORD_MARKING;
    return g_variant_new(
        "(@ay*)",
        g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, report->names.data, report->names.size, 1),
        g_variant_new_fixed_array(G_VARIANT_TYPE(pages ? PROFILE_PAGE_TYPE : PROFILE_MARKED_TYPE),
                                  report->rows.data, report->n_rows,
                                  pages ? sizeof(struct jitprof_wire_page)
                                        : sizeof(struct jitprof_wire_objects)));
}
