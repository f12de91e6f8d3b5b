/* Frames of HotSpot's interpreter, which keeps a frame pointer except between two methods. */
#pragma once

#include "bpf/runtime/hotspot_frame.h"

/* 0 if there is no Method at `address`. */
UNWIND_FUNCTION int hotspot_note_method(struct walk *walk, struct hotspot_scratch *scratch,
                                        uint64_t address, uint64_t saved_bytecode) {
    if (!walk || !scratch ||
        !hotspot_find_method(NULL, hotspot_layout(walk), address, &scratch->header,
                             &scratch->method))
        return 0;

    struct hotspot_span bytecode = {scratch->method.const_method +
                                        hotspot_layout(walk)->const_method_size,
                                    scratch->method.code_size};
    uint64_t at = walk->state.registers[HOTSPOT_REGISTER_BYTECODE];
    if (!hotspot_is_leaf(walk) || !hotspot_within(bytecode, at))
        at = saved_bytecode;

    uint64_t state = walk->sample.n_notes ? 0 : hotspot_state(NULL, hotspot_layout(walk), address);
    scratch->note =
        (struct runtime_note){{address | state << HOTSPOT_KEY_STATE_SHIFT,
                               hotspot_identity(NULL, hotspot_layout(walk), &scratch->method)},
                              address,
                              hotspot_within(bytecode, at) ? at - bytecode.start : 0,
                              HOTSPOT_INTERPRETED};
    hotspot_walk(walk)->passed = HOTSPOT_MARK_INNERMOST;
    return 1;
}

/* Reports the interpreter itself where it has no method to show. */
UNWIND_FUNCTION int hotspot_report_method(struct walk *walk, struct hotspot_scratch *scratch,
                                          uint64_t method, uint64_t saved_bytecode) {
    if (!walk || !scratch)
        return PROFILE_END_RUNTIME_FRAME;
    if (!hotspot_note_method(walk, scratch, method, saved_bytecode)) {
        if (!hotspot_find_blob(walk, &scratch->header, walk->state.registers[ARCH_REGISTER_PC],
                               &scratch->blob))
            return PROFILE_END_RUNTIME_FRAME;
        hotspot_note_stub(walk, scratch);
    }
    return hotspot_report(walk, scratch, unwind_address(&walk->state)) ? 0
                                                                       : PROFILE_END_DEPTH_LIMIT;
}

/* The interpreter is entering a method, and registers hold what its frame is going to. */
static __always_inline int hotspot_step_entry(struct walk *walk, struct hotspot_scratch *scratch) {
    const uint64_t *registers = walk->state.registers;
    uint64_t sp = registers[ARCH_REGISTER_SP];
    uint64_t fp = registers[ARCH_REGISTER_FP];
    uint64_t sender_sp = registers[HOTSPOT_REGISTER_SENDER_SP];
    uint64_t pc = hotspot_slot(walk, sp);

    int failure = hotspot_report_method(walk, scratch, registers[HOTSPOT_REGISTER_METHOD], 0);
    if (failure)
        return unwind_end(walk, failure);
    if (fp - sp < sender_sp - sp) {
        pc = hotspot_slot(walk, fp + ARCH_WORD);
        fp = hotspot_slot(walk, fp);
    } else if (hotspot_stub_shape(&scratch->code) == HOTSPOT_PUSHED) {
        pc = hotspot_slot(walk, sp + ARCH_WORD);
    } else if (!hotspot_is_code(walk, pc)) {
        pc = registers[HOTSPOT_REGISTER_RETURN];
    }
    if (!hotspot_is_code(walk, pc))
        return unwind_end(walk, PROFILE_END_RUNTIME_FRAME);
    return hotspot_move(walk, pc, sender_sp, fp);
}

/* Declines unless the interpreter was interrupted between two frames. */
UNWIND_FUNCTION int hotspot_step_between(struct walk *walk, struct hotspot_scratch *scratch) {
    if (!walk || !scratch)
        return UNWIND_DECLINED;

    const uint64_t *registers = walk->state.registers;
    uint64_t sp = registers[ARCH_REGISTER_SP];
    hotspot_load_code(walk, &scratch->code);
    if (hotspot_within(hotspot_layout(walk)->method_entries, registers[ARCH_REGISTER_PC]) &&
        hotspot_is_near(sp, registers[HOTSPOT_REGISTER_SENDER_SP]))
        return hotspot_step_entry(walk, scratch);

    /* The last few instructions of a return count as the caller's. */
    uint64_t pc = hotspot_has_just_left(&scratch->code) ? hotspot_slot(walk, sp)
                                                        : registers[HOTSPOT_REGISTER_EXIT_PC];
    if (!hotspot_is_code(walk, pc) || !hotspot_is_near(sp, registers[HOTSPOT_REGISTER_EXIT_SP]))
        return UNWIND_DECLINED;
    return hotspot_move(walk, pc, registers[HOTSPOT_REGISTER_EXIT_SP], hotspot_fp(walk));
}

UNWIND_FUNCTION int hotspot_step_interpreted(struct walk *walk, struct hotspot_scratch *scratch) {
    if (!walk || !scratch)
        return UNWIND_ENDED;

    uint64_t sp = walk->state.registers[ARCH_REGISTER_SP];
    uint64_t fp = hotspot_fp(walk);
    uint64_t sender_sp = hotspot_slot(walk, fp - HOTSPOT_FRAME_SENDER_SP);
    _Bool framed = fp >= sp && hotspot_is_near(fp, sender_sp);
    uint64_t method = 0;
    uint64_t bytecode = 0;

    /* A skeleton's slots hold what was on the stack before, which may well be another method. */
    if (walk->state.registers[ARCH_REGISTER_PC] == hotspot_walk(walk)->skeleton_pc)
        method = 0;
    else if (framed && fp - sp >= HOTSPOT_FRAME_METHOD)
        method = hotspot_slot(walk, fp - HOTSPOT_FRAME_METHOD);
    else if (framed && hotspot_is_leaf(walk))
        method = walk->state.registers[HOTSPOT_REGISTER_METHOD];
    if (framed && fp - sp >= HOTSPOT_FRAME_BYTECODE)
        bytecode = hotspot_slot(walk, fp - HOTSPOT_FRAME_BYTECODE);

    int failure = hotspot_report_method(walk, scratch, method, bytecode);
    if (failure || !framed)
        return unwind_end(walk, failure ?: PROFILE_END_RUNTIME_FRAME);
    /* Arguments and locals lie between the return address and a compiled caller's own frame. */
    return hotspot_move(walk, hotspot_slot(walk, fp + ARCH_WORD), sender_sp,
                        hotspot_slot(walk, fp));
}
