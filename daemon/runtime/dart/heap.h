/* Reads the objects of Dart 3.12's JIT. The heap is hostile: what is amiss fails the memory. */
#pragma once

#include <glib.h>

#include "bpf/runtime/dart_layout.h"
#include "daemon/reader/memory.h"

enum dart_class_id {
    DART_CLASS = 5,
    DART_PATCH_CLASS = 6, /* stands for a class, in a script that is not the class's own */
    DART_FUNCTION = 7,
    DART_CLOSURE_DATA = 9,
    DART_FIELD = 11,
    DART_SCRIPT = 12,
    DART_CODE = DART_CLASS_ID_CODE,
    DART_INSTRUCTIONS = 20,
    DART_SOURCE_MAP = 25,
    DART_TYPE_FIRST = 48,
    DART_TYPE_LAST = 52,
    DART_ARRAY = 90,
    DART_ONE_BYTE_STRING = 94,
    DART_TWO_BYTE_STRING = 95,
    DART_UINT16_LIST = 128,
    DART_UINT32_LIST = 136,
};

/* Each kind of list of numbers has this many ids in a row: for views of one, and so on. */
#define DART_LIST_VARIANTS 4

/* From an object's start. */
enum {
    DART_CODE_ENTRY = 8,
    DART_CODE_OWNER = 56,
    DART_CODE_INLINED = 96,
    DART_CODE_SOURCE_MAP = 104,
    DART_CODE_STATE = 168,
    DART_FUNCTION_NAME = 24,
    DART_FUNCTION_OWNER = 32,
    DART_FUNCTION_DATA = 48,
    DART_FUNCTION_POSITION = 96,
    DART_FUNCTION_KIND = 104,
    DART_FUNCTION_DEOPTIMIZATIONS = 120,
    DART_FUNCTION_IS_OPTIMIZABLE = 123,
    DART_CLOSURE_DATA_PARENT = 16,
    DART_FIELD_OWNER = 16,
    DART_CLASS_NAME = 8,
    DART_CLASS_SCRIPT = 64,
    DART_PATCH_CLASS_CLASS = 8,
    DART_PATCH_CLASS_SCRIPT = 16,
    DART_SCRIPT_URL = 8,
    DART_SCRIPT_RESOLVED_URL = 16,
    DART_SCRIPT_LINE_STARTS = 24,
    DART_STRING_LENGTH = 8,
    DART_STRING_DATA = 16,
    DART_ARRAY_LENGTH = 16,
    DART_ARRAY_DATA = 24,
    DART_LIST_DATA = 8,
    DART_LIST_LENGTH = 16,
    DART_SOURCE_MAP_SIZE = 8,
    DART_SOURCE_MAP_DATA = 16,
};

static inline uint64_t dart_uint(struct memory *memory, uint64_t object, int offset, size_t size) {
    return memory_uint(memory, object - DART_TAG + (uint64_t)offset, size);
}

static inline uint64_t dart_word(struct memory *memory, uint64_t object, int offset) {
    return dart_uint(memory, object, offset, sizeof(uint64_t));
}

/* A field that holds a small integer, which is kept doubled. */
static inline uint64_t dart_count(struct memory *memory, uint64_t object, int offset) {
    return dart_word(memory, object, offset) / 2;
}

/* 0 for a small integer. */
uint32_t dart_class_id(struct memory *memory, uint64_t object);

/* Returns `object`, and fails the memory unless it is of that class. */
uint64_t dart_expect(struct memory *memory, uint64_t object, enum dart_class_id id);

/* A new UTF-8 string, perhaps cut short, and never NULL. */
char *dart_string(struct memory *memory, uint64_t string);

/* Where a Code's instructions start, and their size. */
uint64_t dart_code_start(struct memory *memory, uint64_t code, uint32_t *size);
