/* Fitting printable UTF-8 into the columns of a terminal. Strings are returned new (g_free). */
#pragma once

#include <stddef.h>

size_t fit_width(const char *text);

/* Cuts out the middle, since names differ at either end. `width` is at least 1. */
char *fit_text(const char *text, size_t width);

/* Breaks lines at spaces, and cuts only a word that is wider than a line. */
char *fit_lines(const char *text, size_t width);

/* As fit_text(), but first gives up template arguments, innermost first, then namespaces. */
char *fit_symbol(const char *name, size_t width);
