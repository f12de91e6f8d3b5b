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

struct hotspot_layout {
    struct hotspot_heap heaps[HOTSPOT_HEAPS_MAX];
    struct hotspot_span interpreter;
    struct hotspot_span method_entries; /* the part of the interpreter that builds frames */
    uint64_t call_stub_return;

    uint16_t segment_bits;
    uint16_t block_size; /* of the heap's own header, which precedes a blob */
    uint16_t nmethod_size;
    /* In a CodeBlob. The last five are an nmethod's. */
    struct hotspot_field name, header_size, code, frame_size, frame_complete;
    struct hotspot_field compile_id, verified_entry, deopt_handler, deopt_mh_handler, original_pc;

    uint16_t method_const;
    uint16_t const_method_size;
    struct hotspot_field pool, const_size, code_size, name_index, signature_index;
    uint16_t pool_size;
    uint16_t pool_holder;
    uint16_t class_name;
};

_Static_assert(sizeof(struct hotspot_layout) <= sizeof(struct runtime_layout), "it must fit");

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
