/*
 * CPython's structures, as both halves of its reader see them.
 *
 * A code object can be freed, and another made at its address, between a sample and the reading of
 * its name. So a note's key is a fingerprint of all that a profile says of the code: the collector
 * takes it while the frame runs, and the daemon takes it again from the bytes that it has copied.
 */
#pragma once

#include "bpf/runtime/note.h"

/* Offsets. Those of one byte index a buffer that any of them fits in. */
struct cpython_layout {
    uint64_t interpreters; /* the address of the pointer to the newest interpreter */
    uint64_t evaluator;    /* the address of _PyEval_EvalFrameDefault */
    uint32_t interpreter_next;
    uint32_t interpreter_threads;
    uint8_t thread_next;
    uint8_t thread_interpreter;
    uint8_t thread_id;
    uint8_t thread_frame; /* leads to a _PyCFrame if has_cframes, else to a frame */
    uint8_t has_cframes;
    uint8_t cframe_frame; /* the pointer to the previous _PyCFrame follows it */
    uint8_t frame_code;
    uint8_t frame_previous;
    uint8_t frame_instruction;
    uint8_t frame_owner;
    uint8_t code_first_line;
    uint8_t code_version; /* 0 if code objects are not numbered */
    uint8_t code_instructions;
    uint8_t ascii_size;
    uint8_t compact_size;
};

_Static_assert(sizeof(struct cpython_layout) <= sizeof(struct runtime_layout), "too large");

/* What is the same in every version that is read. */
enum {
    CPYTHON_OBJECT_SIZE = 16, /* the number of items: characters, bytes, or units of bytecode */
    CPYTHON_BYTES_DATA = 32,
    CPYTHON_STRING_STATE = 32,
    CPYTHON_STRING_HEAD = 40,
    CPYTHON_CODE_FILE = 112,
    CPYTHON_CODE_NAME = 128, /* the qualified one */
    CPYTHON_CODE_LINES = 136,
    CPYTHON_CODE_HEAD = 144,
    CPYTHON_CODE_UNIT = 2,
    CPYTHON_FRAME_HEAD = 80,
    CPYTHON_THREAD_HEAD = 256,
    CPYTHON_OWNER_ENTRY = 3, /* from this owner up, a frame only marks where C entered Python */
};

#define CPYTHON_STRING_WIDTH(state) ((state) >> 2 & 7)
#define CPYTHON_STRING_COMPACT 0x20
#define CPYTHON_STRING_ASCII 0x40

/* A fingerprint takes in this much of the end of each of the name, the file and the line table. */
#define CPYTHON_PRINTED_BYTES 512

#define CPYTHON_INLINE static inline __attribute__((always_inline))

/* Where a string has its characters; or, unless it is compact, the pointer to them. */
CPYTHON_INLINE uint64_t cpython_string_data(const struct cpython_layout *layout, uint8_t state) {
    return state & CPYTHON_STRING_COMPACT && state & CPYTHON_STRING_ASCII ? layout->ascii_size
                                                                          : layout->compact_size;
}

CPYTHON_INLINE uint64_t cpython_mix(uint64_t print, uint64_t word) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;

    print = (print ^ word) * golden_ratio;
    return print ^ print >> 32;
}

/*
 * Adds `size` bytes at `address` to a fingerprint. `words` has their end, padded with zeros.
 * Where that is not all of them, the address stands in for the rest.
 */
CPYTHON_INLINE uint64_t cpython_print(uint64_t print, const uint64_t *words, uint64_t address,
                                      uint64_t size) {
    for (uint64_t i = 0; i < CPYTHON_PRINTED_BYTES / sizeof(*words) && i * sizeof(*words) < size;
         i++)
        print = cpython_mix(print, words[i]);
    return cpython_mix(cpython_mix(print, size), size > CPYTHON_PRINTED_BYTES ? address : 0);
}

/* The second word of a key. The first is the fingerprint of name, file and line table, in turn. */
CPYTHON_INLINE uint64_t cpython_extent(uint64_t units, uint32_t first_line) {
    return units << 32 | first_line;
}
