/* The header of the text views, and the bodies that render_text() puts below it. */
#pragma once

#include "client/render/render.h"

/* The shares of complete stacks and of named frames, in words (g_free). */
char *text_quality(const struct counters *counters);

/* The lines of that header (g_strfreev): the title, any focus, and then figures. */
char **text_header_lines(const struct report *report);

/* Beyond it, a name and its origin are too far apart to read together. */
#define TEXT_WIDTH_MAX 140

/* Of the rows of a flat view, by enum query_by. */
extern const char *const text_headings[];

void text_header(const struct report *report);
void text_flat(const struct report *report);
void text_tiers(const struct report *report);
void text_tree(const struct report *report);
