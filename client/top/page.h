/* Lays out one screen of jitprof-top as text, with the styles of client/render/cells.h. */
#pragma once

#include "client/top/browser.h"

#define PAGE_WIDTH_MIN 28
#define PAGE_REVERSE "\033[7m" /* starts the selected line, and holds for all of it */

struct page {
    unsigned width, height;
    bool colour;
    const char *covered; /* printable */
    const char *notice;  /* printable, or NULL */
    bool stale;          /* the daemon is away */
};

/*
 * Returns `height` lines (g_strfreev). Under PAGE_WIDTH_MIN they may be too wide, for the caller to
 * cut. Scrolls the browser to its cursor.
 */
char **page_lay_out(const struct page *page, struct browser *browser);
