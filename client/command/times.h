/* Times and spans as people write them, in the forms of systemd.time(7). All are nanoseconds. */
#pragma once

#include <stdint.h>

/* "90", "1.5h", "2h 30min". A number with no unit is seconds. Returns 0 or -EINVAL. */
int times_parse_span(const char *text, uint64_t *span);

/*
 * "-10m", "10 min ago", "14:05", "2027-01-02 14:05:30", "today", "@1798898700". `now` and the
 * result are wall times. The result is at least 1, since to a selection 0 means no limit.
 * Returns 0 or -EINVAL.
 */
int times_parse(const char *text, uint64_t now, uint64_t *time);

/* "2027-01-02 14:05:30", in local time. Both return new strings (g_free). */
char *times_format(uint64_t time);

/* "12 ms", "2.5 s", "10 min", "3 h 20 min". */
char *times_format_span(uint64_t span);
