/*
 * What V8's two halves share: where the fields are that the collector reads, and what a note says.
 * Offsets count from an object's first byte, which is its map. Pointers are not compressed.
 */
#pragma once

#include "bpf/runtime/note.h"

#define V8_INLINE static inline __attribute__((always_inline))

#define V8_TAG 1 /* a pointer to an object is its address plus this */
#define V8_WORD 8
#define V8_SMI_SHIFT 32

/* The same in every known build. */
#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_STRING_HASH 8
#define V8_STRING_LENGTH 12
#define V8_SHARED_DATA 8
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_ID 64
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_WRAPPER_SHARED 8
#define V8_STREAM_CODE 8
#define V8_CODE_STREAM 32
#define V8_CODE_KIND_MASK 15
#define V8_CELL_VALUE 8
#define V8_FEEDBACK_FLAGS 20
#define V8_PAGE_SIZE (256U << 10)
#define V8_PAGE_METADATA 8

/* The same distance in every known build. */
#define V8_SHARED_TO_CELL 16 /* in a function, from its SharedFunctionInfo to its FeedbackCell */
#define V8_FLAGS_TO_LITERAL_ID 4

/* Why a function will never be optimized, or 0: part of its SharedFunctionInfo's flags. */
#define V8_REASONS 16
#define V8_REASON(flags) ((flags) >> 19 & (V8_REASONS - 1))

#define V8_STATE_MARK_COMPACT 2
#define V8_STATE_TEAR_DOWN 4

enum v8_class {
    V8_FUNCTION, /* the first of several types */
    V8_SHARED,   /* SharedFunctionInfo */
    V8_SCRIPT,
    V8_DEBUG_INFO,
    V8_BYTECODE,
    V8_CODE,
    V8_STREAM, /* what machine code directly follows: an InstructionStream, or once the Code */
    V8_DEOPT_DATA,
    V8_FEEDBACK,
    V8_REGEXP, /* what a regular expression's code is passed */
    V8_SCOPE,
    V8_BYTES,
    V8_TRUSTED_BYTES,
    V8_INTERPRETER_DATA,
    V8_SHARED_WRAPPER,
    V8_WEAK_LIST,
    V8_CLASSES
};

#define V8_FUNCTION_TYPES 17

struct v8_layout {
    uint16_t types[V8_CLASSES]; /* instance types */
    uint16_t heap_state;
    uint8_t heap_count; /* of full collections; this one is from `heap_state` */
    uint8_t page_heap;
    uint8_t has_page_metadata; /* apart from the page, and `page_heap` is in that */
    uint8_t function_shared;
    uint8_t shared_script;
    uint8_t shared_literal_id;
    uint8_t bytecode_start;
    uint8_t stream_start;
    uint8_t code_flags;
    uint8_t code_size;
    uint8_t code_deopt_data;
    uint8_t deopt_id;
    uint8_t regexp_data;   /* or 0 if the code is passed the data itself */
    uint8_t regexp_source; /* in the data; its flags follow */
    uint8_t regexp_frame_type;
    uint8_t regexp_kind;
    uint8_t baseline_kind;     /* Maglev's and TurboFan's follow */
    uint32_t feedback_waiting; /* the flags that say that optimized code has been asked for */
};

_Static_assert(sizeof(struct v8_layout) <= sizeof(struct runtime_layout), "it must fit");

enum v8_tier {
    V8_TIER_SPARKPLUG, /* these three are in the order of V8's kinds of code */
    V8_TIER_MAGLEV,
    V8_TIER_TURBOFAN,
    V8_TIER_IGNITION,
    V8_TIER_REGEXP,
    V8_TIER_UNKNOWN, /* only the function is known */
};

/*
 * A note's key. The garbage collector moves objects and reuses addresses, so it is made of numbers:
 *
 *               id               part                   size           note.pointer
 *   optimized   optimization id  length of deopt data   the code's     the Code
 *   regexp      pattern's digest flags, start's top     start's rest   the pattern
 *   other       script id        function literal id    the script's   the SharedFunctionInfo
 *
 * Ids count within one isolate, for which the thread stands; the sizes tell apart isolates that
 * share a thread. In bytecode, note.offset is one more than V8's, whose function entry is at -1.
 */
union v8_key {
    uint64_t words[2];
    struct {
        uint32_t id;
        uint32_t part;
        uint32_t size;
        uint32_t tier_and_thread;
    };
};

#define V8_REGEXP_FLAG_BITS 12
#define V8_KEY_TIER_BITS 8
#define V8_KEY_TIER(key) ((key).tier_and_thread & ((1U << V8_KEY_TIER_BITS) - 1))
#define V8_KEY_THREAD(key) ((key).tier_and_thread >> V8_KEY_TIER_BITS)

/*
 * A note's detail has these marks, and above them an epoch: how many full collections its heap had
 * begun. Only those move or free code, its tables and what describes a function.
 */
#define V8_MARK_WAITING 1
#define V8_MARK_NOT_OPTIMIZABLE 2
#define V8_MARK_NO_EPOCH 4
#define V8_MARK_COLLECTING 8
#define V8_EPOCH_SHIFT 8

V8_INLINE uint32_t v8_pattern_digest(uint32_t hash, uint32_t length) {
    const uint32_t golden_ratio = 0x9e3779b1;

    return length * golden_ratio + hash;
}

V8_INLINE _Bool v8_is_object(uint64_t word) {
    const uint64_t never_set = 0xffff800000000006;
    const uint64_t lowest = 0x10000;

    return (word & (never_set | V8_TAG)) == V8_TAG && word > lowest;
}

V8_INLINE int32_t v8_smi(uint64_t word) {
    return (int32_t)(word >> V8_SMI_SHIFT);
}

V8_INLINE _Bool v8_is_smi(uint64_t word) {
    return !(uint32_t)word;
}

V8_INLINE _Bool v8_code_is_stream(const struct v8_layout *layout) {
    return layout->types[V8_STREAM] == layout->types[V8_CODE];
}
