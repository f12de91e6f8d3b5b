/* A stack walk in progress. The collector hands one to the daemon when it cannot go on. */
#pragma once

#include "bpf/unwind_table.h"
#include "lib/profile/vocabulary.h"

/* What lies at an address. */
enum unwind_place {
    UNWIND_PLACE_NOT_CODE,
    UNWIND_PLACE_NATIVE,
    UNWIND_PLACE_GENERATED,
    UNWIND_PLACE_UNREADABLE, /* a binary whose table cannot be had */
    UNWIND_PLACE_PENDING,    /* code whose table is not at hand yet */
};

enum unwind_progress {
    UNWIND_GO_ON,
    UNWIND_ENDED,    /* state.end says why */
    UNWIND_STALLED,  /* the state is as it was: take the step again when the table is there */
    UNWIND_DECLINED, /* a runtime leaves the step to the walker */
};

/* What the code around an interrupted instruction tells of its function's frame. */
enum unwind_leaf {
    UNWIND_LEAF_FRAMED,     /* nothing says otherwise */
    UNWIND_LEAF_FRAMELESS,  /* the return address is where the call left it */
    UNWIND_LEAF_PUSHED_FP,  /* the frame pointer has been saved, and not yet set */
    UNWIND_LEAF_UNLINKED,   /* it has saved its return address, and keeps no frame pointer */
    UNWIND_LEAF_AFTER_CALL, /* some call left an address there, perhaps long ago */
};

#define UNWIND_BIT(number) ((arch_register_set)1 << (number))
#define UNWIND_ALL_REGISTERS (UNWIND_BIT(ARCH_REGISTER_COUNT) - 1)

/* Describes the next frame, which has not been reported yet. */
struct unwind_state {
    uint64_t registers[ARCH_REGISTER_COUNT];
    arch_register_set known;
    uint8_t walker;    /* how the frame was found */
    uint8_t end;       /* once the walk is over */
    uint8_t frameless; /* the frame has not been built, if its callee is to be believed */
    struct arch_leaf leaf;
};

/* A reported frame is its address, with its walker in the top byte, and a mark if it has a note. */
#define UNWIND_FRAME_NOTED (UINT64_C(1) << 63)
#define UNWIND_ADDRESS_BITS 56
#define UNWIND_FRAME(address, walker) ((address) | (uint64_t)(walker) << UNWIND_ADDRESS_BITS)
#define UNWIND_FRAME_ADDRESS(frame) ((frame) & ((UINT64_C(1) << UNWIND_ADDRESS_BITS) - 1))
#define UNWIND_FRAME_WALKER(frame)                                                                 \
    ((uint8_t)(((frame) & ~UNWIND_FRAME_NOTED) >> UNWIND_ADDRESS_BITS))

/* An address inside the frame's instruction: a return address is already past its call. */
static inline __attribute__((always_inline)) uint64_t
unwind_address(const struct unwind_state *state) {
    return state->registers[ARCH_REGISTER_PC] - (state->known != UNWIND_ALL_REGISTERS);
}
