/*
 * The terminal, through ncurses. It is put back as it was at screen_close(), at Ctrl-Z, and at any
 * signal that ends the program and can be caught.
 */
#pragma once

#include "client/top/page.h"

/* Says why, if stdin and stdout are no terminal that can show a screen. Changes nothing on it. */
int screen_check(void);

/* Call after screen_check(). */
int screen_open(void);
void screen_close(void);

/* Fills in the size and colour of `page`, and shows it. */
void screen_show(struct page *page, struct browser *browser);

/* A key, or PRESS_NONE when the time is up or the window has changed. -1 waits without limit. */
gunichar screen_wait(int milliseconds);
