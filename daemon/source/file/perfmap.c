/* Perf maps: a line of "START SIZE name" for each region, in hexadecimal, with no times. */
#include <errno.h>

#include "daemon/runtime/runtime.h"
#include "daemon/source/file/follower.h"
#include "lib/base/clock.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A line is cut after one peek. One that goes on for this long is the end of the map. */
#define LINE_SKIP_MAX (UINT64_C(1) << 30)

/* How long a line with no end must stay as it is to count as whole. */
#define QUIET_TIME NS_PER_S

/* Buffered writers stop in mid-line at multiples of this. */
#define STDIO_BLOCK 4096

struct perfmap {
    struct follower follower;
    uint64_t skipped;      /* bytes so far of a line that was cut */
    uint64_t unended_read; /* the window, by its `until`, whose unended line was delivered */
};

static const char *skip_blanks(const char *text, const char *end) {
    while (text < end && (*text == ' ' || *text == '\t'))
        text++;
    return text;
}

/* Returns what follows a number and the blanks after it, or NULL. */
static const char *parse_field(const char *text, const char *end, uint64_t *number) {
    uint64_t value = 0;

    if (end - text > 2 && text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
        text += 2;

    const char *first = text;
    for (; text < end && g_ascii_isxdigit(*text); text++) {
        if (value > UINT64_MAX / 16)
            return NULL;
        value = value * 16 + (uint64_t)g_ascii_xdigit_value(*text);
    }

    const char *next = skip_blanks(text, end);
    if (text == first || next == text)
        return NULL;
    *number = value;
    return next;
}

/* Returns false if the line is malformed. A blank one is not. */
static bool parse_line(struct follower *follower, const char *text, size_t length, uint64_t next,
                       struct source_batch *batch) {
    struct code_event event = {.kind = CODE_LOAD};
    const char *end = text + length;
    size_t mark = strlen(BYTE_ORDER_MARK);

    if (length >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0)
        text += mark;
    while (text < end && g_ascii_isspace(end[-1]))
        end--;
    if (text == end)
        return true;

    text = parse_field(skip_blanks(text, end), end, &event.address);
    if (text)
        text = parse_field(text, end, &event.size);
    if (!text || !event.size || event.size > UINT64_MAX - event.address)
        return false;

    event.code = code_new();

    const struct runtime *runtime = runtime_parse_name(text, (size_t)(end - text), event.code);
    if (runtime && runtime->derive_unwind)
        event.code->unwind = runtime->derive_unwind(event.code, (struct cursor){0}, event.size);
    follower_date(follower, next, &event);
    g_array_append_val(batch->events, event);
    return true;
}

/* It stays unconsumed, so that it is read again, whole, if more of it comes. */
static void parse_unended_line(struct perfmap *map, struct cursor line,
                               struct source_batch *batch) {
    struct follower *follower = &map->follower;

    if (map->unended_read == follower->until ||
        follower->looked - follower->modified < QUIET_TIME || follower->size % STDIO_BLOCK == 0)
        return;
    parse_line(follower, (const char *)line.data, line.size, follower->size, batch);
    map->unended_read = follower->until;
}

/* The length of the first line with its LF, CRLF or CR, or 0 if it has no end. */
static size_t measure_line(struct cursor text) {
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\n')
            return i + 1;
        if (text.data[i] == '\r')
            return i + 1 < text.size && text.data[i + 1] == '\n' ? i + 2 : i + 1;
    }
    return 0;
}

static int parse_map(struct follower *follower, struct source_batch *batch) {
    struct perfmap *map = (struct perfmap *)follower;

    if (follower->offset == 0)
        map->skipped = 0;
    while (!follower_pause(follower, batch)) {
        struct cursor line = follower_peek(follower, follower->offset, FOLLOWER_PEEK_MAX);
        size_t ended = measure_line(line);

        if (!ended && line.size < FOLLOWER_PEEK_MAX) {
            if (line.size && !map->skipped)
                parse_unended_line(map, line, batch);
            break;
        }

        size_t length = ended ?: line.size;
        follower->offset += length;
        if (!map->skipped &&
            !parse_line(follower, (const char *)line.data, length, follower->offset, batch))
            batch->malformed++;
        map->skipped = ended ? 0 : map->skipped + length;
        if (map->skipped > LINE_SKIP_MAX)
            return -EFBIG;
    }
    return 0;
}

struct source *perfmap_source_new(int fd, uint64_t started) {
    struct perfmap *map = follower_new(sizeof(*map), fd, parse_map);

    map->follower.stale_before = started;
    return &map->follower.source;
}
