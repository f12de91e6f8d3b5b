/* The basic blocks of a disassembled function, and its loops. A block's id is its index. */
#pragma once

#include "client/annotate/disassembly.h"

/* How a block may leave, other than to its successors. */
enum block_exit {
    BLOCK_STAYS,
    BLOCK_RETURNS,
    BLOCK_JUMPS_OUT,
    BLOCK_JUMPS_INDIRECTLY,
    BLOCK_STOPS, /* at a trap, or a call that does not return */
    BLOCK_EXIT_COUNT,
};

extern const char *const block_exit_names[BLOCK_EXIT_COUNT];

struct block {
    uint32_t first, n_instructions; /* in the disassembly */
    uint32_t offset, size;
    uint32_t first_successor, n_successors; /* in `successors`; the next block comes first */
    uint32_t depth;                         /* how many loops it is in */
    bool heads_loop;
    bool is_jumped_to;
    enum block_exit exit;
};

struct blocks {
    struct block *all; /* by offset */
    uint32_t count;
    uint32_t *successors;
    uint32_t *by_instruction; /* DISASSEMBLY_NONE for data, and padding that nothing reaches */
};

struct blocks blocks_find(const struct disassembly *disassembly, uint64_t address);
void blocks_clear(struct blocks *blocks);
