/* Decodes the wire records in which a collector reports. The bytes are hostile, and borrowed. */
#pragma once

#include <jitprof/collector.h>

#include "daemon/gc/collection.h"
#include "lib/base/cursor.h"

#define REPORT_PHASES_MAX 64 /* later ones are left out */

/* A record that has been checked. It points into itself and into the record. */
struct report {
    enum jitprof_wire_type type;
    enum jitprof_switch wanted_by;
    uint64_t time, duration; /* it ended no later than it arrived */
    uint32_t flags;
    uint32_t tid;

    struct gc_collection collection;
    struct gc_phase phases[REPORT_PHASES_MAX];
    char words[2 + REPORT_PHASES_MAX][JITPROF_WORD_MAX + 1];

    uint32_t skipped, n_rows, n_names;
    struct cursor rows, names;
};

/* Returns NULL, or a constant sentence for the sender. */
const char *report_decode(const void *record, size_t size, uint64_t now, struct report *report);

/* The floating value of the profile record that a survey becomes, and its kind. */
GVariant *report_survey(const struct report *report, enum profile_record_kind *kind);
