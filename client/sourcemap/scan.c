#include "client/sourcemap/scan.h"

#include <jansson.h>

/* The next byte that is not white space, or 0. */
static uint8_t peek(struct cursor *in) {
    while (cursor_left(in) && g_ascii_isspace(in->data[in->offset]))
        in->offset++;
    return cursor_left(in) ? in->data[in->offset] : 0;
}

static bool take(struct cursor *in, uint8_t byte) {
    return peek(in) == byte && cursor_u8(in);
}

/* From just inside its opening quote. */
static void skip_string(struct cursor *in) {
    for (bool escaped = true; escaped;) {
        const uint8_t *start = in->data + in->offset;
        const uint8_t *quote = memchr(start, '"', cursor_left(in));

        if (!quote) {
            in->failed = true;
            return;
        }
        escaped = false;
        for (const uint8_t *before = quote; before > start && before[-1] == '\\'; before--)
            escaped = !escaped;
        cursor_bytes(in, (size_t)(quote - start) + 1);
    }
}

static struct cursor take_value(struct cursor *in) {
    size_t depth = 0;

    peek(in);
    struct cursor from = *in;
    size_t end = from.offset;
    for (uint8_t byte; (byte = peek(in)) && (depth || !strchr(",:]}", byte)); end = in->offset) {
        cursor_u8(in);
        if (byte == '"')
            skip_string(in);
        depth += byte == '[' || byte == '{';
        depth -= byte == ']' || byte == '}';
    }
    in->failed |= depth || end == from.offset;
    return cursor_slice(&from, end - from.offset);
}

struct cursor scan_open(struct cursor value, char bracket) {
    value.failed |= !take(&value, bracket);
    return value;
}

/* Steps over the comma that comes before every item but the first. */
static bool has_item(struct cursor *in, uint8_t opening, uint8_t closing) {
    if (in->failed)
        return false;

    bool first = in->data[in->offset - 1] == opening;
    if (take(in, closing))
        return false;
    in->failed |= !first && !take(in, ',');
    return !in->failed;
}

bool scan_element(struct cursor *list, struct cursor *value) {
    if (!has_item(list, '[', ']'))
        return false;
    *value = take_value(list);
    return !list->failed;
}

static bool is(struct cursor text, const char *word) {
    return cursor_left(&text) == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

/* With its escapes left in. */
static struct cursor unquoted(struct cursor value) {
    value.failed |= value.size < 2 || value.data[value.size - 1] != '"' || !take(&value, '"');
    return cursor_slice(&value, value.size - 2);
}

bool scan_members(struct cursor object, const char *const *keys, struct cursor *values) {
    struct cursor in = scan_open(object, '{');

    for (size_t i = 0; keys[i]; i++)
        values[i] = (struct cursor){0};
    while (has_item(&in, '{', '}')) {
        struct cursor key = unquoted(take_value(&in));

        in.failed |= key.failed || !take(&in, ':');
        struct cursor value = take_value(&in);
        for (size_t i = 0; keys[i]; i++)
            if (is(key, keys[i]) && !is(value, "null"))
                values[i] = value;
    }
    return !in.failed;
}

struct cursor scan_string(struct cursor value, GStringChunk *storage) {
    struct cursor text = unquoted(value);

    if (text.failed || !memchr(text.data, '\\', text.size))
        return text;

    json_auto_t *string =
        json_loadb((const char *)value.data, value.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    if (!json_is_string(string))
        return (struct cursor){.failed = true};

    size_t length = json_string_length(string);
    return cursor_over(
        g_string_chunk_insert_len(storage, json_string_value(string), (gssize)length), length);
}

bool scan_number(struct cursor value, uint32_t *number) {
    json_auto_t *parsed = json_loadb((const char *)value.data, value.size, JSON_DECODE_ANY, NULL);

    *number = (uint32_t)json_integer_value(parsed);
    return json_is_integer(parsed) && json_integer_value(parsed) == *number;
}
