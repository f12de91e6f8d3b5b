/*
 * What JavaScriptCore's two halves share: where the fields are that both read, and what a note
 * says. The engine publishes no offsets, so the reader finds them in each process.
 */
#pragma once

#include "bpf/runtime/note.h"

#define JSC_INLINE static inline __attribute__((always_inline))

#define JSC_WORD UINT64_C(8)

/* Parts of small structures. A field is found by these, so a build that differs is refused. */
#define JSC_CELL_TYPE_SHIFT 40 /* in a cell's first word, whose low half is its structure's id */
#define JSC_STRING_LENGTH 4
#define JSC_STRING_DATA 8
#define JSC_STRING_FLAGS 16
#define JSC_STRING_IS_LATIN1 4
#define JSC_STRING_HASH_SHIFT 8
#define JSC_SOURCE_SPAN 8   /* after a SourceCode's provider: its start and end */
#define JSC_SOURCE_PLACE 16 /* and its line and column, from 0 */
#define JSC_CODE_TIER 12    /* in a JITCode */
#define JSC_CODE_ENTRY 16
#define JSC_CODE_SIZE_MAX 512
#define JSC_ENTRY_OFFSET_MAX (4U << 20)
#define JSC_HANDLE_SIZE 4
#define JSC_HANDLE_START 8

#define JSC_BLOCK_SIZE_MAX 256

struct jsc_range {
    uint64_t start;
    uint64_t size;
};

struct jsc_layout {
    struct jsc_range interpreter; /* from its first handler to its last */
    struct jsc_range pool;        /* where all generated code lies; empty with the JIT off */
    uint8_t block_type;           /* of a CodeBlock's cell */
    uint8_t block_global;
    uint8_t block_executable;
    uint8_t block_code;
    uint8_t block_born;    /* a double: monotonic seconds, to the kernel's last tick */
    uint8_t block_last;    /* the highest of the last three */
    uint8_t function_type; /* of a FunctionExecutable's cell */
    uint8_t executable_source;
    uint8_t executable_unlinked;
    uint8_t unlinked_name;
    uint8_t provider_origin;
    uint8_t provider_url;
    uint8_t provider_text; /* if it has no URL */
};

_Static_assert(sizeof(struct jsc_layout) <= sizeof(struct runtime_layout), "it must fit");

/* What a frame runs. The tiers have the numbers of the engine's JITType. */
enum jsc_kind {
    JSC_STUB,
    JSC_REGEXP,
    JSC_LLINT,
    JSC_BASELINE,
    JSC_DFG,
    JSC_FTL,
    JSC_KINDS
};

/*
 * A note points to a CodeBlock: one compilation of one function. It never moves, but its address
 * is used again once it has been collected, so the key has a digest of what it was.
 *
 *   key[0]   the digest
 *   key[1]   an enum jsc_kind, and above it `detail` and `offset` if there is a detail
 *   offset   from the start of the machine code
 *   detail   in optimized code that is calling a function, one more than the call's index
 */
#define JSC_KEY_KIND_BITS 8

JSC_INLINE void jsc_set_key(struct runtime_note *note, uint64_t digest, uint32_t kind) {
    note->key[0] = digest;
    note->key[1] = kind;
    if (note->detail)
        note->key[1] |= (uint64_t)note->offset << 32 | note->detail << JSC_KEY_KIND_BITS;
}

JSC_INLINE _Bool jsc_in(struct jsc_range range, uint64_t address) {
    return address - range.start < range.size;
}

/* A read that faults is slow, and most words are no addresses. */
JSC_INLINE _Bool jsc_is_pointer(uint64_t word) {
    const uint64_t never_set = 0xffff800000000007;
    const uint64_t lowest = 0x10000;

    return !(word & never_set) && word > lowest;
}

/* A cell that has been destroyed keeps its type, but has no structure. */
JSC_INLINE _Bool jsc_has_type(uint64_t header, uint8_t type) {
    return (uint32_t)header && (uint8_t)(header >> JSC_CELL_TYPE_SHIFT) == type;
}
