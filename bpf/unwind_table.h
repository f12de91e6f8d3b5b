/*
 * Unwind tables, in the form that both the BPF collector and the daemon walk.
 *
 * A table says, for each byte of a stretch of code, how to get from a frame to its caller's. It is
 * one block: the header, the distinct rules, an index by page, and the rows. The rows that start
 * in page p are rows[index[p]] up to rows[index[p + 1]], and a row holds until the next one.
 */
#pragma once

#include <stdint.h>

#include "bpf/arch/arch.h"

/* CFA is the canonical frame address: the caller's stack pointer. */
enum unwind_kind {
    UNWIND_NONE,       /* nothing is known, so try the frame pointer */
    UNWIND_CFA,        /* CFA = cfa_register + cfa_offset */
    UNWIND_CFA_LOADED, /* CFA = *(cfa_register + cfa_offset) + cfa_extra */
    UNWIND_PLT,        /* as UNWIND_CFA, plus one word if (pc & 15) >= cfa_extra */
    UNWIND_SIGNAL,     /* the kernel's signal frame is at the stack pointer */
    UNWIND_ROOT,       /* there is no caller */
    /*
     * CFA = the stack pointer of a goroutine + cfa_offset. `cfa_extra` is where the thread's `m`
     * has the goroutine, or where the stack has. If `ra` is 0, the goroutine has that too.
     */
    UNWIND_GO_FROM_SYSTEM,
    UNWIND_GO_FROM_C,
    UNWIND_UNSUPPORTED, /* described in a way that these rules cannot say */
};

enum unwind_flag {
    UNWIND_RA_IN_REGISTER = 1 << 0, /* `ra` is a register's number */
    UNWIND_FP_AT_FP = 1 << 1,       /* `fp` counts from the frame pointer, and may be 0 */
    UNWIND_BASE_AT_FP = 1 << 2,     /* and `base` likewise */
    UNWIND_INFERRED = 1 << 3,       /* read off the machine code: check it before believing it */
    UNWIND_FOR_CALLER = 1 << 4, /* it is about to build its caller's frame, which has none yet */
};

#define UNWIND_SAME 0         /* the register was not touched */
#define UNWIND_LOST INT16_MIN /* the caller's value cannot be had */

struct unwind_rule {
    int32_t cfa_offset;
    int16_t cfa_extra;
    /* Where the return address and the caller's two registers are saved, from the CFA. */
    int16_t ra;
    int16_t fp;
    int16_t base;
    uint8_t cfa_register;
    uint8_t kind;
    uint16_t flags;
};

struct unwind_table {
    uint32_t n_rules;
    uint32_t n_pages;
    uint32_t n_rows;
    uint32_t reserved;
    /* struct unwind_rule rules[n_rules]; uint32_t index[n_pages + 1]; uint32_t rows[n_rows]; */
};

/* Small pages keep a search inside one or two cache lines. */
#define UNWIND_PAGE_BITS 10
#define UNWIND_PAGE_MASK ((1U << UNWIND_PAGE_BITS) - 1)

/* A row is its offset in its page, with the number of its rule above that. */
#define UNWIND_ROW(offset, rule) (((offset)&UNWIND_PAGE_MASK) | (rule) << UNWIND_PAGE_BITS)
#define UNWIND_ROW_OFFSET(row) ((row)&UNWIND_PAGE_MASK)
#define UNWIND_ROW_RULE(row) ((row) >> UNWIND_PAGE_BITS)
