/*
 * The stack walker: one step from a frame to its caller's. It is compiled for BPF and for the host.
 *
 * Native code steps by its table. Generated code steps by its runtime's rule, or else by the frame
 * pointer. The stack and the code are the target's, so nothing read from them is trusted. The
 * includer defines:
 *
 *   UNWIND_FUNCTION                      the linkage of the larger functions
 *   struct walk                          with a member `struct unwind_state state`
 *   walk_read(walk, address, &word)      0, or the enum profile_end that a failure means
 *   walk_find(walk, address, &rule)      an enum unwind_place, and the rule there
 *   walk_read_code(walk, address)        eight bytes of code, or 0 if they are not to be had
 *   walk_load_leaf(walk)                 makes state.leaf describe the present frame
 *   runtime_report(walk, frame, &rule)   false if the stack is at its depth limit
 */
#pragma once

#include "bpf/unwind_state.h"

#include ARCH_WALK_HEADER

#define UNWIND_INLINE static inline __attribute__((always_inline))

UNWIND_INLINE int unwind_end(struct walk *walk, int end) {
    walk->state.end = (uint8_t)end;
    return UNWIND_ENDED;
}

UNWIND_INLINE _Bool unwind_get(const struct unwind_state *state, uint64_t number, uint64_t *value) {
    /* Keeps the compiler from checking one copy of the number and indexing by another. */
    __asm__ volatile("" : "+r"(number));
    if (number >= ARCH_REGISTER_COUNT)
        return 0;
    *value = state->registers[number];
    return state->known >> number & 1;
}

/* Returns 0, or the enum profile_end that keeps it from being read. */
UNWIND_INLINE int unwind_return_address(struct walk *walk, const struct unwind_rule *rule,
                                        uint64_t cfa, uint64_t *address) {
    int failure = 0;

    if (!(rule->flags & UNWIND_RA_IN_REGISTER))
        failure = walk_read(walk, cfa + rule->ra, address);
    else if (!unwind_get(&walk->state, (uint16_t)rule->ra, address))
        failure = PROFILE_END_UNSUPPORTED_RULE;
    *address = arch_strip(*address);
    return failure;
}

/* Turns the value of the rule's register into the CFA. Returns 0, or an enum profile_end. */
UNWIND_INLINE int unwind_find_cfa(struct walk *walk, const struct unwind_rule *rule,
                                  uint64_t *cfa) {
    int failure = 0;

    *cfa += rule->cfa_offset;
    if (rule->kind == UNWIND_CFA_LOADED) {
        failure = walk_read(walk, *cfa, cfa);
        *cfa += rule->cfa_extra;
    } else if (rule->kind == UNWIND_PLT &&
               (int16_t)(walk->state.registers[ARCH_REGISTER_PC] & 15) >= rule->cfa_extra) {
        *cfa += ARCH_WORD;
    }
    return failure;
}

/* What the return address that `rule` gives points into, and whether a table describes that. */
UNWIND_FUNCTION int unwind_peek(struct walk *walk, const struct unwind_rule *rule,
                                _Bool *described) {
    struct unwind_rule there = {0};
    uint64_t base = 0;
    uint64_t address = 0;

    if (!walk || !rule || !described || !unwind_get(&walk->state, rule->cfa_register, &base) ||
        base < walk->state.registers[ARCH_REGISTER_SP] || unwind_find_cfa(walk, rule, &base) ||
        unwind_return_address(walk, rule, base, &address))
        return UNWIND_PLACE_NOT_CODE;

    int place = walk_find(walk, address - 1, &there);
    *described = there.kind != UNWIND_NONE && !(there.flags & UNWIND_INFERRED);
    return place;
}

/*
 * An interrupted function may have no frame, or not yet, and then the frame pointer skips its
 * caller. Sets `rule` if the evidence says so. Returns false if that evidence is pending.
 */
UNWIND_FUNCTION int unwind_guess_leaf(struct walk *walk, struct unwind_rule *rule) {
    uint64_t word = 0;

    if (!walk || !rule)
        return 1;
    walk_read(walk, arch_leaf_word(walk->state.registers), &word);
    walk_load_leaf(walk);

    int kind = arch_classify_leaf(&walk->state.leaf, walk->state.registers, word);
    if (kind == UNWIND_LEAF_FRAMED)
        return 1;
    if (kind == UNWIND_LEAF_UNLINKED) {
        rule->kind = UNWIND_UNSUPPORTED;
        return 1;
    }
    if (kind == UNWIND_LEAF_AFTER_CALL) {
        /*
         * Code that keeps frames leaves old return addresses in its unused slots. Believe this one
         * if the frame pointer leads nowhere, or if both lead to compiled code: then the frame is
         * that of a compiled caller.
         */
        struct unwind_rule framed = ARCH_RULE_FRAMED;
        struct unwind_rule frameless = ARCH_RULE_FRAMELESS(0);
        _Bool framed_described = 0;
        _Bool top_described = 0;
        int framed_place = unwind_peek(walk, &framed, &framed_described);
        int top_place = unwind_peek(walk, &frameless, &top_described);

        if (framed_place == UNWIND_PLACE_PENDING || top_place == UNWIND_PLACE_PENDING)
            return 0;
        if (framed_place != UNWIND_PLACE_NOT_CODE && !(framed_described && top_described))
            return 1;
    }
    *rule = ARCH_RULE_FRAMELESS(kind == UNWIND_LEAF_PUSHED_FP);
    return 1;
}

UNWIND_FUNCTION int unwind_through_signal(struct walk *walk) {
    if (!walk)
        return UNWIND_ENDED;

    uint64_t frame = walk->state.registers[ARCH_REGISTER_SP];
    for (uint32_t number = 0; number < ARCH_REGISTER_COUNT; number++) {
        uint64_t value = 0;
        int failure = walk_read(walk, frame + arch_signal_offset(number), &value);

        if (failure)
            return unwind_end(walk, failure);
        walk->state.registers[number] = value;
    }
    walk->state.known = UNWIND_ALL_REGISTERS;
    walk->state.walker = PROFILE_WALKER_SIGNAL;
    return UNWIND_GO_ON;
}

/* Gives a callee-saved register its caller's value. Returns its bit if that is known. */
UNWIND_INLINE arch_register_set unwind_restore(struct walk *walk, uint32_t number, int16_t offset,
                                               _Bool at_fp, uint64_t cfa, uint64_t fp) {
    uint64_t value = 0;

    if (offset == UNWIND_SAME && !at_fp)
        return walk->state.known & UNWIND_BIT(number);
    if (offset == UNWIND_LOST || walk_read(walk, (at_fp ? fp : cfa) + offset, &value))
        return 0;
    walk->state.registers[number] = value;
    return UNWIND_BIT(number);
}

/* Returns 0, or the enum profile_end that keeps the rule from being followed. */
UNWIND_FUNCTION int unwind_apply(struct walk *walk, const struct unwind_rule *rule) {
    uint64_t cfa = 0;
    uint64_t pc = 0;

    if (!walk || !rule || !unwind_get(&walk->state, rule->cfa_register, &cfa))
        return PROFILE_END_UNSUPPORTED_RULE;

    struct unwind_state *state = &walk->state;
    int failure = unwind_find_cfa(walk, rule, &cfa) ?: unwind_return_address(walk, rule, cfa, &pc);
    if (failure)
        return failure;

    uint64_t fp = state->registers[ARCH_REGISTER_FP];
    arch_register_set known = UNWIND_BIT(ARCH_REGISTER_SP) | UNWIND_BIT(ARCH_REGISTER_PC);
    known |= unwind_restore(walk, ARCH_REGISTER_BASE, rule->base, rule->flags & UNWIND_BASE_AT_FP,
                            cfa, fp);
    known |=
        unwind_restore(walk, ARCH_REGISTER_FP, rule->fp, rule->flags & UNWIND_FP_AT_FP, cfa, fp);
    state->registers[ARCH_REGISTER_SP] = cfa;
    state->registers[ARCH_REGISTER_PC] = pc;
    state->known = known;
    return 0;
}

/*
 * Erlang's code moves to the thread's stack to call C, while its frame pointer stays in a stack of
 * its own. That may lie lower, and is believed if it leads to more generated code.
 */
UNWIND_FUNCTION int unwind_changes_stack(struct walk *walk, uint64_t fp) {
    struct unwind_rule there = {0};
    uint64_t address = 0;

    return walk && walk->state.walker != PROFILE_WALKER_FRAME_POINTER &&
           !walk_read(walk, fp + ARCH_WORD, &address) &&
           walk_find(walk, address - 1, &there) == UNWIND_PLACE_GENERATED;
}

UNWIND_INLINE int unwind_by_frame_pointer(struct walk *walk, int place) {
    struct unwind_rule rule = ARCH_RULE_FRAMED;
    uint64_t fp = 0;

    if (!unwind_get(&walk->state, ARCH_REGISTER_FP, &fp))
        return unwind_end(walk, PROFILE_END_NO_FRAME_POINTER);
    /* Anywhere else, zero is just what the register happened to hold. */
    if (!fp && place == UNWIND_PLACE_NATIVE && walk->state.walker == PROFILE_WALKER_FRAME_POINTER)
        return unwind_end(walk, PROFILE_END_ROOT);
    if (fp % ARCH_WORD || (fp < walk->state.registers[ARCH_REGISTER_SP] &&
                           !(place == UNWIND_PLACE_GENERATED && unwind_changes_stack(walk, fp))))
        return unwind_end(walk, PROFILE_END_NO_FRAME_POINTER);

    int failure = unwind_apply(walk, &rule);
    if (failure)
        return unwind_end(
            walk, failure == PROFILE_END_UNREADABLE_STACK ? PROFILE_END_NO_FRAME_POINTER : failure);
    walk->state.walker = PROFILE_WALKER_FRAME_POINTER;
    return UNWIND_GO_ON;
}

#include "bpf/unwind_go.h"

UNWIND_INLINE int unwind_by_rule(struct walk *walk, int place, const struct unwind_rule *rule) {
    if (rule->kind == UNWIND_NONE)
        return unwind_by_frame_pointer(walk, place);
    if (rule->kind == UNWIND_SIGNAL)
        return unwind_through_signal(walk);
    if (rule->kind == UNWIND_ROOT)
        return unwind_end(walk, PROFILE_END_ROOT);
    if (rule->kind == UNWIND_GO_FROM_SYSTEM || rule->kind == UNWIND_GO_FROM_C)
        return unwind_to_goroutine(walk, rule);
    if (rule->kind >= UNWIND_UNSUPPORTED)
        return unwind_end(walk, PROFILE_END_UNSUPPORTED_RULE);

    int failure = unwind_apply(walk, rule);
    if (failure)
        return unwind_end(walk, failure);
    if (rule->flags & UNWIND_INFERRED)
        walk->state.walker = PROFILE_WALKER_INFERRED;
    else if (place == UNWIND_PLACE_NATIVE)
        walk->state.walker = PROFILE_WALKER_EH_FRAME;
    else
        walk->state.walker = PROFILE_WALKER_JIT_RULE;
    /* Coroutines mark their first frame with a null return address. */
    if (walk->state.walker == PROFILE_WALKER_EH_FRAME && !walk->state.registers[ARCH_REGISTER_PC])
        return unwind_end(walk, PROFILE_END_ROOT);
    return UNWIND_GO_ON;
}

/* Reports the present frame and moves to its caller's. Returns an enum unwind_progress. */
UNWIND_FUNCTION int unwind_step(struct walk *walk) {
    struct unwind_rule rule = {0};

    if (!walk)
        return UNWIND_ENDED;

    uint64_t address = unwind_address(&walk->state);
    int place = walk_find(walk, address, &rule);
    if (place == UNWIND_PLACE_NOT_CODE)
        return unwind_end(walk, PROFILE_END_NOT_CODE);
    /* A stub that calls compiled code and returns needs no rule, which may be long in coming. */
    if (rule.kind == UNWIND_NONE && walk->state.walker == PROFILE_WALKER_EH_FRAME) {
        uint64_t code = walk_read_code(walk, address + 1);
        int words = arch_words_before_return(code);

        if (words >= 0)
            rule = ARCH_RULE_FRAMELESS(words);
        if (words >= 0 || arch_leaves_frame(code))
            place = UNWIND_PLACE_GENERATED;
    }
    if (place == UNWIND_PLACE_PENDING)
        return UNWIND_STALLED;

    if (rule.kind == UNWIND_NONE && walk->state.walker == PROFILE_WALKER_REGISTERS &&
        !unwind_guess_leaf(walk, &rule))
        return UNWIND_STALLED;
    if (rule.kind == UNWIND_NONE && walk->state.frameless)
        rule = ARCH_RULE_FRAMELESS(0);
    /* A handler returns to the start of the trampoline, which no call precedes. */
    if (rule.kind == UNWIND_SIGNAL)
        address = walk->state.registers[ARCH_REGISTER_PC];
    arch_adapt_rule(&walk->state, &rule);
    if (rule.flags & UNWIND_INFERRED) {
        _Bool described = 0;
        int caller = unwind_peek(walk, &rule, &described);

        if (caller == UNWIND_PLACE_PENDING)
            return UNWIND_STALLED;
        /* A link register leads to code in any case, though perhaps to some that is new to us. */
        if (caller == UNWIND_PLACE_NOT_CODE &&
            !(ARCH_HAS_LINK_REGISTER && rule.flags & UNWIND_RA_IN_REGISTER &&
              walk->state.known == UNWIND_ALL_REGISTERS))
            rule.kind = UNWIND_NONE;
    }

    if (!runtime_report(walk, UNWIND_FRAME(address, walk->state.walker), &rule))
        return unwind_end(walk, PROFILE_END_DEPTH_LIMIT);
    if (place == UNWIND_PLACE_UNREADABLE)
        return unwind_end(walk, PROFILE_END_NO_TABLE);
    walk->state.frameless = rule.kind != UNWIND_NONE && rule.flags & UNWIND_FOR_CALLER;
    return unwind_by_rule(walk, place, &rule);
}
