/* Has a sandboxed child describe the addresses of one binary, and distrusts what it answers. */
#pragma once

#include "client/native/child.h"
#include "client/native/describe.h"

/* All zero is none. */
struct locator {
    struct child child;
    struct extent *extents; /* that its DWARF covers */
    size_t n_extents;
};

/* The files are not needed afterwards. Returns false as locator_ask() does. */
bool locator_start(struct locator *locator, const struct debug_files *files, bool with_lines);
void locator_stop(struct locator *locator);

/* Whether there may be more to say of an address than its symbol. It does not ask the child. */
bool locator_covers(const struct locator *locator, uint64_t address);

/*
 * Sets *chain (g_free), perhaps to NULL, with strings in `strings`. Returns false if the child has
 * crashed, passed a limit, or cannot read the DWARF.
 */
bool locator_ask(const struct locator *locator, uint64_t address, GStringChunk *strings,
                 struct native_chain **chain);
