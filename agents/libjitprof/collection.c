/* SPDX-License-Identifier: MIT */
/* A collection is its own wire record, which grows in the caller's storage until it ends. */
#include <jitprof/collector.h>
#include <string.h>
#include <unistd.h>

#include "agents/libjitprof/announce.h"
#include "lib/base/clock.h"

#define ATTRIBUTE_HEAD (sizeof(uint8_t) + sizeof(uint32_t))
#define ATTRIBUTE_MAX (ATTRIBUTE_HEAD + sizeof(struct jitprof_wire_phase) + JITPROF_WORD_MAX)

struct __attribute__((may_alias)) draft {
    uint32_t n_phases;
    uint32_t open_phase;                   /* where its jitprof_wire_phase is in the record, or 0 */
    struct jitprof_wire_collection record; /* its size is 0 if nobody wants it */
    uint8_t attributes[(2 + JITPROF_PHASES_MAX) * ATTRIBUTE_MAX];
};

_Static_assert(sizeof(struct draft) <= sizeof(struct jitprof_collection), "it does not fit");

static uint8_t *record_at(struct draft *draft, uint32_t offset) {
    return draft->attributes + (offset - sizeof(draft->record));
}

/* Returns where the `skip` bytes before the text are. */
static uint32_t add_text(struct draft *draft, uint8_t tag, uint32_t skip, const char *text) {
    uint32_t *size = &draft->record.header.size;
    uint32_t length = skip + (uint32_t)strnlen(text, JITPROF_WORD_MAX);
    uint32_t value = *size + ATTRIBUTE_HEAD;

    *record_at(draft, *size) = tag;
    memcpy(record_at(draft, *size + 1), &length, sizeof(length));
    memcpy(record_at(draft, value + skip), text, length - skip);
    *size = value + length;
    return value;
}

static void close_phase(struct draft *draft, uint64_t now) {
    struct jitprof_wire_phase phase;

    if (!draft->open_phase)
        return;
    memcpy(&phase, record_at(draft, draft->open_phase), sizeof(phase));
    phase.duration = now - draft->record.time - phase.offset;
    memcpy(record_at(draft, draft->open_phase), &phase, sizeof(phase));
    draft->open_phase = 0;
}

void jitprof_collection_begin(struct jitprof_collection *collection, const char *kind,
                              const char *cause, unsigned flags, uint64_t heap_bytes) {
    struct draft *draft = (struct draft *)collection;

    draft->record.header.size = 0;
    if (!jitprof_wanted(JITPROF_GC))
        return;
    draft->n_phases = draft->open_phase = 0;
    draft->record = (struct jitprof_wire_collection){
        .header = {JITPROF_WIRE_VERSION, JITPROF_WIRE_COLLECTION, 0, sizeof(draft->record)},
        .time = clock_now(),
        .before = heap_bytes,
        .flags = flags,
    };
    add_text(draft, JITPROF_WIRE_NAME, 0, kind ?: "");
    add_text(draft, JITPROF_WIRE_REASON, 0, cause ?: "");
}

void jitprof_collection_phase(struct jitprof_collection *collection, const char *name) {
    struct draft *draft = (struct draft *)collection;

    if (!draft->record.header.size || (name && draft->n_phases == JITPROF_PHASES_MAX))
        return;

    uint64_t now = clock_now();
    close_phase(draft, now);
    if (!name)
        return;

    struct jitprof_wire_phase phase = {now - draft->record.time};
    draft->n_phases++;
    draft->open_phase = add_text(draft, JITPROF_WIRE_PHASE, sizeof(phase), name);
    memcpy(record_at(draft, draft->open_phase), &phase, sizeof(phase));
}

int jitprof_collection_end(struct jitprof_collection *collection, uint64_t heap_bytes) {
    struct draft *draft = (struct draft *)collection;

    if (!draft->record.header.size)
        return 0;

    uint64_t now = clock_now();
    close_phase(draft, now);
    draft->record.duration = now - draft->record.time;
    draft->record.after = heap_bytes;
    draft->record.tid = (uint32_t)gettid();

    int error = announce_whole(&draft->record.header);
    draft->record.header.size = 0;
    return error;
}
