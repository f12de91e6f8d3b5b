/* Has a sandboxed child describe the addresses of one binary, and distrusts what it answers. */
#pragma once

#include "client/native/child.h"
#include "client/native/describe.h"

/* The files are not needed afterwards. */
struct child locator_start(const struct debug_files *files, bool with_lines);

/*
 * Sets *chain (g_free), perhaps to NULL, with strings in `strings`. Returns false if the child has
 * crashed, passed a limit, or cannot read the DWARF.
 */
bool locator_ask(const struct child *child, uint64_t address, GStringChunk *strings,
                 struct native_chain **chain);
