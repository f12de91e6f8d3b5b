/* What is known of a function's stack frame at one instruction, and how an instruction changes it.
 */
#pragma once

#include "daemon/worker/arch/code.h"

enum frame_kind {
    FRAME_UNREACHED,
    FRAME_KNOWN,
    FRAME_FOREIGN, /* the code contradicts having been called, so none of this holds */
};

#define FRAME_ADRIFT (-1) /* a depth that is not known */

/* At a function's entry, all but the kind is zero. */
struct frame {
    uint8_t kind;
    bool link_changed; /* x30 no longer holds the return address */
    bool fp_changed;   /* nor x29 the caller's value */
    bool is_anchored;  /* x29 points at where that is saved */
    int16_t depth;     /* of the stack pointer, below the CFA */
    int16_t ra, fp;    /* where those two are saved, from the CFA, or 0 */
};

void frame_step(struct frame *frame, uint32_t word);

/* Makes `frame` hold for another path to the same instruction too. Returns whether it changed. */
bool frame_merge(struct frame *frame, const struct frame *other);

struct unwind_rule frame_rule(const struct frame *frame);
