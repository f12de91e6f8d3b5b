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

void columns_put(struct columns_out *out, enum column column, uint64_t value);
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
uint64_t columns_get(struct columns_in *in, enum column column);

/* Fails unless the value is below `limit`. */
uint32_t columns_get_below(struct columns_in *in, enum column column, uint64_t limit);

/* A later release may know more values than the `count` that this one does. */
uint8_t columns_get_enum(struct columns_in *in, enum column column, uint8_t count, uint8_t unknown);

/* These point into the body. */
const void *columns_get_bytes(struct columns_in *in, enum column column, size_t size);
const char *columns_get_string(struct columns_in *in, enum column column);

static inline bool columns_more(const struct columns_in *in, enum column column) {
    return !in->failed && cursor_left(&in->columns[column].cursor);
}
