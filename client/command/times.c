#include "client/command/times.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/clock.h"

#define HOUR (60 * NS_PER_MINUTE)
#define DAY (24 * HOUR)
#define YEAR (365 * DAY + DAY / 4)
#define TIME_MAX ((uint64_t)INT64_MAX) /* the year 2262, and the most that JSON carries */
#define TM_YEAR_ZERO 1900
#define DIGITS "0123456789"

static const struct {
    const char *names[5];
    uint64_t span;
} units[] = {
    {{"us", "usec"}, NS_PER_US},
    {{"ms", "msec"}, NS_PER_MS},
    {{"", "s", "sec", "second", "seconds"}, NS_PER_S},
    {{"m", "min", "minute", "minutes"}, NS_PER_MINUTE},
    {{"h", "hr", "hour", "hours"}, HOUR},
    {{"d", "day", "days"}, DAY},
    {{"w", "week", "weeks"}, 7 * DAY},
    {{"M", "month", "months"}, YEAR / 12},
    {{"y", "year", "years"}, YEAR},
};

/* Returns 0 for a word that is no unit. */
static uint64_t take_unit(const char **text) {
    const char *word = *text + strspn(*text, " ");
    size_t length = strcspn(word, DIGITS " ");

    *text = word + length;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(units[i].names) && units[i].names[j]; j++)
            if (strlen(units[i].names[j]) == length && !strncmp(units[i].names[j], word, length))
                return units[i].span;
    return 0;
}

/* What the digits after a decimal point are worth. Integers keep @EPOCH.NANOSECONDS exact. */
static uint64_t fraction_of(uint64_t unit, const char *digits) {
    uint64_t sum = 0;

    for (; g_ascii_isdigit(*digits); digits++) {
        unit /= 10;
        sum += unit * (uint64_t)g_ascii_digit_value(*digits);
    }
    return sum;
}

int times_parse_span(const char *text, uint64_t *span) {
    uint64_t sum = 0;

    do {
        const char *fraction = "";
        char *end;

        text += strspn(text, " ");
        if (!g_ascii_isdigit(text[*text == '.']))
            return -EINVAL;
        uint64_t whole = g_ascii_strtoull(text, &end, 10);
        text = end;
        if (*text == '.') {
            fraction = text + 1;
            text = fraction + strspn(fraction, DIGITS);
        }

        uint64_t unit = take_unit(&text);
        if (!unit || whole >= (TIME_MAX - sum) / unit)
            return -EINVAL;
        sum += whole * unit + fraction_of(unit, fraction);
    } while (*text);

    *span = sum;
    return 0;
}

/* `day` comes in as the start of today. */
static bool parse_day_name(const char *text, struct tm *day) {
    static const char *const names[] = {"yesterday", "today", "tomorrow"};

    for (int i = 0; i < (int)G_N_ELEMENTS(names); i++) {
        if (g_str_equal(text, names[i])) {
            day->tm_mday += i - 1;
            return true;
        }
    }
    return false;
}

/* What `text` leaves out stays as it is in `day`. */
static bool parse_date_and_time(const char *text, struct tm *day, uint64_t *fraction) {
    static const char *const formats[] = {"%F %T", "%FT%T", "%F %R", "%FT%R", "%F", "%T", "%R"};

    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        struct tm parsed = *day;
        const char *rest = strptime(text, formats[i], &parsed);
        const char *digits = "";

        if (rest && *rest == '.' && g_str_has_suffix(formats[i], "%T")) {
            digits = rest + 1;
            rest = digits + strspn(digits, DIGITS);
        }
        if (!rest || *rest)
            continue;
        *day = parsed;
        *fraction = fraction_of(NS_PER_S, digits);
        return g_date_valid_dmy(day->tm_mday, day->tm_mon + 1, day->tm_year + TM_YEAR_ZERO);
    }
    return false;
}

static bool strip_suffix(char *text, const char *suffix) {
    if (!g_str_has_suffix(text, suffix))
        return false;
    text[strlen(text) - strlen(suffix)] = '\0';
    return true;
}

static int parse_calendar(char *text, uint64_t now, uint64_t *time) {
    bool utc = strip_suffix(text, " UTC") || strip_suffix(text, "Z");
    time_t seconds = (time_t)(now / NS_PER_S);
    uint64_t fraction = 0;
    struct tm day;

    (utc ? gmtime_r : localtime_r)(&seconds, &day);
    day.tm_hour = day.tm_min = day.tm_sec = 0;
    day.tm_isdst = -1;
    if (!parse_day_name(text, &day) && !parse_date_and_time(text, &day, &fraction))
        return -EINVAL;

    seconds = utc ? timegm(&day) : mktime(&day);
    if (seconds < 0 || (uint64_t)seconds >= TIME_MAX / NS_PER_S)
        return -EINVAL;
    *time = (uint64_t)seconds * NS_PER_S + fraction;
    return 0;
}

int times_parse(const char *text, uint64_t now, uint64_t *time) {
    g_autofree char *words = g_strstrip(g_strdup(text));
    uint64_t parsed = now;
    uint64_t span = 0;
    int result = 0;

    if (*words == '@') {
        result = times_parse_span(words + 1, &parsed);
    } else if (*words == '+') {
        result = times_parse_span(words + 1, &span);
        parsed = MIN(now + span, TIME_MAX);
    } else if (*words == '-' || strip_suffix(words, " ago")) {
        result = times_parse_span(words + (*words == '-'), &span);
        parsed = now - MIN(span, now);
    } else if (!g_str_equal(words, "now")) {
        result = parse_calendar(words, now, &parsed);
    }

    if (result == 0)
        *time = MAX(parsed, 1);
    return result;
}

char *times_format(uint64_t time) {
    time_t seconds = (time_t)(time / NS_PER_S);
    char text[sizeof("2027-01-02 14:05:30")];
    struct tm local;

    strftime(text, sizeof(text), "%F %T", localtime_r(&seconds, &local));
    return g_strdup(text);
}

char *times_format_span(uint64_t span) {
    static const struct {
        uint64_t span;
        const char *name;
    } steps[] = {{DAY, "d"}, {HOUR, "h"}, {NS_PER_MINUTE, "min"}, {NS_PER_S, "s"}};

    for (size_t i = 0; i + 1 < G_N_ELEMENTS(steps); i++) {
        uint64_t major = span / steps[i].span;
        uint64_t minor = span % steps[i].span / steps[i + 1].span;

        if (major && minor)
            return g_strdup_printf("%" PRIu64 " %s %" PRIu64 " %s", major, steps[i].name, minor,
                                   steps[i + 1].name);
        if (major)
            return g_strdup_printf("%" PRIu64 " %s", major, steps[i].name);
    }
    if (span >= NS_PER_S)
        return g_strdup_printf("%.1f s", (double)span / NS_PER_S);
    return g_strdup_printf("%" PRIu64 " ms", span / NS_PER_MS);
}
