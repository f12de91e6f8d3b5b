/* The functions that the DFG and the FTL have inlined. The heap is hostile. */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/runtime/jsc/bun.h"

/* Where an optimizing tier's JITCode has its tables. All zeros until code has shown it. */
struct jsc_tables {
    uint16_t calls;
    uint16_t addresses;
};

struct jsc_inlining {
    struct memory *memory;
    const struct jsc_layout *layout;
    struct jsc_bun *bun;
    struct jsc_tables *tables;
    const struct jsc_block *block; /* identified and located */
    struct code *code;
};

/* Both leave the code without inlinees unless all of them can be read. */

/* Says what the one call belongs to that has this index, and is being made at `offset`. */
void jsc_read_call(const struct jsc_inlining *inlining, uint32_t index, uint32_t offset);

/* Says what each instruction belongs to. The engine keeps that only if it is asked to. */
void jsc_read_addresses(const struct jsc_inlining *inlining);
