/* Perf maps: a line of "START SIZE name" for each region, in hexadecimal, with no times. */
#include <errno.h>

#include "daemon/runtime/runtime.h"
#include "daemon/source/file/follower.h"
#include "daemon/source/file/unflushed.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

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
    struct source file;    /* how the follower reads and frees */
    struct unflushed unflushed;
    uint64_t unflushed_until; /* the offset that the file will have for what has been read ahead */
    uint64_t unflushed_looked;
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
    size_t mark = strlen(TEXT_BOM);

    if (length >= mark && memcmp(text, TEXT_BOM, mark) == 0)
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
    if (next > follower->size)
        event.time_latest = follower->looked;
    else
        follower_date(follower, next, &event);
    g_array_append_val(batch->events, event);
    return true;
}

/* It stays unconsumed, so that it is read again, whole, if more of it comes. */
static void parse_unended_line(struct perfmap *map, struct cursor line,
                               struct source_batch *batch) {
    struct follower *follower = &map->follower;

    if (map->unended_read == follower->until ||
        follower->looked - follower->modified < QUIET_TIME ||
        perfmap_may_be_buffered(follower->size))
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

/* These lines come again when they are flushed, and then change nothing. */
static void parse_unflushed(struct perfmap *map, struct source_batch *batch) {
    struct follower *follower = &map->follower;
    uint64_t at = follower->offset, unended = follower->size - at;
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned known = batch->events->len;
    struct stat file;

    if (!perfmap_may_be_buffered(follower->size) || unended >= FOLLOWER_PEEK_MAX)
        return;
    g_string_set_size(text, unended);
    if (fd_read_at(follower->fd, text->str, unended, at) != (ssize_t)unended ||
        !unflushed_read(&map->unflushed, text) || fstat(follower->fd, &file) < 0 ||
        (uint64_t)file.st_size != follower->size)
        return;

    const char *line = text->str;
    for (size_t length, left = text->len; (length = measure_line(cursor_over(line, left)));) {
        at += length;
        if (at > map->unflushed_until)
            parse_line(follower, line, length, at, batch);
        line += length;
        left -= length;
    }
    map->unflushed_until = at;
    for (unsigned i = known; i < batch->events->len; i++)
        g_array_index(batch->events, struct code_event, i).time = map->unflushed_looked;
    map->unflushed_looked = follower->looked;
}

static int read_with_memory(struct source *source, struct source_batch *batch) {
    struct perfmap *map = (struct perfmap *)source;
    int result = map->file.read(source, batch);

    if (result == 0 && !batch->more && !batch->withdrawn && map->unflushed.memory >= 0)
        parse_unflushed(map, batch);
    return result;
}

static void free_with_memory(struct source *source) {
    struct perfmap *map = (struct perfmap *)source;

    fd_close(&map->unflushed.memory);
    map->file.free(source);
}

bool perfmap_may_be_buffered(uint64_t size) {
    return size % STDIO_BLOCK == 0;
}

void perfmap_read_ahead(struct source *source, int memory, uint64_t heap) {
    struct perfmap *map = (struct perfmap *)source;

    map->file = *source;
    map->unflushed = (struct unflushed){MAX(memory, -1), heap};
    source->read = read_with_memory;
    source->free = free_with_memory;
}

struct source *perfmap_source_new(int fd, uint64_t stale_size) {
    struct perfmap *map = follower_new(sizeof(*map), fd, parse_map);

    if (stale_size)
        follower_skip_stale(&map->follower, stale_size);
    return &map->follower.source;
}
