/* Censuses for people, from the JSON of client/heap/censuses.h. */
#pragma once

#include "client/render/render.h"

/* One heap: its process, its latest census and, if it has them, its growth and earlier totals. */
void heap_print(const struct report *report, const json_t *heap);
