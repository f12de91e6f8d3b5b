/*
 * What a stack walk needs to know about arm64 code and its kernel's signal frame.
 *
 * The frame pointer leads to a record of two words: the caller's, and the return address. That may
 * lie anywhere in the frame, so a step by it gives only a lower bound of the caller's stack
 * pointer.
 */
#pragma once

#include "bpf/unwind_state.h"
#include "lib/base/arch/aarch64.h"

#define ARCH_WORD 8

#define ARCH_RULE_FRAMED                                                                           \
    ((struct unwind_rule){.kind = UNWIND_CFA,                                                      \
                          .cfa_register = ARCH_REGISTER_FP,                                        \
                          .cfa_offset = 2 * ARCH_WORD,                                             \
                          .ra = -ARCH_WORD,                                                        \
                          .fp = -2 * ARCH_WORD,                                                    \
                          .base = UNWIND_LOST})

/* The link register and the frame pointer are as at the call. A push takes two words. */
#define ARCH_RULE_FRAMELESS(pushes)                                                                \
    ((struct unwind_rule){.kind = UNWIND_CFA,                                                      \
                          .cfa_register = ARCH_REGISTER_SP,                                        \
                          .cfa_offset = (pushes)*2 * ARCH_WORD,                                    \
                          .ra = ARCH_REGISTER_RETURN,                                              \
                          .flags = UNWIND_RA_IN_REGISTER | UNWIND_INFERRED})

/* A return address without the signature of pointer authentication. */
A64_INLINE uint64_t arch_strip(uint64_t address) {
#ifdef __bpf__
    return address & control.code_bits;
#else
    return address & arch_code_bits();
#endif
}

/* Where the stack pointer is only a bound, has a rule count from its function's frame record. */
A64_INLINE void arch_adapt_rule(const struct unwind_state *state, struct unwind_rule *rule) {
    uint64_t cfa = state->registers[ARCH_REGISTER_FP] - rule->fp;

    if ((state->walker == PROFILE_WALKER_FRAME_POINTER ||
         state->walker == PROFILE_WALKER_INFERRED) &&
        rule->kind == UNWIND_CFA && rule->cfa_register == ARCH_REGISTER_SP &&
        rule->ra == rule->fp + ARCH_WORD && rule->ra < 0 &&
        state->known & UNWIND_BIT(ARCH_REGISTER_FP) &&
        cfa - rule->cfa_offset - state->registers[ARCH_REGISTER_SP] <= INT16_MAX) {
        rule->cfa_register = ARCH_REGISTER_FP;
        rule->cfa_offset = -rule->fp;
    }
}

/* No function returns straight after a call: it has its return address to fetch first. */
A64_INLINE int arch_words_before_return(uint64_t code) {
    return -1;
}

/* Whether the eight bytes at a return address are ldp x29, x30, [sp], #16; ret. */
A64_INLINE _Bool arch_leaves_frame(uint64_t code) {
    return code == 0xd65f03c0a8c17bfd;
}

/* How far into a function a direct call to it still counts as evidence. */
#define ARCH_CALL_REACH 1024

/* Where the signal frame keeps a register, from the stack pointer of the handler's caller. */
A64_INLINE uint64_t arch_signal_offset(uint32_t number) {
    const uint64_t siginfo = 128, mcontext = 176;

    return siginfo + mcontext + ARCH_WORD * (1 + (uint64_t)number); /* after the fault's address */
}

/* Where the word is that helps to judge a leaf: the return address in the frame record. */
A64_INLINE uint64_t arch_leaf_word(const uint64_t *registers) {
    return registers[ARCH_REGISTER_FP] + ARCH_WORD;
}

/* Where a leaf returns to if it has no frame. */
A64_INLINE uint64_t arch_leaf_return(const uint64_t *registers, uint64_t word) {
    return arch_strip(registers[ARCH_REGISTER_RETURN]);
}

/* stp or ldp of x29 and x30. Dart has a stack pointer of its own, so the base may be any. */
A64_INLINE _Bool arch_moves_record(uint32_t word, _Bool loads) {
    return (word & 0xfe407c1f) == (loads ? 0xa840781d : 0xa800781d);
}

/* ldr of that register, or ldp of another and it, from the stack. */
A64_INLINE _Bool arch_reloads(uint32_t word, uint32_t number) {
    return (word & 0xfec003ff) == (0xf84003e0 | number) ||
           (word & 0xfe407fe0) == (0xa84003e0 | number << 10);
}

/* add x29, sp, #n */
A64_INLINE _Bool arch_sets_frame_pointer(uint32_t word) {
    return (word & 0xffc003ff) == 0x910003fd;
}

/*
 * What the code does next with the link register shows whether that holds the return address.
 * Returns UNWIND_LEAF_AFTER_CALL if it shows nothing.
 */
A64_INLINE enum unwind_leaf arch_look_ahead(const struct arch_leaf *leaf) {
    for (int i = 0; i < ARCH_LEAF_AHEAD; i++) {
        uint32_t word = leaf->after[i];

        if (a64_is_return(word) || arch_moves_record(word, 0))
            return UNWIND_LEAF_FRAMELESS;
        if (arch_sets_frame_pointer(word))
            return UNWIND_LEAF_PUSHED_FP;
        if (a64_is_call(word) || arch_moves_record(word, 1) || arch_reloads(word, A64_FP))
            return UNWIND_LEAF_FRAMED;
        if (arch_reloads(word, A64_LINK))
            return UNWIND_LEAF_UNLINKED;
        /* An indirect jump is a switch, or a way out that the prologue branches around. */
        if (a64_is_direct_jump(word) || a64_is_trap(word))
            break;
    }
    return UNWIND_LEAF_AFTER_CALL;
}

/* The same, by what it did last. */
A64_INLINE enum unwind_leaf arch_look_behind(const struct arch_leaf *leaf) {
    for (int i = ARCH_LEAF_BEHIND - 1; i >= 0 && a64_falls_through(leaf->before[i]); i--) {
        if (arch_moves_record(leaf->before[i], 1))
            return UNWIND_LEAF_FRAMELESS;
        if (a64_is_call(leaf->before[i]) || arch_sets_frame_pointer(leaf->before[i]))
            return UNWIND_LEAF_FRAMED;
    }
    return UNWIND_LEAF_AFTER_CALL;
}

A64_INLINE enum unwind_leaf arch_classify_leaf(const struct arch_leaf *leaf,
                                               const uint64_t *registers, uint64_t recorded) {
    enum unwind_leaf kind = arch_look_behind(leaf);

    /* A function may follow another's last call, which never returns. */
    if (kind != UNWIND_LEAF_FRAMELESS) {
        enum unwind_leaf ahead = arch_look_ahead(leaf);

        kind = ahead == UNWIND_LEAF_AFTER_CALL ? kind : ahead;
    }
    if (kind != UNWIND_LEAF_AFTER_CALL)
        return kind;

    uint64_t pc = registers[ARCH_REGISTER_PC];
    uint64_t link = arch_leaf_return(registers, 0);
    uint32_t call = leaf->call[0];
    if (link == arch_strip(recorded) || !a64_is_call(call))
        return UNWIND_LEAF_FRAMED;

    uint64_t target =
        a64_is_direct_call(call) ? link - A64_SIZE + a64_distance(call) : registers[a64_base(call)];
    /* After a call has returned the link is in this function, which may lie just past the callee.
     */
    return pc - target < ARCH_CALL_REACH && link - target >= pc - target + ARCH_CALL_REACH
               ? UNWIND_LEAF_FRAMELESS
               : UNWIND_LEAF_AFTER_CALL;
}
