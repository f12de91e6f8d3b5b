/*
 * V8's objects, read while the target runs. They are hostile, and the garbage collector may move
 * or free any of them between two reads. Whatever is not as expected fails the memory, so a caller
 * checks once. Objects are tagged pointers.
 */
#pragma once

#include <glib.h>

#include "daemon/runtime/v8/build.h"
#include "lib/base/cursor.h"

/* The types of maps that V8 makes once, and never moves or frees. */
struct v8_fixed_maps {
    struct {
        uint64_t map;
        uint16_t type;
    } slots[251];
};

struct v8_heap {
    const struct v8_build *build;
    struct memory *memory;
    struct v8_fixed_maps *fixed; /* may be NULL */
};

#define V8_WEAK_TAG 2
#define V8_SCRIPT_NAME 16

#define V8_NO_TYPE UINT32_MAX
#define V8_STRING_TYPES 128 /* the instance types below this are those of strings */
#define V8_STRING_ONE_BYTE 8
#define V8_TYPE_SYMBOL 128 /* those of big integers and numbers follow */

/* Fails the memory unless `condition` holds. Returns whether all is still well. */
bool v8_require(const struct v8_heap *heap, bool condition);

/* Counts memory that an answer holds against the allowance, which so bounds that too. */
void v8_charge(const struct v8_heap *heap, size_t bytes);

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset);
uint32_t v8_field_u32(const struct v8_heap *heap, uint64_t object, uint64_t offset);
int32_t v8_field_smi(const struct v8_heap *heap, uint64_t object, uint64_t offset);

/* These take any word. */
uint32_t v8_type(const struct v8_heap *heap, uint64_t word);
bool v8_is(const struct v8_heap *heap, uint64_t word, enum v8_class class);
bool v8_is_string(const struct v8_heap *heap, uint64_t word);

/* Returns `word`, which must be an object of that class. */
uint64_t v8_as(const struct v8_heap *heap, uint64_t word, enum v8_class class);

/* An element of an array of words. */
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint32_t index);

/* It is empty if `size` is absurd. */
GBytes *v8_copy_bytes(const struct v8_heap *heap, uint64_t address, uint64_t size);

static inline struct cursor v8_cursor(GBytes *bytes) {
    return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* A copy of a byte array. It is empty if `word` is anything else, as a table not yet made is. */
GBytes *v8_bytes(const struct v8_heap *heap, uint64_t word);

/* Takes the next piece of a string, in code units of one or two bytes. */
typedef void v8_text_fn(void *context, const void *units, size_t width, size_t count);

static inline uint16_t v8_unit(const void *units, size_t width, size_t index) {
    return width == 1 ? ((const uint8_t *)units)[index] : ((const uint16_t *)units)[index];
}

/* Passes on the first `limit` code units of a string, in order. */
void v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t limit, v8_text_fn *take,
                    void *context);

/* The start of a string as UTF-8 (g_free). It is empty if `word` is no string. */
char *v8_string(const struct v8_heap *heap, uint64_t word);
