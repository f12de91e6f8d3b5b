#include "client/annotate/arrows.h"

#include "lib/base/order.h"

/* Nobody follows a line further than this many rows; the label does better. */
#define LENGTH_MAX 200

static uint32_t length_of(const struct arrow *arrow) {
    return MAX(arrow->from, arrow->to) - MIN(arrow->from, arrow->to);
}

static int by_length(const void *left, const void *right) {
    const struct arrow *a = left, *b = right;

    return ascending(length_of(a), length_of(b));
}

/* Jumps to one target share a lane, so a lane is free where it is unused or leads there too. */
static bool is_free(const uint32_t *leads_to, const struct arrow *arrow) {
    for (uint32_t row = MIN(arrow->from, arrow->to); row <= MAX(arrow->from, arrow->to); row++)
        if (leads_to[row] && leads_to[row] != arrow->to + 1)
            return false;
    return true;
}

static void take_lane(struct gutter *gutters, uint32_t *leads_to, const struct arrow *arrow,
                      unsigned lane) {
    uint32_t top = MIN(arrow->from, arrow->to), bottom = MAX(arrow->from, arrow->to);

    for (uint32_t row = top; row <= bottom; row++) {
        leads_to[row] = arrow->to + 1;
        gutters[row].up |= (row > top) << lane;
        gutters[row].down |= (row < bottom) << lane;
    }
    gutters[top].ends |= 1U << lane;
    gutters[bottom].ends |= 1U << lane;
    gutters[arrow->from].jumps = gutters[arrow->to].is_target = true;
}

struct gutter *arrows_lay_out(GArray *arrows, uint32_t n_rows, unsigned *n_lanes) {
    struct gutter *gutters = g_new0(struct gutter, n_rows);
    g_autofree uint32_t *lanes = g_new0(uint32_t, (size_t)n_rows * ARROWS_LANES_MAX);

    *n_lanes = 0;
    g_array_sort(arrows, by_length);
    for (guint i = 0; i < arrows->len; i++) {
        const struct arrow *arrow = &g_array_index(arrows, struct arrow, i);

        for (unsigned lane = 0; lane < ARROWS_LANES_MAX && length_of(arrow) <= LENGTH_MAX; lane++) {
            uint32_t *leads_to = lanes + (size_t)lane * n_rows;

            if (is_free(leads_to, arrow)) {
                take_lane(gutters, leads_to, arrow, lane);
                *n_lanes = MAX(*n_lanes, lane + 1);
                break;
            }
        }
    }
    return gutters;
}

void arrows_draw(GString *text, struct gutter gutter, unsigned n_lanes) {
    /* By whether a line comes from the left, then whether one goes up and whether down. */
    static const char *const corners[2][4] = {{"─", "╭", "╰", "├"}, {"─", "┬", "┴", "┼"}};
    bool crossing = false;

    for (unsigned lane = n_lanes; lane--;) {
        unsigned ways = (gutter.up >> lane & 1) << 1 | (gutter.down >> lane & 1);

        if (gutter.ends >> lane & 1) {
            g_string_append(text, corners[crossing][ways]);
            crossing = true;
        } else {
            g_string_append(text, ways ? "│" : crossing ? "─" : " ");
        }
    }
    if (n_lanes)
        g_string_append(text, gutter.is_target ? "▸ " : crossing ? "─ " : "  ");
}
