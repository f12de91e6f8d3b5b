/* Runs DWARF call frame instructions, for cfi.c. They are untrusted. */
#pragma once

#include "daemon/unwind/table.h"
#include "daemon/worker/span.h"
#include "lib/base/cursor.h"

/* Where the caller's value of a register is. */
struct cfi_place {
    enum {
        CFI_SAME,
        CFI_UNDEFINED,
        CFI_AT_CFA,      /* saved at CFA + value */
        CFI_AT_FP,       /* saved at the frame pointer + value */
        CFI_IN_REGISTER, /* in the register numbered value */
        CFI_ELSEWHERE,
    } how;
    int64_t value;
};

enum {
    CFI_RA,
    CFI_FP,
    CFI_BASE,
    CFI_UNTRACKED,
    CFI_PLACES
};

struct cfi_state {
    enum unwind_kind kind;
    uint64_t cfa_register;
    int64_t cfa_offset;
    int64_t cfa_extra;
    struct cfi_place places[CFI_PLACES];
};

/* What a CIE says for all of its FDEs. */
struct cfi_common {
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t ra_register;
    struct cfi_state initial;
};

/* Sets common->initial from a CIE's instructions. Returns false if they make no sense. */
bool cfi_program_start(struct cfi_common *common, struct cursor program);

void cfi_program_run(const struct cfi_common *common, struct cursor program,
                     const struct span *code, struct table_builder *builder);
