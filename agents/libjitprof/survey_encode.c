/* SPDX-License-Identifier: MIT */
/* Turns a survey's sums into wire records. What has no room for its name still counts, unnamed. */
#include <string.h>
#include <sys/param.h>

#include "agents/libjitprof/survey.h"

#define ROWS_BYTES_MAX(rows, type) (((rows) + 1) * sizeof(type))
#define NAMES_BYTES_MAX(rows_bytes)                                                                \
    (JITPROF_WIRE_RECORD_MAX - sizeof(struct jitprof_wire_survey) - (rows_bytes))

struct encoder {
    struct jitprof_survey *survey;
    enum jitprof_wire_type type;
    jitprof_namer *namer;
    void *context;
    size_t names_size, names_room;
};

static uint32_t add_name(struct encoder *encoder, uintptr_t key) {
    const char *name = encoder->namer ? encoder->namer(key, encoder->context) : (const char *)key;
    size_t length = name ? strnlen(name, JITPROF_TEXT_MAX) : 0;

    if (!length || encoder->names_size + length >= encoder->names_room)
        return 0;
    *(char *)mempcpy(encoder->survey->names + encoder->names_size, name, length) = '\0';
    encoder->names_size += length + 1;
    return ++encoder->survey->record.n_names;
}

static uint32_t name_of(struct encoder *encoder, uint64_t key) {
    struct jitprof_survey *survey = encoder->survey;
    uint32_t last = survey->named.last;
    _Atomic int32_t room = (int32_t)(KEYS_MAX - last);
    uint32_t number = keys_number(&survey->named, (struct key){key, 0, encoder->type}, &room);

    if (number > last)
        survey->name_numbers[number] = add_name(encoder, key);
    return survey->name_numbers[number];
}

static void add_row(struct encoder *encoder, const void *row, size_t size) {
    struct jitprof_survey *survey = encoder->survey;

    memcpy(survey->bytes + survey->record.header.size, row, size);
    survey->record.header.size += size;
    survey->record.n_rows++;
}

static enum jitprof_wire_type type_of(uint64_t kind) {
    return kind == SUM_CLASS  ? JITPROF_WIRE_CENSUS
           : kind == SUM_BAND ? JITPROF_WIRE_PAGES
                              : JITPROF_WIRE_MARKING;
}

static uint32_t retainer_of(struct encoder *encoder, const struct key *key) {
    if (key->kind == SUM_ROOT)
        return name_of(encoder, key->second) | JITPROF_WIRE_ROOT;
    return key->kind == SUM_EDGE ? name_of(encoder, key->second) : 0;
}

/* `key` is NULL for what was spilled. */
static void add_sum(struct encoder *encoder, const struct key *key, struct sum sum) {
    if (!sum.count && !sum.bytes)
        return;

    uint32_t name = key ? name_of(encoder, key->first) : 0;
    if (encoder->type == JITPROF_WIRE_PAGES) {
        struct jitprof_wire_page row = {name, (uint32_t)MIN(sum.count, UINT32_MAX), 0, sum.bytes,
                                        sum.used};

        add_row(encoder, &row, sizeof(row));
    } else {
        struct jitprof_wire_objects row = {name, key ? retainer_of(encoder, key) : 0, sum.count,
                                           sum.bytes};

        add_row(encoder, &row, sizeof(row));
    }
}

static struct sum total_of(const struct jitprof_survey *survey, uint32_t number) {
    struct sum total = {0};

    for (size_t lane = 0; lane <= SURVEY_LANES; lane++) {
        if (lane < SURVEY_LANES && !survey->owners[lane])
            continue;
        total.count += survey->lanes[lane][number].count;
        total.bytes += survey->lanes[lane][number].bytes;
        total.used += survey->lanes[lane][number].used;
    }
    return total;
}

static void add_pages(struct encoder *encoder) {
    for (uint32_t i = 0; i < encoder->survey->n_pages; i++) {
        const struct listed_page *page = &encoder->survey->pages[i];
        struct jitprof_wire_page row = {name_of(encoder, page->space), 1, page->address, page->size,
                                        page->used};

        add_row(encoder, &row, sizeof(row));
    }
}

static size_t names_room(enum jitprof_wire_type type) {
    size_t rows =
        type == JITPROF_WIRE_CENSUS ? SURVEY_CLASSES_MAX : SURVEY_EDGES_MAX + SURVEY_ORPHANS_MAX;

    return NAMES_BYTES_MAX(
        type == JITPROF_WIRE_PAGES
            ? ROWS_BYTES_MAX(SURVEY_PAGES_MAX + SURVEY_BANDS_MAX, struct jitprof_wire_page)
            : ROWS_BYTES_MAX(rows, struct jitprof_wire_objects));
}

bool survey_encode(struct jitprof_survey *survey, enum jitprof_wire_type type, jitprof_namer *namer,
                   void *context) {
    struct encoder encoder = {survey, type, namer, context, .names_room = names_room(type)};
    struct jitprof_wire_survey *record = &survey->record;

    *record = (struct jitprof_wire_survey){{JITPROF_WIRE_VERSION, type, 0, sizeof(*record)}};
    if (type == JITPROF_WIRE_PAGES)
        add_pages(&encoder);
    for (uint32_t number = 1; number <= survey->keys.last; number++)
        if (type_of(survey->keys.keys[number].kind) == type)
            add_sum(&encoder, &survey->keys.keys[number], total_of(survey, number));
    for (int kind = 0; kind < SUM_COUNT; kind++)
        if (type_of(kind) == type)
            add_sum(&encoder, NULL, survey->spilled[kind]);

    memcpy(survey->bytes + record->header.size, survey->names, encoder.names_size);
    record->header.size += encoder.names_size;
    return record->n_rows;
}
