/*
 * One source map (version 3, ECMA-426), decoded. It keeps nothing of its text, which is not
 * trusted. Lines and columns count from 0, and columns are UTF-16 code units.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/order.h"

#define MAP_ITEMS_MAX (1 << 24) /* segments; and sources, and names */

struct position {
    uint32_t line, column;
};

static inline int position_compare(struct position a, struct position b) {
    return ascending(a.line, b.line) ?: ascending(a.column, b.column);
}

/* What the map says of a stretch of generated code. It borrows the map's strings. */
struct mapped {
    uint32_t start; /* the generated column where the stretch begins */
    const char *root, *source;
    struct position original;
    const char *name; /* or NULL */
};

struct map;

/* Returns NULL unless all of it is a valid map within the limit. */
struct map *map_parse(const void *text, size_t size);
void map_free(struct map *map);

/* Roughly the memory that it holds. */
size_t map_cost(const struct map *map);

/* Each returns false if the map does not say. A stretch never outlasts its line. */
bool map_find(const struct map *map, struct position generated, struct mapped *found);

/* For when there is no column: all that is mapped on the line must come from one original line. */
bool map_find_line(const struct map *map, uint32_t line, struct mapped *found);

/* The start of the map's source, if it has only one. */
bool map_find_only_source(const struct map *map, struct mapped *found);
