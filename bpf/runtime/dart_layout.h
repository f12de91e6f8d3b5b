/*
 * What both halves know of the objects of Dart 3.12's JIT, on a 64-bit machine without compressed
 * pointers. The VM publishes none of it, so the reader checks it against the VM's own stubs.
 */
#pragma once

#include <stdint.h>

#define DART_TAG 1 /* added to every pointer to an object */
#define DART_CLASS_ID(header) ((uint32_t)(header) >> 12)
#define DART_CLASS_ID_CODE 18

/* From an object's start. */
enum {
    DART_CODE_INSTRUCTIONS = 48,
    DART_CODE_COMPILED_AT = 160,
    DART_INSTRUCTIONS_SIZE = 8,
    DART_INSTRUCTIONS_START = 16,
};

#define DART_SIZE_FLAG_BITS 2

/* The stubs that all isolates share lie together. */
struct dart_layout {
    uint64_t stubs_start;
    uint64_t stubs_size;
};

/*
 * The collector may move a Code, but not its instructions, so a note's key is where they start and
 * when they were compiled. For a shared stub it is the address itself, and `pointer` is 0.
 */
enum {
    DART_KEY_ADDRESS,
    DART_KEY_COMPILED_AT,
};

/* In place of an address: any of the stubs that test for one type. */
#define DART_TYPE_TEST 1
