/* The pieces that the lines of every text view are made of. */
#pragma once

#include "client/render/render.h"

#define SHARE_WIDTH 6 /* "100.0%" */

/* Select Graphic Rendition parameters. */
#define STYLE_PLAIN ""
#define STYLE_BOLD "1"
#define STYLE_FAINT "2"
#define STYLE_RED "31"

double cell_percent(uint64_t part, uint64_t whole);

/* A new string (g_free): "37%", or "<1%" and ">99%" where rounding would say none or all. */
char *cell_whole_percent(uint64_t part, uint64_t whole);

/* Prints `text`, padded to `width` columns. */
void cell_print(const struct report *report, const char *style, const char *text, size_t width);

/* Prints `text` on as many lines as it needs. */
void cell_paragraph(const struct report *report, const char *style, const char *text);
void cell_say(const struct report *report, const char *style, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* A share in SHARE_WIDTH columns (g_free), or "" for none. */
char *cell_share_text(uint64_t part, uint64_t whole);

/* Prints a share of the report's whole weight, or blanks for none, and one space. */
void cell_share(const struct report *report, uint64_t ns);

/* The tier with the most time, or TIER_NONE. */
unsigned cell_main_tier(const uint64_t *tiers);
const char *cell_tier_style(unsigned tier);

/* Prints a gap, then the tiers of some time, largest first, as many as fit in `width` columns. */
void cell_split(const struct report *report, const uint64_t *tiers, size_t width);

enum cell_fold {
    CELL_COLLAPSED = 1 << 0,
    CELL_RECURSIVE = 1 << 1,
    CELL_INLINED = 1 << 2,
};

/*
 * Prints an entry's name, and at the right edge of `width` columns where it is from. Only with
 * `pad` does it fill them when that is unknown. Returns the enum cell_fold that it marked, of
 * `folds` and its own.
 */
unsigned cell_entry(const struct report *report, uint32_t id, size_t width, bool pad,
                    unsigned folds);

/* Closes a view, which hid `hidden_ns` in `hidden` and marked `folds`, with how to see more. */
void cell_footer(const struct report *report, const char *hidden, uint64_t hidden_ns,
                 unsigned folds);

/* Words for that many rows under the threshold (g_free), or NULL for none. */
char *cell_hidden_rows(const struct report *report, size_t n_rows);
