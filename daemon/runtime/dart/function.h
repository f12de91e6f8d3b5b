/* Names a Dart function, and finds the lines of its script. */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/runtime/dart/heap.h"

/* What is read for one Code. */
struct dart_reading {
    struct memory *memory;
    struct code *code;
    GHashTable *scripts; /* from a script to a GArray of where its lines start */
};

/* Fills in `owner`. Returns its script's line starts, which the reading owns. */
const GArray *dart_read_function(struct dart_reading *reading, uint64_t function,
                                 struct code_owner *owner);

/* Appends the name of a class. */
void dart_append_class(struct memory *memory, GString *text, uint64_t class);

/* Sets a line and a column, or zeros if the position is not one in the source. */
void dart_locate(const GArray *line_starts, int32_t position, uint32_t *line, uint32_t *column);

/* Gives the code its lines and inlined calls. `line_starts` are those of its own function. */
void dart_read_lines(struct dart_reading *reading, uint64_t code, const GArray *line_starts);
