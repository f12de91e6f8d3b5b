/* Decodes the socket protocol of <jitprof/wire.h>. The bytes are hostile. */
#pragma once

#include <jitprof/wire.h>
#include <sys/types.h>

#include "daemon/codemap/event.h"
#include "lib/base/cursor.h"

#define WIRE_SHORT_RECORD "The record is too short for its type."
#define WIRE_BAD_LENGTH                                                                            \
    "An attribute is longer than what holds it, or the wrong length for its tag."

/* Takes the next attribute off a list, and returns its tag. */
uint8_t wire_next_attribute(struct cursor *list, struct cursor *value);

/*
 * Decodes the record at the start of `data` and appends its event, if it is one, to `events`. A
 * record that has no time, or one in the future, gets `now`. Sets *registry if the record hands
 * over the descriptor that came with it.
 *
 * Returns the record's size, or 0 if it is not all there. Otherwise returns -errno and points
 * *problem at a constant sentence for the sender; the stream cannot go on after that.
 */
ssize_t wire_decode(const void *data, size_t size, uint64_t now, GArray *events, bool *registry,
                    const char **problem);

/* The enum profile_tier for what should be an enum jitprof_tier. */
uint8_t wire_tier(uint32_t tier);

/* Whether a record that wire_decode() has accepted is a collector's, for report.h. */
static inline bool wire_is_report(const void *record) {
    uint8_t type = ((const uint8_t *)record)[offsetof(struct jitprof_wire_header, type)];

    return type >= JITPROF_WIRE_COLLECTION && type <= JITPROF_WIRE_MARKING;
}
