/* Describes generated code in DWARF 4: a unit for each version, with its lines and inlining. */
#pragma once

#include "client/code/compiled.h"

enum debug_section {
    DEBUG_ABBREV,
    DEBUG_INFO,
    DEBUG_LINE,
    DEBUG_RANGES,
    DEBUG_SECTION_COUNT,
};

extern const char *const debug_section_names[DEBUG_SECTION_COUNT];

struct debug {
    GString *sections[DEBUG_SECTION_COUNT];
};

void debug_init(struct debug *debug);
void debug_clear(struct debug *debug);

/* Adds code that the file has at `address`. */
void debug_add(struct debug *debug, const struct compiled *code, uint64_t address);

/* The name of an owner in the file, as a new string: printable, and never empty. */
char *debug_name(const struct profile_owner *owner);
