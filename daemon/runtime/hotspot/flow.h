/*
 * Gives every instruction of a compiled method a line. The JVM records one only for calls, polls
 * and checks that may trap: the marks. Any other instruction gets that of the mark it runs into,
 * which need not be the next in memory: a loop's poll may lie before its body, and slow paths lie
 * after everything. The code is not trusted.
 */
#pragma once

#include "daemon/codemap/event.h"

/* Where a run of instructions can go other than on. */
struct hotspot_branch {
    uint32_t offset;
    uint32_t target; /* UINT32_MAX if it is not known, or is outside */
    bool falls_through;
};

/*
 * Appends the branches of code[start] to code[end - 1]. Returns whether that ends in a call, or in
 * something that is no instruction.
 */
bool hotspot_find_branches(const uint8_t *code, uint32_t start, uint32_t end, GArray *branches);

/*
 * Appends to `lines` from `start` on. `marks` has a struct code_line for each, by rising offset,
 * above `start` and at most `size`. What leaves the method without a mark gets `last_line`.
 */
void hotspot_spread_marks(const uint8_t *code, uint32_t start, uint32_t size, const GArray *marks,
                          uint32_t last_line, GArray *lines);

/* Appends `line`, unless it says the same as the last. */
void hotspot_add_line(GArray *lines, struct code_line line);
