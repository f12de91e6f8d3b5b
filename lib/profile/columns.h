/*
 * The body of a block: numbered columns, of integers, strings or bytes. A table is a run of columns
 * whose first one decides how many rows there are. docs/format.md says what each one means.
 *
 * The numbers are stored, so a new one goes at the end of its table. What is parsed is not trusted.
 */
#pragma once

#include <glib.h>

#include "lib/base/cursor.h"

enum column {
    COLUMN_STRING,
    COLUMN_PROCESS_PID,
    COLUMN_PROCESS_BOOT_LOW,
    COLUMN_PROCESS_BOOT_HIGH,
    COLUMN_PROCESS_START,
    COLUMN_PROCESS_EXEC_COUNT,
    COLUMN_PROCESS_UID,
    COLUMN_PROCESS_COMM,
    COLUMN_PROCESS_EXE,
    COLUMN_PROCESS_CGROUP,
    COLUMN_PROCESS_RUNTIME,
    COLUMN_PROCESS_HINT,
    COLUMN_PROCESS_ROOT,
    COLUMN_PROCESS_IMAGE,
    COLUMN_PROCESS_HOST,
    COLUMN_THREAD_PROCESS = 20,
    COLUMN_THREAD_TID,
    COLUMN_THREAD_NAME,
    COLUMN_THREAD_RECORDING, /* the first of PROFILE_RECORDINGS_MAX */
    COLUMN_THREAD_LABELS = COLUMN_THREAD_RECORDING + 4,
    COLUMN_OWNER_NAME = 30,
    COLUMN_OWNER_SCRIPT,
    COLUMN_OWNER_LINE,
    COLUMN_OWNER_COLUMN,
    COLUMN_OWNER_MODULE,
    COLUMN_OWNER_BUILD_ID,
    COLUMN_VERSION_ID = 40,
    COLUMN_VERSION_START,
    COLUMN_FRAME_OWNER = 50,
    COLUMN_FRAME_KERNEL_OWNER,
    COLUMN_FRAME_LINE,
    COLUMN_FRAME_COLUMN,
    COLUMN_FRAME_ADDRESS,
    COLUMN_FRAME_PROCESS,
    COLUMN_FRAME_VARIANT,
    COLUMN_FRAME_TIER,
    COLUMN_FRAME_WALKER,
    COLUMN_FRAME_UNNAMED,
    COLUMN_FRAME_OSR,
    COLUMN_FRAME_ORIGIN,
    COLUMN_FRAME_VERSION,
    COLUMN_BRANCH_PARENT = 70,
    COLUMN_BRANCH_LENGTH,
    COLUMN_NODE_FRAME,
    COLUMN_NODE_GUESS,
    COLUMN_NODE_NEW_FRAME,
    COLUMN_SAMPLE_TIME = 80,
    COLUMN_SAMPLE_THREAD,
    COLUMN_SAMPLE_STACK,
    COLUMN_SAMPLE_WEIGHT,
    COLUMN_SAMPLE_MORE,
    COLUMN_SAMPLE_END,
    COLUMN_SAMPLE_KIND,
    COLUMN_RENAME_FRAME = 90,
    COLUMN_RENAME_SINCE,
    COLUMN_RENAME_SPAN,
    COLUMN_RENAME_TEXT,
    COLUMN_RENAME_OWNER_LINE,
    COLUMN_RENAME_OWNER_COLUMN,
    COLUMN_RENAME_LINE,
    COLUMN_RENAME_COLUMN,
    COLUMN_RENAME_TIER,
    COLUMN_RENAME_UNNAMED,
    COLUMN_RENAME_OSR,
    COLUMN_RENAME_VERSION,
    COLUMN_RENAME_OFFSET,
    COLUMN_NOTE = 110,
    COLUMN_RECORD_SIZE = 120,
    COLUMN_RECORD_VALUE,
    COLUMN_RECORD_THREAD,
    COLUMN_RECORD_TIME,
    COLUMN_RECORD_VERSION,
    COLUMN_COUNT,
};

static const struct {
    bool leads; /* it counts its table's rows, so it is written even when it is all zero */
    bool delta; /* it holds each value's difference from the one before */
} column_traits[COLUMN_COUNT] = {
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

/* For what is done to each value: where its column is a constant, most of the work folds away. */
#define COLUMNS_INLINE static inline __attribute__((always_inline))

#define VARINT_SIZE_MAX 10

/* Returns the byte after the last one written. */
static inline uint8_t *varint_put(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

/* Columns being filled. All zero is empty, and holds no memory. */
struct columns_out {
    struct column_out {
        uint8_t *data;
        uint32_t size, capacity;
        uint64_t previous;
        bool needed; /* to leave it out would not read the same */
    } columns[COLUMN_COUNT];
    size_t size;
};

static inline uint64_t zigzag(uint64_t difference) {
    return (difference << 1) ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t code) {
    return (code >> 1) ^ -(code & 1);
}

/* Makes room for `size` more bytes. */
void column_grow(struct column_out *column, size_t size);

COLUMNS_INLINE void columns_put(struct columns_out *out, enum column column, uint64_t value) {
    struct column_out *to = &out->columns[column];
    uint64_t code = value;

    if (to->size + VARINT_SIZE_MAX > to->capacity)
        column_grow(to, VARINT_SIZE_MAX);
    to->needed |= value || column_traits[column].leads;
    if (column_traits[column].delta) {
        code = zigzag(value - to->previous);
        to->previous = value;
    }

    uint8_t *start = to->data + to->size;
    size_t size = (size_t)(varint_put(start, code) - start);
    to->size += (uint32_t)size;
    out->size += size;
}

void columns_put_bytes(struct columns_out *out, enum column column, const void *data, size_t size);
void columns_put_string(struct columns_out *out, enum column column, const char *text,
                        size_t length);

/* Empties the columns from `first` to `last` into a new body. Returns NULL if they held nothing. */
GByteArray *columns_take(struct columns_out *out, enum column first, enum column last);
void columns_clear(struct columns_out *out);

/* A body being read, which it borrows. A read that fails gives 0 and sets `failed`, which stays. */
struct columns_in {
    struct column_in {
        struct cursor cursor;
        uint64_t previous;
    } columns[COLUMN_COUNT];
    bool failed;
};

void columns_parse(struct columns_in *in, const void *body, size_t size);

COLUMNS_INLINE uint64_t columns_get(struct columns_in *in, enum column column) {
    struct column_in *from = &in->columns[column];

    if (!from->cursor.size)
        return 0;

    uint64_t code = cursor_uleb(&from->cursor);
    if (from->cursor.failed)
        in->failed = true;
    return column_traits[column].delta ? from->previous += unzigzag(code) : code;
}

/* Fails unless the value is below `limit`. */
COLUMNS_INLINE uint32_t columns_get_below(struct columns_in *in, enum column column,
                                          uint64_t limit) {
    uint64_t value = columns_get(in, column);

    if (value < limit)
        return (uint32_t)value;
    in->failed = true;
    return 0;
}

/* A later release may know more values than the `count` that this one does. */
COLUMNS_INLINE uint8_t columns_get_enum(struct columns_in *in, enum column column, uint8_t count,
                                        uint8_t unknown) {
    uint64_t value = columns_get(in, column);

    return value < count ? (uint8_t)value : unknown;
}

/* These point into the body. */
const void *columns_get_bytes(struct columns_in *in, enum column column, size_t size);
const char *columns_get_string(struct columns_in *in, enum column column);

static inline bool columns_more(const struct columns_in *in, enum column column) {
    return !in->failed && cursor_left(&in->columns[column].cursor);
}
