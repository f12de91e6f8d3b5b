/*
 * Finds a rule in an unwind table. Compiled for BPF and for the host, so the includer defines how
 * a table's bytes are reached:
 *
 *   unwind_table_ref              names a table
 *   unwind_table_at(ref, offset)  16 readable bytes there, or NULL
 */
#pragma once

#include "bpf/unwind_table.h"

static inline __attribute__((always_inline)) uint32_t unwind_table_word(unwind_table_ref table,
                                                                        uint32_t offset) {
    const uint32_t *word = unwind_table_at(table, offset);

    return word ? *word : 0;
}

/*
 * One round of a binary search for the first key above `wanted`; both are below 2^63. It has no
 * branch for the processor to mispredict, or for the verifier to follow both ways.
 */
static inline __attribute__((always_inline)) void
unwind_halve(uint32_t *low, uint32_t *high, uint32_t middle, uint64_t key, uint64_t wanted) {
    uint64_t difference = wanted - key;

    __asm__("" : "+r"(difference));
    uint32_t above = (uint32_t)((int64_t)difference >> 63);
    __asm__("" : "+r"(above));
    *low = (*low & above) | ((middle + 1) & ~above);
    *high = (middle & above) | (*high & ~above);
}

/* Returns where in the table the rule for `offset` is, or 0 if it has none. */
static inline __attribute__((always_inline)) uint32_t unwind_find_rule(unwind_table_ref table,
                                                                       uint64_t offset) {
    const struct unwind_table *header = unwind_table_at(table, 0);
    if (!header || offset >> UNWIND_PAGE_BITS >= header->n_pages)
        return 0;

    uint32_t index = sizeof(*header) + header->n_rules * sizeof(struct unwind_rule);
    uint32_t rows = index + (header->n_pages + 1) * sizeof(uint32_t);
    uint32_t entry = index + (uint32_t)(offset >> UNWIND_PAGE_BITS) * sizeof(uint32_t);
    uint32_t low = unwind_table_word(table, entry);
    uint32_t high = unwind_table_word(table, entry + sizeof(uint32_t));

    for (int i = 0; i <= UNWIND_PAGE_BITS && low < high; i++) {
        uint32_t middle = (low + high) / 2;
        uint32_t row = unwind_table_word(table, rows + middle * sizeof(uint32_t));

        unwind_halve(&low, &high, middle, UNWIND_ROW_OFFSET(row), offset & UNWIND_PAGE_MASK);
    }
    if (low == 0)
        return 0;

    uint32_t row = unwind_table_word(table, rows + (low - 1) * sizeof(uint32_t));
    return sizeof(*header) + UNWIND_ROW_RULE(row) * sizeof(struct unwind_rule);
}
