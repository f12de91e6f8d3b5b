/* What is known of a function's stack frame at one instruction, and how an instruction changes it.
 */
#pragma once

#include "daemon/worker/arch/x86_64_decode.h"

enum frame_kind {
    FRAME_UNREACHED,
    FRAME_LESS,    /* the return address is `depth` bytes above the stack pointer */
    FRAME_POPPED,  /* the return address is in a register */
    FRAME_POINTER, /* rbp points to the caller's rbp, `depth` bytes below the return address */
    FRAME_NESTED,  /* the same, but rbp points to where that rbp has been pushed */
    FRAME_ADRIFT,  /* there is no frame and rbp is untouched, but the depth is not known */
    FRAME_UNKNOWN,
    FRAME_FOREIGN, /* the code contradicts having been called, so none of this holds */
};

struct frame {
    uint8_t kind;
    uint8_t ra_register; /* its DWARF number */
    int16_t depth;
    int16_t fp; /* as in an unwind rule */
    int16_t base;
};

/* Runs the instruction that starts the code. */
void frame_step(struct frame *frame, struct machine_code code, const struct outline *outline);

/* Makes `frame` hold for another path to the same instruction too. Returns whether it changed. */
bool frame_merge(struct frame *frame, const struct frame *other);

/* `jumps_away` says that the instruction is an indirect jump. */
struct unwind_rule frame_rule(const struct frame *frame, bool jumps_away);
