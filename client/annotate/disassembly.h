/*
 * Splits one function's bytes, which are a target's, into instructions and data.
 *
 * It follows control flow from the places that are known to be code. What that does not reach is
 * code only if it decodes to likely instructions that fit between what is known.
 */
#pragma once

#include <glib.h>

#include "client/annotate/arch/instruction.h"
#include "lib/base/cursor.h"

#define DISASSEMBLY_SIZE_MAX (16U << 20)
#define DISASSEMBLY_NONE UINT32_MAX

/* Borrows everything. */
struct machine_code {
    const uint8_t *bytes;
    size_t size; /* from 1 to DISASSEMBLY_SIZE_MAX */
    uint64_t address;
    /* Up to `size` constant bytes at an address outside it. May be NULL. */
    struct cursor (*outside)(void *context, uint64_t address, size_t size);
    void *context;
};

struct instruction {
    uint32_t offset;
    uint8_t size;
    uint8_t flow;     /* enum flow */
    bool is_final;    /* a call that does not return */
    uint64_t target;  /* where it calls or jumps, or the address that data holds, or 0 */
    uint64_t mention; /* an address that it loads or accesses, or 0 */
    uint32_t first_case, n_cases; /* in `cases`, if it jumps through a table */
};

struct disassembly {
    struct instruction *instructions; /* they cover every byte, in order */
    uint32_t n_instructions;
    uint32_t *cases; /* offsets */
};

/* `interrupted` has offsets (uint32_t) where a thread was seen to be. */
struct disassembly disassemble(const struct machine_code *code, const GArray *interrupted);
void disassembly_clear(struct disassembly *disassembly);

/* The index of the instruction that holds the byte at `offset`, or DISASSEMBLY_NONE. */
uint32_t disassembly_find(const struct disassembly *disassembly, uint64_t offset);

/* The same, if one starts there. */
uint32_t disassembly_at(const struct disassembly *disassembly, uint64_t offset);

static inline bool instruction_jumps(const struct instruction *instruction) {
    return instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP;
}
