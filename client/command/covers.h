/* The phrases that say what a report covers. They are new strings (g_free), and not yet printable.
 */
#pragma once

#include <glib.h>

/* "pid 7", "the history since 2027-01-02 14:05:00". `selectors` is from selection_describe(). */
char *covers_history(const char *selectors);

/* "a, b, pid 7"; or with `parts`, which the notes in a file say that it holds, "a (make; ls)". */
char *covers_files(char **files, const GPtrArray *parts, const char *selectors);

/* "COVERS, from hosts web-1, web-2". `hosts` is a set of names. */
char *covers_with_hosts(const char *covers, GHashTable *hosts);
