/* The parts of a listing as text, and what they share. */
#pragma once

#include "client/annotate/annotation.h"
#include "client/render/cells.h"

#define STYLE_INLINED "36"
#define STYLE_JUMP "33"

void text_lines(const struct annotation *annotation, const struct listing *listing);
void text_blocks(const struct annotation *annotation, const struct listing *listing);
void text_instructions(const struct annotation *annotation, const struct listing *listing);

/* Prints one column and returns its width. With no `style`, its heat gives it one. */
size_t text_share(const struct annotation *annotation, uint64_t part, uint64_t whole,
                  const char *style);

/* Each prints the Self column, and Calls if the listing needs it, and returns their width. */
size_t text_shares(const struct annotation *annotation, const struct listing *listing,
                   struct weight weight);
size_t text_heading(const struct annotation *annotation, const struct listing *listing,
                    const char *rest);

/* Ends a line of which `used` columns are taken, with as much of the text as fits. */
void text_rest(const struct annotation *annotation, size_t used, const char *style,
               const char *format, ...) G_GNUC_PRINTF(4, 5);

/* "file.js:12", printable (g_free). */
char *text_position(const char *script, uint32_t line);
