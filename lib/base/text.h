/* Text that targets and users control, made safe to show. */
#pragma once

/*
 * Returns a new string (g_free) that is valid UTF-8 on one line: bad bytes become U+FFFD, and
 * control characters, bidirectional overrides among them, become \xNN or \uNNNN.
 */
char *text_printable(const char *text);
