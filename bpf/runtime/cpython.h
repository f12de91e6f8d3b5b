/*
 * Puts CPython's frames among the machine's.
 *
 * A thread state has a chain of frames, and each machine frame of the evaluator runs one stretch of
 * it. The stretch's anchor, a _PyCFrame or from 3.13 an entry frame, is a local variable of that
 * machine frame. So stretches are matched by stack address, which needs no symbol and holds in
 * cold sections, tail calls and prologues.
 */
#pragma once

#include "bpf/runtime/cpython_chain.h"

/* Bytes. */
#define CPYTHON_PROLOGUE 192
#define CPYTHON_THREAD_SIZE 512
#define CPYTHON_STACK_SIZE (8U << 20)

static __always_inline _Bool cpython_is_inside(const struct cpython_walk *python,
                                               uint64_t address) {
    return address - python->text_start < python->text_end - python->text_start;
}

/* Comes before each step, which it leaves to the walker. */
UNWIND_FUNCTION int cpython_step(struct walk *walk) {
    if (!walk)
        return UNWIND_DECLINED;

    struct cpython_walk *python = cpython_walk(walk);
    if (walk->state.known == UNWIND_ALL_REGISTERS)
        python->floor = walk->state.registers[ARCH_REGISTER_SP];
    if (!python->text_end && walk_find_range(walk, cpython_layout(walk)->evaluator)) {
        python->text_start = walk->range.start;
        python->text_end = walk->range.end;
    }
    /* A thread that has nothing to do with Python must not cost a search of those that have. */
    if (python->phase != CPYTHON_OUTSIDE || cpython_is_inside(python, unwind_address(&walk->state)))
        cpython_prepare(walk);
    return UNWIND_DECLINED;
}

static long cpython_report_one(uint32_t index, void *unused) {
    struct walk *walk = only_value(&walks);

    if (!walk || !walk_report_noted(walk, UNWIND_FRAME(0, PROFILE_WALKER_INTERPRETER),
                                    cpython_place(walk, 0)))
        return 1;
    cpython_walk(walk)->waiting--;
    return 0;
}

/* False at the depth limit. */
UNWIND_FUNCTION int cpython_report_stretch(struct walk *walk) {
    if (!walk)
        return 0;

    struct cpython_walk *python = cpython_walk(walk);
    python->matched = 1;
    python->floor = python->anchor;
    bpf_loop(python->waiting, cpython_report_one, NULL, 0);
    return !python->waiting;
}

/*
 * Whether the waiting stretch is due before the machine frame that `rule` leaves. It may be
 * overdue: a step by frame pointer can skip the evaluator.
 */
static __always_inline _Bool cpython_is_due(struct walk *walk, const struct unwind_rule *rule) {
    const struct cpython_walk *python = cpython_walk(walk);
    uint64_t top = walk->state.registers[ARCH_REGISTER_SP];

    if (python->phase != CPYTHON_WAITING)
        return 0;
    if (!python->anchor)
        return 1;
    /* Its place has gone by, as when an older interpreter was entered from a newer one. */
    if (python->anchor < python->floor && python->matched) {
        cpython_give_up_stretch(walk);
        return 1;
    }
    if (rule->kind == UNWIND_CFA && unwind_get(&walk->state, rule->cfa_register, &top))
        top += rule->cfa_offset;
    else if (rule->kind == UNWIND_CFA_LOADED)
        unwind_get(&walk->state, ARCH_REGISTER_FP, &top);
    return python->anchor >= python->floor && python->anchor < top;
}

/*
 * The evaluator's prologue makes a _PyCFrame current before it fills it in, so there it holds what
 * was on the stack before. The frame that it seems to have is dropped, and its callers are believed
 * only if they lie further up the stack, or at the root in the thread state.
 */
static __always_inline void cpython_doubt_prologue(struct walk *walk) {
    const struct cpython_layout *layout = cpython_layout(walk);
    struct cpython_walk *python = cpython_walk(walk);

    if (!layout->has_cframes || python->waiting > 1 ||
        walk->state.registers[ARCH_REGISTER_PC] - layout->evaluator >= CPYTHON_PROLOGUE)
        return;
    if (python->next - python->anchor - 1 < CPYTHON_STACK_SIZE ||
        python->next - python->own_thread < CPYTHON_THREAD_SIZE) {
        python->waiting = 0;
    } else {
        python->next = 0;
        cpython_give_up_stretch(walk);
    }
}

static __always_inline _Bool cpython_is_generated(struct walk *walk, uint64_t address) {
    return !cpython_is_inside(cpython_walk(walk), address) && walk_find_range(walk, address) &&
           walk->range.place != UNWIND_PLACE_NATIVE && walk->range.place != UNWIND_PLACE_UNREADABLE;
}

UNWIND_FUNCTION int cpython_report(struct walk *walk, uint64_t frame,
                                   const struct unwind_rule *rule) {
    if (!walk || !rule)
        return 0;

    struct cpython_walk *python = cpython_walk(walk);
    _Bool calls_evaluator = python->evaluating;

    python->evaluating = cpython_is_due(walk, rule);
    if (python->evaluating) {
        cpython_doubt_prologue(walk);
        return cpython_report_stretch(walk) && walk_report(walk, frame);
    }
    /* A trampoline of -X perf would name the function a second time. */
    if (calls_evaluator && cpython_is_generated(walk, UNWIND_FRAME_ADDRESS(frame)))
        return 1;
    return walk_report(walk, frame);
}

static long cpython_salvage_stretch(uint32_t index, void *unused) {
    struct walk *walk = only_value(&walks);

    return !cpython_prepare(walk) || !cpython_report_stretch(walk);
}

/* C code that cannot be unwound hides its machine callers, but need not hide the Python ones. */
static __always_inline void cpython_salvage(struct walk *walk) {
    if (walk->sample.end != PROFILE_END_DEPTH_LIMIT)
        bpf_loop(RUNTIME_NOTES_MAX, cpython_salvage_stretch, NULL, 0);
}
