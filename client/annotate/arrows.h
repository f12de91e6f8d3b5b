/* The gutter in which lines lead from jumps to their targets. Rows are those that are shown. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define ARROWS_LANES_MAX 8

struct arrow {
    uint32_t from, to; /* rows */
};

/* What a row has, as a bit for each lane. Lane 0 is next to the text. */
struct gutter {
    uint8_t up, down; /* lines that leave it in that direction */
    uint8_t ends;     /* lines that turn towards the text */
    bool jumps, is_target;
};

/*
 * Returns a gutter for each row (g_free), and how many lanes they use. Sorts `arrows`. The longest
 * get no lane if there are too many.
 */
struct gutter *arrows_lay_out(GArray *arrows, uint32_t n_rows, unsigned *n_lanes);

/* Appends n_lanes + 2 columns, or nothing if there are no lanes. */
void arrows_draw(GString *text, struct gutter gutter, unsigned n_lanes);

/* The gutter of a line that is put in above a row. */
static inline struct gutter arrows_above(struct gutter gutter) {
    return (struct gutter){gutter.up, gutter.up};
}
