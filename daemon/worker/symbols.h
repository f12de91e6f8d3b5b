/* Gives each stretch of a binary's code at most one name, out of all that its symbols offer. */
#pragma once

#include "daemon/worker/output.h"
#include "daemon/worker/symtab.h"

struct collection;

/* Writes the names. `fdes` are sorted spans. */
struct collection *symbols_collect(struct image *image, const struct symtab tables[SYMTABS],
                                   const GArray *fdes, struct output *output);

/*
 * Writes the symbols, and frees the collection. Returns the sorted spans of the functions that no
 * FDE describes.
 */
GArray *symbols_write(struct collection *collection);
