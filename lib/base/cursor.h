/*
 * The one reader of foreign bytes: bounds-checked, little-endian, at any alignment.
 *
 * A cursor borrows its bytes. A read past the end returns zero, NULL or "" and sets `failed`,
 * which stays set, so a parser reads a whole structure and checks once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *data;
    size_t size;
    size_t offset;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size) {
    return (struct cursor){.data = data, .size = size};
}

static inline size_t cursor_left(const struct cursor *cursor) {
    return cursor->failed ? 0 : cursor->size - cursor->offset;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t offset) {
    if (offset > cursor->size)
        cursor->failed = true;
    else
        cursor->offset = offset;
}

static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size) {
    if (cursor->failed || size > cursor->size - cursor->offset) {
        cursor->failed = true;
        return NULL;
    }
    cursor->offset += size;
    /* An empty cursor may have no data, and C lets nothing be added to NULL, not even 0. */
    return (const void *)((uintptr_t)cursor->data + cursor->offset - size);
}

/* Takes the next `size` bytes as a cursor of their own. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size) {
    const void *data = cursor_bytes(cursor, size);

    return cursor->failed ? (struct cursor){.failed = true} : cursor_over(data, size);
}

/* As cursor_slice(), and skips the padding up to the next multiple of `alignment`. */
static inline struct cursor cursor_padded(struct cursor *cursor, uint64_t size, size_t alignment) {
    struct cursor part = cursor_slice(cursor, size);

    cursor_bytes(cursor, -cursor->offset % alignment);
    return part;
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size) {
    const void *data = cursor_bytes(cursor, size);
    uint64_t value = 0;

    if (data)
        memcpy(&value, data, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor) {
    return (uint8_t)cursor_uint(cursor, sizeof(uint8_t));
}

static inline uint16_t cursor_u16(struct cursor *cursor) {
    return (uint16_t)cursor_uint(cursor, sizeof(uint16_t));
}

static inline uint32_t cursor_u32(struct cursor *cursor) {
    return (uint32_t)cursor_uint(cursor, sizeof(uint32_t));
}

static inline uint64_t cursor_u64(struct cursor *cursor) {
    return cursor_uint(cursor, sizeof(uint64_t));
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed) {
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return value;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor) {
    /* Most have one byte. */
    if (cursor_left(cursor) && cursor->data[cursor->offset] < 0x80)
        return cursor->data[cursor->offset++];
    return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor) {
    return (int64_t)cursor_leb(cursor, true);
}

/* A NUL-terminated string, in place. */
static inline const char *cursor_string(struct cursor *cursor) {
    size_t left = cursor_left(cursor);
    size_t length = left ? strnlen((const char *)cursor->data + cursor->offset, left) : 0;
    const char *text = cursor_bytes(cursor, length + 1);

    return text ? text : "";
}
