/* Text for people. What targets and users control is made safe to show. */
#pragma once

#include <stdint.h>

/* The byte order mark, which some editors put at the start of a file. */
#define TEXT_BOM "\xef\xbb\xbf"

/*
 * Returns a new string (g_free) that is valid UTF-8 on one line: bad bytes become U+FFFD, and
 * control characters, bidirectional overrides among them, become \xNN or \uNNNN.
 */
char *text_printable(const char *text);

/* "1.5 MiB", as a new string. */
char *text_bytes(uint64_t bytes);

static inline const char *text_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

/*
 * Reads a file of settings that a person wrote, of under 64 KiB, into a new string (g_free) with no
 * byte order mark and with LF for every end of line. Returns 0 or -errno, which text_read_error()
 * puts into words.
 */
int text_read_file(const char *path, char **text);
const char *text_read_error(int result);
