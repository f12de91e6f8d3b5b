/*
 * Steps from a thread's own stack, where Go runs its runtime and C, back to the goroutine's. It is
 * part of the walker. These members of Go's `g` have not moved since 1.4.
 */
#pragma once

enum {
    GO_G_STACK_HIGH = 8,
    GO_G_THREAD = 48,
    GO_G_SAVED_SP = 56,
    GO_G_SAVED_PC = 64,
};

/* The goroutine that the thread is working for, or 0. Returns false if it cannot be told. */
UNWIND_INLINE _Bool unwind_find_goroutine(struct walk *walk, int16_t member, uint64_t *goroutine) {
    /* Go code never gives that register another use, so it holds through all of the frames. */
    uint64_t running = walk->state.registers[ARCH_REGISTER_GOROUTINE];
    uint64_t thread = 0;
    uint64_t its_thread = 0;

    if (walk_read(walk, running + GO_G_THREAD, &thread) ||
        walk_read(walk, thread + member, goroutine))
        return 0;
    return !*goroutine ||
           (!walk_read(walk, *goroutine + GO_G_THREAD, &its_thread) && its_thread == thread);
}

/* Follows an UNWIND_GO_ rule. Returns an enum unwind_progress. */
UNWIND_FUNCTION int unwind_to_goroutine(struct walk *walk, const struct unwind_rule *rule) {
    uint64_t goroutine = 0;
    uint64_t sp = 0;
    uint64_t pc = 0;
    int failed;

    if (!walk || !rule)
        return UNWIND_ENDED;
    if (rule->kind == UNWIND_GO_FROM_C) {
        uint64_t slot = walk->state.registers[ARCH_REGISTER_SP] + rule->cfa_extra;
        uint64_t high = 0;

        /* A depth, since the stack may have moved meanwhile. With no goroutine it is an address. */
        failed = walk_read(walk, slot - ARCH_WORD, &sp) || walk_read(walk, slot, &goroutine) ||
                 (goroutine && walk_read(walk, goroutine + GO_G_STACK_HIGH, &high));
        sp = goroutine ? high - sp : sp;
    } else {
        failed = !unwind_find_goroutine(walk, rule->cfa_extra, &goroutine);
        if (!failed && !goroutine)
            return unwind_end(walk, PROFILE_END_ROOT);
        failed = failed || walk_read(walk, goroutine + GO_G_SAVED_SP, &sp);
    }
    sp += rule->cfa_offset;
    if (failed || walk_read(walk, rule->ra ? sp + rule->ra : goroutine + GO_G_SAVED_PC, &pc))
        return unwind_end(walk, PROFILE_END_RUNTIME_FRAME);

    walk->state.registers[ARCH_REGISTER_SP] = sp;
    walk->state.registers[ARCH_REGISTER_PC] = pc;
    walk->state.known = UNWIND_BIT(ARCH_REGISTER_SP) | UNWIND_BIT(ARCH_REGISTER_PC);
    walk->state.walker = PROFILE_WALKER_RUNTIME;
    return UNWIND_GO_ON;
}
