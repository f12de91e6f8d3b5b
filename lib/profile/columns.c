#include "lib/profile/columns.h"

#define COLUMN_CAPACITY_MIN 64

void column_grow(struct column_out *column, size_t size) {
    column->capacity = (uint32_t)MAX(COLUMN_CAPACITY_MIN, (column->size + size) * 3 / 2);
    column->data = g_realloc(column->data, column->capacity);
}

void columns_put_bytes(struct columns_out *out, enum column column, const void *data, size_t size) {
    struct column_out *to = &out->columns[column];

    if (!size)
        return;
    if (to->size + size > to->capacity)
        column_grow(to, size);
    memcpy(to->data + to->size, data, size);
    to->needed = true;
    to->size += (uint32_t)size;
    out->size += size;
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
