/*
 * The text of a generated script, which is not trusted: which map it names, and what stands before
 * a function. Positions are as in its map, so they leave out a byte order mark.
 */
#pragma once

#include <glib.h>

#include "client/sourcemap/map.h"

/*
 * Finds the URL in the comments that end `text`, which has a NUL after its `size` bytes. Cuts the
 * text off there, and returns the URL within the rest; or NULL.
 */
char *script_cut_link(char *text, size_t *size);

/* The same from the end of a text alone, which it spoils. Returns false if that is too little. */
bool script_peek_link(char *end, size_t size, char **url);

struct script;

/* Takes over `text` (g_free). */
struct script *script_new(char *text, size_t size);
void script_free(struct script *script);

bool script_has_bom(const struct script *script);

/* Whether the text is there, and no statement or block ends or starts from `column` up to `end`. */
bool script_is_one_phrase(const struct script *script, uint32_t column, struct position end);

/*
 * Whether the function at `at` is declared as or assigned to `name` right there, and in which
 * column that word starts.
 */
bool script_find_name(const struct script *script, struct position at, const char *name,
                      uint32_t *column);
