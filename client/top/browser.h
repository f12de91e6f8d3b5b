/*
 * Where the user of jitprof-top is, and what keys do to that. It knows no terminal. What it
 * remembers outlives the query, so that each refresh finds the same function selected.
 */
#pragma once

#include "client/top/rows.h"

/* Any other key is a character. */
enum press {
    PRESS_NONE = 0,
    PRESS_TAB = '\t',
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = '\033',
    PRESS_UP = 0x110000, /* beyond Unicode */
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACKSPACE,
    PRESS_HANGUP,
};

enum order {
    ORDER_SELF,
    ORDER_TOTAL,
    ORDER_NAME,
    ORDER_COUNT,
};

enum list {
    LIST_FUNCTIONS,
    LIST_PROCESSES,
    LIST_CALLERS,
};

/* A row that was opened, and the filter that it was found with. */
struct step {
    uint32_t entry; /* in `known` */
    char *filter;
};

struct browser {
    struct query *query;   /* borrowed */
    struct entries *known; /* those that the user has touched */
    GArray *path;          /* of struct step: perhaps a process, then a function and its callers */
    bool by_process;       /* the path starts at the list of processes */
    enum order order;
    GString *filter;
    bool typing, helping, paused, quitting;
    uint64_t span; /* of a live window, or 0 */

    GArray *rows;
    GPtrArray *shown;  /* those that pass the filter, in order */
    uint32_t selected; /* in `known`; with ROW_NO_ENTRY the cursor stays on the first row */
    guint cursor;      /* an index of `shown` */

    /* The page keeps these. */
    guint first_row, page_rows;
    unsigned header_lines, header_width;
};

void browser_init(struct browser *browser, bool live);
void browser_clear(struct browser *browser);

/* Call before anything else, and whenever the query has been finished anew. */
void browser_show(struct browser *browser, struct query *query);

void browser_press(struct browser *browser, gunichar key);

enum list browser_list(const struct browser *browser);
