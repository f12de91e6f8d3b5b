/* SPDX-License-Identifier: MIT */
/*
 * The records in which a program tells jitprofd what its generated code is. They are the same on
 * the daemon's socket and in a libjitprof registry. protocol.md in jitprof's docs is the reference.
 *
 * Integers are little-endian and nothing is aligned. No structure here has padding.
 */
#ifndef JITPROF_WIRE_H
#define JITPROF_WIRE_H

#include <stdint.h>

/* The first byte of every record. No version will be '{', which opens a control connection. */
#define JITPROF_WIRE_VERSION 1

#define JITPROF_WIRE_RECORD_MAX (UINT32_C(1) << 20)      /* bytes, with the header */
#define JITPROF_WIRE_UNWIND_CODE_MAX (UINT32_C(1) << 24) /* bytes of code that has unwind rows */
#define JITPROF_WIRE_INLINEES_MAX 65535

/* The header alone, from a sampler of allocations. The daemon answers with these bytes. */
#define JITPROF_WIRE_SAMPLER 16
#define JITPROF_WIRE_START '+'
#define JITPROF_WIRE_STOP '-'

enum jitprof_wire_type {
    JITPROF_WIRE_LOAD = 1,       /* jitprof_wire_range, then attributes */
    JITPROF_WIRE_MOVE = 2,       /* jitprof_wire_move */
    JITPROF_WIRE_UNLOAD = 3,     /* jitprof_wire_range */
    JITPROF_WIRE_REGISTRY = 4,   /* the header alone, with a descriptor by SCM_RIGHTS */
    JITPROF_WIRE_REMARK = 5,     /* jitprof_wire_remark, then attributes 1 to 4 and 12 */
    JITPROF_WIRE_COLLECTION = 6, /* jitprof_wire_collection, then attributes 1, 12 and 13 */
    JITPROF_WIRE_CENSUS = 7,     /* jitprof_wire_survey, jitprof_wire_objects rows, then names */
    JITPROF_WIRE_PAGES = 8,      /* the same with jitprof_wire_page rows */
    JITPROF_WIRE_MARKING = 9     /* the same as a census */
};

struct jitprof_wire_header {
    uint8_t version;
    uint8_t type;
    uint16_t reserved; /* send 0 */
    uint32_t size;     /* of the whole record */
};

struct jitprof_wire_range {
    struct jitprof_wire_header header;
    uint64_t time; /* CLOCK_MONOTONIC in nanoseconds, or 0 for when it arrives */
    uint64_t address;
    uint64_t size; /* in an unload, 0 is the region that holds `address` */
};

struct jitprof_wire_move {
    struct jitprof_wire_header header;
    uint64_t time;
    uint64_t from;
    uint64_t to;
};

/* What a runtime can say about how an owner is compiled. */
enum jitprof_remark_kind {
    JITPROF_REMARK_COMPILED = 1,
    JITPROF_REMARK_DEOPTIMIZED = 2,
    JITPROF_REMARK_NOT_OPTIMIZABLE = 3,
    JITPROF_REMARK_WAITING = 4 /* for a compiler, or to be hot enough */
};

struct jitprof_wire_remark {
    struct jitprof_wire_header header;
    uint64_t time;
    uint32_t kind;  /* enum jitprof_remark_kind */
    uint32_t total; /* how often so far, for this owner, kind and reason, or 0 for once more */
};

#define JITPROF_BYTES_UNKNOWN UINT64_MAX
#define JITPROF_CONCURRENT 1U /* of a collection: the program ran meanwhile */
#define JITPROF_LIVE_ONLY 1U  /* of a survey: it counts no garbage */

struct jitprof_wire_collection {
    struct jitprof_wire_header header;
    uint64_t time; /* of its start, or 0 if it ends as it arrives */
    uint64_t duration;
    uint64_t before, after; /* bytes in the heap, or JITPROF_BYTES_UNKNOWN */
    uint32_t tid;           /* or 0 */
    uint32_t flags;
};

struct jitprof_wire_phase {
    uint64_t offset; /* from the collection's start */
    uint64_t duration;
};

/* Each name ends with a NUL. Rows refer to them from 1, and 0 is whatever has no name. */
struct jitprof_wire_survey {
    struct jitprof_wire_header header;
    uint64_t time; /* as in a collection */
    uint64_t duration;
    uint32_t flags;
    uint32_t skipped; /* surveys that were left out since the last one */
    uint32_t n_rows;
    uint32_t n_names;
};

#define JITPROF_WIRE_ROOT (UINT32_C(1) << 31) /* in a retainer: the name is a root's */

struct jitprof_wire_objects {
    uint32_t name;
    uint32_t retainer; /* 0 in a census */
    uint64_t objects;
    uint64_t bytes;
};

struct jitprof_wire_page {
    uint32_t space;
    uint32_t pages;   /* 1, unless this is a sum of pages that are about equally full */
    uint64_t address; /* 0 in a sum */
    uint64_t size;
    uint64_t used;
};

/* An attribute is a uint8_t tag, a uint32_t length and that many bytes. Text has no NUL. */
enum jitprof_wire_tag {
    JITPROF_WIRE_NAME = 1,     /* text */
    JITPROF_WIRE_SCRIPT = 2,   /* text */
    JITPROF_WIRE_LINE = 3,     /* uint32_t */
    JITPROF_WIRE_COLUMN = 4,   /* uint32_t */
    JITPROF_WIRE_TIER = 5,     /* uint8_t, an enum jitprof_tier */
    JITPROF_WIRE_VARIANT = 6,  /* text: the runtime's own word for the tier */
    JITPROF_WIRE_OSR = 7,      /* empty: the code is entered by on-stack replacement */
    JITPROF_WIRE_BYTES = 8,    /* all of the region's machine code */
    JITPROF_WIRE_LINES = 9,    /* jitprof_line rows */
    JITPROF_WIRE_INLINEE = 10, /* uint32_t parent, uint32_t call_line, then attributes 1 to 4 */
    JITPROF_WIRE_UNWIND = 11,  /* jitprof_unwind rows */
    JITPROF_WIRE_REASON = 12,  /* text */
    JITPROF_WIRE_PHASE = 13    /* jitprof_wire_phase, then its name */
};

enum jitprof_tier {
    JITPROF_TIER_UNKNOWN = 0,
    JITPROF_TIER_INTERPRETED = 1,
    JITPROF_TIER_BASELINE = 2,
    JITPROF_TIER_OPTIMIZED = 3,
    JITPROF_TIER_REGEXP = 4,
    JITPROF_TIER_STUB = 5
};

/* From `offset` to the next row, the code comes from `line`. Offsets must not fall. */
struct jitprof_line {
    uint32_t offset;
    uint32_t line;
    uint32_t inlinee; /* whose line it is: inlinees count from 1, and 0 is the owner */
};

/* What the canonical frame address (CFA), the caller's stack pointer, is counted from. */
enum jitprof_cfa {
    JITPROF_CFA_NONE = 0, /* no rule: walk by frame pointer */
    JITPROF_CFA_SP = 1,
    JITPROF_CFA_FP = 2
};

/* From `offset` to the next row, this is how to reach the caller. Offsets must not fall. */
struct jitprof_unwind {
    uint32_t offset;
    int32_t cfa_offset;
    int16_t return_address; /* from the CFA: -8 on x86-64; on arm64, 0 while it is in x30 */
    int16_t saved_fp;       /* where the caller's rbp or x29 is, from the CFA; 0 if untouched */
    int16_t saved_base;     /* and its rbx or x19 */
    uint8_t cfa;            /* enum jitprof_cfa */
    uint8_t reserved;       /* send 0 */
};

/*
 * An allocation is not sent: its thread calls wait4(JITPROF_WIRE_NO_PID, NULL, WNOHANG, NULL) with
 * a pointer to this as a fifth argument. That fails at once, and lets the collector take the stack.
 */
#define JITPROF_WIRE_NO_PID 0x4a504131 /* "JPA1", which is above every pid */
#define JITPROF_WIRE_CLASS_SIZE 240

struct jitprof_wire_allocation {
    uint64_t size;
    uint32_t interval;   /* the mean bytes between the sender's samples, or 0 if it reports all */
    uint32_t in_runtime; /* not 0 if the site is the innermost managed frame, and not the caller */
    char class_name[JITPROF_WIRE_CLASS_SIZE]; /* ends at a NUL, if it has one */
};

#endif
