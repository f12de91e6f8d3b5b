/*
 * Steps through JSON in place. Most of a source map is the text of its sources, which a parser
 * would copy, and might refuse for half a surrogate pair. Values that are stepped over are checked
 * only for where they end. Input is not trusted.
 */
#pragma once

#include <glib.h>

#include "lib/base/cursor.h"

/* The elements of a list if `bracket` is '[', or the members of an object if it is '{'. */
struct cursor scan_open(struct cursor value, char bracket);

/* Takes the next element. Returns false at the end, or having set `list->failed`. */
bool scan_element(struct cursor *list, struct cursor *value);

/*
 * Finds the members that `keys` names, which ends with NULL. An absent or null one is left empty.
 * Returns whether `object` is one.
 */
bool scan_members(struct cursor object, const char *const *keys, struct cursor *values);

/* The content of a string: in place, or in `storage` if it has escapes. Failed if it is none. */
struct cursor scan_string(struct cursor value, GStringChunk *storage);

bool scan_number(struct cursor value, uint32_t *number);
