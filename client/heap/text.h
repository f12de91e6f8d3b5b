/* Censuses for people, from the JSON of client/heap/censuses.h. */
#pragma once

#include "client/render/cells.h"

#define HEAP_COUNT_WIDTH 11
#define HEAP_FIGURES_WIDTH (SHARE_WIDTH + 2 * (HEAP_COUNT_WIDTH + 1) + 2)

/* A report's width must lie between these. */
#define HEAP_WIDTH_MIN 60
#define HEAP_WIDTH_MAX 140

/* A new string (g_free). A `change` has its sign. */
char *heap_size_text(json_int_t bytes, bool change);

/* The bytes and objects of a row, after its share. */
void heap_print_figures(const struct report *report, const json_t *row, bool change);

/* A table of those that reach the threshold. */
void heap_print_classes(const struct report *report, const json_t *classes, bool change);

/* One heap: its process, its latest census and, if it has them, its growth and earlier totals. */
void heap_print(const struct report *report, const json_t *heap);
