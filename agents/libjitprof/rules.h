/* SPDX-License-Identifier: MIT */
/* What makes a record's contents valid. The library and the daemon's decoder both ask here. */
#pragma once

#include <stdbool.h>

#include <jitprof/wire.h>

static inline bool rules_range_wraps(uint64_t address, uint64_t size) {
    return size > UINT64_MAX - address;
}

/* `previous` is the offset of the row before, or 0. A row may mark the end of the code. */
static inline bool rules_line_valid(const struct jitprof_line *row, uint32_t previous,
                                    uint64_t code_size, uint64_t n_inlinees) {
    return row->offset >= previous && row->offset <= code_size && row->inlinee <= n_inlinees;
}

static inline bool rules_unwind_valid(const struct jitprof_unwind *row, uint32_t previous,
                                      uint64_t code_size) {
    return row->offset >= previous && row->offset <= code_size && row->cfa <= JITPROF_CFA_FP &&
           code_size <= JITPROF_WIRE_UNWIND_CODE_MAX;
}

static inline bool rules_inlinee_valid(uint32_t parent, uint64_t n_before) {
    return parent <= n_before && n_before < JITPROF_WIRE_INLINEES_MAX;
}

static inline bool rules_remark_known(uint32_t kind) {
    return kind >= JITPROF_REMARK_COMPILED && kind <= JITPROF_REMARK_WAITING;
}
