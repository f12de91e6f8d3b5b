#include "lib/profile/columns.h"

#define COLUMN_CAPACITY_MIN 64

static const struct {
    bool leads; /* it counts its table's rows, so it is written even when it is all zero */
    bool delta; /* it holds each value's difference from the one before */
} traits[COLUMN_COUNT] = {
    [COLUMN_PROCESS_PID] = {.leads = true, .delta = true},
    [COLUMN_PROCESS_START] = {.delta = true},
    [COLUMN_PROCESS_COMM] = {.delta = true},
    [COLUMN_PROCESS_ROOT] = {.delta = true},
    [COLUMN_PROCESS_IMAGE] = {.delta = true},
    [COLUMN_THREAD_PROCESS] = {.leads = true, .delta = true},
    [COLUMN_THREAD_TID] = {.delta = true},
    [COLUMN_OWNER_NAME] = {.leads = true, .delta = true},
    [COLUMN_VERSION_ID] = {.leads = true},
    [COLUMN_VERSION_START] = {.delta = true},
    [COLUMN_FRAME_OWNER] = {.leads = true, .delta = true},
    [COLUMN_FRAME_ADDRESS] = {.delta = true},
    [COLUMN_FRAME_ORIGIN] = {.delta = true},
    [COLUMN_BRANCH_PARENT] = {.leads = true},
    [COLUMN_SAMPLE_TIME] = {.leads = true, .delta = true},
    [COLUMN_SAMPLE_WEIGHT] = {.delta = true},
    [COLUMN_RENAME_FRAME] = {.leads = true, .delta = true},
    [COLUMN_RENAME_SINCE] = {.delta = true},
    [COLUMN_RECORD_SIZE] = {.leads = true},
    [COLUMN_RECORD_TIME] = {.delta = true},
};

static uint8_t *reserve(struct column_out *column, size_t size) {
    if (column->size + size > column->capacity) {
        column->capacity = (uint32_t)MAX(COLUMN_CAPACITY_MIN, (column->size + size) * 3 / 2);
        column->data = g_realloc(column->data, column->capacity);
    }
    return column->data + column->size;
}

static void advance(struct columns_out *out, struct column_out *column, size_t size) {
    column->size += (uint32_t)size;
    out->size += size;
}

void columns_put(struct columns_out *out, enum column column, uint64_t value) {
    struct column_out *to = &out->columns[column];
    uint8_t *start = reserve(to, VARINT_SIZE_MAX);

    to->needed |= value || traits[column].leads;
    if (traits[column].delta) {
        uint64_t difference = value - to->previous;

        to->previous = value;
        value = (difference << 1) ^ -(difference >> 63);
    }
    advance(out, to, (size_t)(varint_put(start, value) - start));
}

void columns_put_bytes(struct columns_out *out, enum column column, const void *data, size_t size) {
    struct column_out *to = &out->columns[column];

    if (!size)
        return;
    memcpy(reserve(to, size), data, size);
    to->needed = true;
    advance(out, to, size);
}

void columns_put_string(struct columns_out *out, enum column column, const char *text,
                        size_t length) {
    columns_put_bytes(out, column, text, length);
    columns_put_bytes(out, column, "", 1);
}

static void drop(struct columns_out *out, struct column_out *column) {
    out->size -= column->size;
    g_free(column->data);
    *column = (struct column_out){0};
}

GByteArray *columns_take(struct columns_out *out, enum column first, enum column last) {
    GByteArray *body = NULL;

    for (enum column i = first; i <= last; i++) {
        struct column_out *column = &out->columns[i];

        if (column->needed) {
            uint8_t head[2 * VARINT_SIZE_MAX];
            uint8_t *end = varint_put(varint_put(head, i), column->size);

            body = g_byte_array_append(body ? body : g_byte_array_new(), head, (guint)(end - head));
            g_byte_array_append(body, column->data, column->size);
        }
        drop(out, column);
    }
    return body;
}

void columns_clear(struct columns_out *out) {
    for (enum column i = 0; i < COLUMN_COUNT; i++)
        drop(out, &out->columns[i]);
}

void columns_parse(struct columns_in *in, const void *body, size_t size) {
    struct cursor cursor = cursor_over(body, size);

    *in = (struct columns_in){0};
    while (cursor_left(&cursor)) {
        uint64_t column = cursor_uleb(&cursor);
        struct cursor bytes = cursor_slice(&cursor, cursor_uleb(&cursor));

        if (column < COLUMN_COUNT)
            in->columns[column].cursor = bytes;
    }
    in->failed = cursor.failed;
}

uint64_t columns_get(struct columns_in *in, enum column column) {
    struct column_in *from = &in->columns[column];

    if (!from->cursor.size)
        return 0;

    uint64_t value = cursor_uleb(&from->cursor);
    in->failed |= from->cursor.failed;
    if (traits[column].delta)
        value = from->previous += (value >> 1) ^ -(value & 1);
    return value;
}

uint32_t columns_get_below(struct columns_in *in, enum column column, uint64_t limit) {
    uint64_t value = columns_get(in, column);

    if (value < limit)
        return (uint32_t)value;
    in->failed = true;
    return 0;
}

uint8_t columns_get_enum(struct columns_in *in, enum column column, uint8_t count,
                         uint8_t unknown) {
    uint64_t value = columns_get(in, column);

    return value < count ? (uint8_t)value : unknown;
}

const void *columns_get_bytes(struct columns_in *in, enum column column, size_t size) {
    const void *bytes = cursor_bytes(&in->columns[column].cursor, size);

    in->failed |= in->columns[column].cursor.failed;
    return bytes;
}

const char *columns_get_string(struct columns_in *in, enum column column) {
    const char *text = cursor_string(&in->columns[column].cursor);

    in->failed |= in->columns[column].cursor.failed;
    return text;
}
