/*
 * The builds of V8 whose heap we can read. V8 describes part of its layout in v8dbg_ symbols; the
 * rest is in a table by version, which those symbols must agree with. Facts are not trusted.
 */
#pragma once

#include "bpf/runtime/v8_layout.h"
#include "daemon/runtime/runtime.h"

#define V8_OPERAND_SCALES 3
#define V8_BYTECODES_MAX 256

/* The classes whose instance types only a census needs. */
enum v8_bulk_class {
    V8_BULK_MAP,
    V8_BULK_FREE,
    V8_BULK_ARRAY,
    V8_BULK_DOUBLES,
    V8_BULK_WEAK_ARRAY,
    V8_BULK_PROPERTIES,
    V8_BULK_DESCRIPTORS,
    V8_BULK_FIRST_CONTEXT,
    V8_BULK_LAST_CONTEXT,
    V8_BULK_PROXY, /* the first of the program's own objects */
    V8_BULK_CLASSES
};

struct v8_build {
    uint8_t major;
    uint8_t minor;
    struct v8_layout layout;
    uint8_t heap_isolate;
    uint8_t shared_scope;
    uint8_t bytecode_positions;
    uint8_t code_positions;
    uint8_t position_flag_bits;
    bool scope_starts_with_position;
    uint8_t module_scope_type; /* if such a scope counts its variables ahead of the names */
    bool maglev_by_exits;      /* its Maglev code has no source positions */
    uint8_t deopt_literals;
    uint8_t n_bytecodes;
    uint8_t code_container; /* a Code's field that leads to what has its marks, or 0 for itself */
    uint8_t code_marks;
    uint8_t deoptimized_bit; /* of those; the next says that what it embeds was collected */
    uint8_t descriptors_start;
    uint8_t free_below_map; /* how far the type of free space is from that of maps */
    bool free_in_words;
    uint16_t bulk_types[V8_BULK_CLASSES]; /* zeros unless the binary gives them all */
    uint64_t reasons;          /* where the texts for V8_REASON() are, or 0 if that is not known */
    uint64_t logging_flags[2]; /* where they are, if a dump or map would have no columns */
    /* By operand scale, then bytecode. Zeros if the binary is stripped of it. */
    uint8_t bytecode_sizes[V8_OPERAND_SCALES * V8_BYTECODES_MAX];
};

void v8_survey(const struct runtime_probe *probe, struct runtime_facts *facts);

/* Returns as a reader's `open` does. */
int v8_build_check(const struct runtime_facts *facts, uint64_t bias, struct memory *memory,
                   struct v8_build *build, const char **problem);

/* Whether it writes a dump or map without columns. Its switches may be parsed after the check. */
bool v8_build_omits_columns(const struct v8_build *build, struct memory *memory);
