/* What the two halves of the HotSpot reader share: where things are, and what a note means. */
#pragma once

#include "bpf/runtime/note.h"

#define HOTSPOT_HEAPS_MAX 4
#define HOTSPOT_HEADER_MAX 512      /* of a code blob */
#define HOTSPOT_CONST_METHOD_MAX 64 /* without its bytecode */

/* A member whose width depends on the version. */
struct hotspot_field {
    uint16_t offset;
    uint16_t size;
};

/* All that it has reserved: the part in use grows. */
struct hotspot_heap {
    uint64_t start;
    uint64_t size;
    uint64_t segment_map;
};

struct hotspot_span {
    uint64_t start;
    uint64_t size;
};

/* Where virtual threads keep the frames that are not on a stack. All zeros if that is not known. */
struct hotspot_chunks {
    struct hotspot_span stubs; /* those that bring frames back */
    uint64_t barrier;          /* the one that the oldest frame on the stack returns to */
    uint64_t entry_return;     /* the address of the pc that the oldest of all returns to */
    uint64_t stale_mask;       /* the address of ZGC's mask for pointers that may be outdated */
    uint64_t base;
    uint8_t shift;
    uint8_t pointers; /* enum hotspot_pointers */
    uint16_t tail;    /* in a Continuation. The rest are in a StackChunk. */
    uint16_t parent, owner, sp, bottom, stack;
};

enum hotspot_pointers {
    HOTSPOT_PLAIN,
    HOTSPOT_COMPRESSED,
    HOTSPOT_COLOURED, /* generational ZGC's */
};

struct hotspot_layout {
    struct hotspot_heap heaps[HOTSPOT_HEAPS_MAX];
    struct hotspot_span interpreter;
    struct hotspot_span method_entries; /* the part of the interpreter that builds frames */
    uint64_t call_stub_return;
    struct hotspot_chunks chunks;

    uint16_t thread_slot; /* from the thread pointer to the JVM's Thread; 0 if it is not known */
    uint16_t stack_base, stack_size, anchor, unpacking; /* in that */
    uint16_t wrapper_anchor;                            /* in a JavaCallWrapper */

    uint16_t segment_bits;
    uint16_t block_size; /* of the heap's own header, which precedes a blob */
    uint16_t nmethod_size;
    /* In a CodeBlob. The last five are an nmethod's. */
    struct hotspot_field name, header_size, code, frame_size, frame_complete;
    struct hotspot_field compile_id, verified_entry, deopt_handler, deopt_mh_handler, original_pc;

    uint16_t method_const;
    uint16_t method_state, method_state_shift; /* 32 bits that hold an enum hotspot_state */
    uint16_t const_method_size;
    struct hotspot_field pool, const_size, code_size, name_index, signature_index;
    uint16_t pool_size;
    uint16_t pool_holder;
    uint16_t class_name;
};

_Static_assert(sizeof(struct hotspot_layout) <= sizeof(struct runtime_layout), "it must fit");

/* What stands between a method and its compilation. */
enum hotspot_state {
    HOTSPOT_QUEUED = 1 << 0,
    HOTSPOT_NO_C2 = 1 << 1,
    HOTSPOT_NO_C1 = 1 << 2,
    HOTSPOT_NO_OSR = 1 << 3,
    HOTSPOT_STATES = (1 << 4) - 1,
};

/* The first key of an innermost interpreted frame has its state too, so that a change is read. */
#define HOTSPOT_KEY_STATE_SHIFT 56

/*
 * A note's `detail`. Its first key is an address.
 *
 *                 key[0]       key[1]                pointer      offset
 *   interpreted   the Method   its identity          the Method   in the bytecode
 *   compiled      the nmethod  its compile id        the nmethod  in the machine code
 *   stub          the pc       its blob's name       the blob
 */
enum hotspot_note {
    HOTSPOT_INTERPRETED,
    HOTSPOT_COMPILED,
    HOTSPOT_STUB,
};

/* Added to the detail of the innermost Java frame. Every other one is at a call. */
#define HOTSPOT_MARK_INNERMOST 0x100U
#define HOTSPOT_KIND(detail) ((detail) & ~HOTSPOT_MARK_INNERMOST)
