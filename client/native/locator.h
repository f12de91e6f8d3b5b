/* Has a sandboxed child describe the addresses of one binary, and distrusts what it answers. */
#pragma once

#include "client/native/child.h"
#include "client/native/describe.h"

/* Addresses in one question. Waking the child costs more than an answer. */
#define LOCATOR_BATCH 256

/* All zero is none. */
struct locator {
    struct child child;
    struct extent *extents; /* that its DWARF covers */
    size_t n_extents;
};

/* The files are not needed afterwards. Returns false where locator_ask() returns 0. */
bool locator_start(struct locator *locator, const struct debug_files *files, bool with_lines);
void locator_stop(struct locator *locator);

/* Whether there may be more to say of an address than its symbol. It does not ask the child. */
bool locator_covers(const struct locator *locator, uint64_t address);

/*
 * Asks about up to LOCATOR_BATCH addresses, and returns how many were answered, from the first on.
 * Their `chains` (g_free) may be NULL, and have strings in `strings`. None is answered if the child
 * has crashed, passed a limit, or cannot read the DWARF.
 */
size_t locator_ask(const struct locator *locator, const uint64_t *addresses, size_t count,
                   GStringChunk *strings, struct native_chain **chains);
