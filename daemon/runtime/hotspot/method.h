/* A Java method's name and lines, from a JVM's memory, which is not trusted. */
#pragma once

#include "daemon/runtime/hotspot/vm.h"
#include "lib/base/cursor.h"

/* Counted. */
struct hotspot_described {
    struct code_owner owner; /* with no script if the class does not say */
    GArray *lines;           /* struct code_line, by rising bytecode index */
};

/* NULL if there is no method at `address`. Sets *identity, unless that is NULL. */
struct hotspot_described *hotspot_describe(const struct hotspot_vm *vm, struct memory *memory,
                                           uint64_t address, uint64_t *identity);
void hotspot_described_unref(void *described);

/* 0 if unknown. An index below 0, as at a method's entry, gives its first line. */
uint32_t hotspot_line_at(const struct hotspot_described *described, int64_t index);

/* One number of a compressed stream, as that version of the JVM writes them. */
uint32_t hotspot_stream_uint(struct cursor *stream, uint32_t version);

/* Decodes a method's line table. NULL if it is cut short. */
GArray *hotspot_decode_lines(struct cursor *stream, uint32_t version);
