/*
 * Steps through HotSpot's code cache. Compiled code keeps no frame pointer, but its blob gives the
 * size of its frame; the interpreter and most stubs keep one. Native frames, the JVM's own among
 * them, are the walker's, which comes back here with the exact stack and frame pointers.
 */
#pragma once

#include "bpf/runtime/hotspot_frame.h"

/* How the name of an adapter's blob starts: "I2C/C2I ". */
#define HOTSPOT_ADAPTER_NAME 0x204932432f433249
/* What the nmethod entry barrier pushes between its return address and its frame. */
#define HOTSPOT_ENTRY_BARRIER_MARK UINT64_MAX
/* How far the stub by which native code calls Java extends around its call. */
#define HOTSPOT_CALL_STUB_REACH 256
/* A continuation's record lies between its frames and the return address of its entry. */
#define HOTSPOT_CONTINUATION_ENTRY_MIN (7 * ARCH_WORD)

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
    scratch->note = (struct runtime_note){{address, hotspot_identity(NULL, &scratch->method)},
                                          address,
                                          hotspot_within(bytecode, at) ? at - bytecode.start : 0,
                                          HOTSPOT_INTERPRETED};
    return 1;
}

static __always_inline void hotspot_note_stub(const struct walk *walk,
                                              struct hotspot_scratch *scratch) {
    scratch->note =
        (struct runtime_note){{walk->state.registers[ARCH_REGISTER_PC], scratch->blob.name},
                              scratch->blob.address,
                              .detail = HOTSPOT_STUB};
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

    if (framed && fp - sp >= HOTSPOT_FRAME_METHOD)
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

UNWIND_FUNCTION int hotspot_compiled_shape(struct walk *walk, struct hotspot_scratch *scratch) {
    if (!walk || !scratch || !hotspot_is_leaf(walk))
        return HOTSPOT_WHOLE;

    const struct hotspot_blob *blob = &scratch->blob;
    uint64_t pc = walk->state.registers[ARCH_REGISTER_PC];
    if (pc <= blob->verified_entry || !blob->frame_size)
        return HOTSPOT_NONE;
    hotspot_load_code(walk, &scratch->code);
    if (pc < blob->frame_complete)
        return hotspot_prologue_shape(&scratch->code, blob->frame_complete - pc);
    return hotspot_epilogue_shape(&scratch->code);
}

UNWIND_FUNCTION int hotspot_step_compiled(struct walk *walk, struct hotspot_scratch *scratch) {
    if (!walk || !scratch)
        return UNWIND_ENDED;

    const struct hotspot_blob *blob = &scratch->blob;
    uint64_t pc = walk->state.registers[ARCH_REGISTER_PC];
    uint64_t sp = walk->state.registers[ARCH_REGISTER_SP];
    uint64_t address = unwind_address(&walk->state);
    int shape = hotspot_compiled_shape(walk, scratch);

    /* A frame that is to be deoptimised returns to a handler, and keeps where it really is. */
    if (pc == blob->deopt_handler || pc == blob->deopt_mh_handler)
        address = hotspot_slot(walk, sp + blob->original_pc) - 1;
    scratch->note = (struct runtime_note){{blob->address, blob->compile_id},
                                          blob->address,
                                          shape == HOTSPOT_WHOLE ? address - blob->code : 0,
                                          HOTSPOT_COMPILED};
    if (!hotspot_report(walk, scratch, UNWIND_FRAME_ADDRESS(address)))
        return unwind_end(walk, PROFILE_END_DEPTH_LIMIT);

    uint64_t slot = shape == HOTSPOT_NONE ? sp
                    : shape == HOTSPOT_PUSHED
                        ? sp + ARCH_WORD
                        : hotspot_align_slot(sp + blob->frame_size - ARCH_WORD);
    if (hotspot_is_code(walk, hotspot_slot(walk, slot)))
        return hotspot_return(walk, slot, shape == HOTSPOT_WHOLE || shape == HOTSPOT_PUSHED);

    /* It is on a slow path after its epilogue, or one that has pushed registers. */
    if (hotspot_is_leaf(walk) && hotspot_align_slot(sp) == sp &&
        hotspot_leads_on(walk, scratch, sp, 0))
        return hotspot_return(walk, sp, 0);
    slot = hotspot_search(walk, scratch, hotspot_align_slot(slot), HOTSPOT_STACK_ALIGNMENT, 1);
    return slot ? hotspot_return(walk, slot, 1) : unwind_end(walk, PROFILE_END_RUNTIME_FRAME);
}

/* Declines unless a stub was interrupted where it has no frame. */
UNWIND_FUNCTION int hotspot_leave_frameless(struct walk *walk, struct hotspot_scratch *scratch) {
    if (!walk || !scratch)
        return UNWIND_DECLINED;

    uint64_t sp = walk->state.registers[ARCH_REGISTER_SP];
    uint64_t top = hotspot_slot(walk, sp);
    uint64_t sender_sp = walk->state.registers[HOTSPOT_REGISTER_SENDER_SP];
    enum hotspot_shape shape = hotspot_stub_shape(&scratch->code);

    if (shape != HOTSPOT_WHOLE)
        return hotspot_return(walk, shape == HOTSPOT_NONE ? sp : sp + ARCH_WORD, 0);
    /* An adapter moves the return address, to make room for the arguments. */
    if (hotspot_is_near(sp, sender_sp) &&
        hotspot_word(NULL, scratch->blob.name) == HOTSPOT_ADAPTER_NAME) {
        uint64_t pc =
            hotspot_is_code(walk, top) ? top : walk->state.registers[HOTSPOT_REGISTER_RETURN];

        if (hotspot_is_code(walk, pc) &&
            (pc != top || hotspot_slot(walk, sender_sp - ARCH_WORD) == pc ||
             !hotspot_leads_on(walk, scratch, sp, 0)))
            return hotspot_move(walk, pc, sender_sp, hotspot_fp(walk));
    }
    return hotspot_leads_on(walk, scratch, sp, 0) ? hotspot_return(walk, sp, 0) : UNWIND_DECLINED;
}

/* Stubs are written by hand, and few say what their frame is. The surest evidence comes first. */
UNWIND_FUNCTION int hotspot_leave_stub(struct walk *walk, struct hotspot_scratch *scratch) {
    if (!walk || !scratch)
        return UNWIND_ENDED;

    const struct hotspot_blob *blob = &scratch->blob;
    uint64_t sp = walk->state.registers[ARCH_REGISTER_SP];
    uint64_t fp = hotspot_fp(walk);
    uint64_t slot = sp + blob->frame_size - ARCH_WORD;
    _Bool leaf = hotspot_is_leaf(walk);

    if (!leaf && blob->frame_size && hotspot_is_code(walk, hotspot_slot(walk, slot)))
        return hotspot_return(walk, slot, 1);

    /* If the stub has not set the frame pointer, it is often an interpreted frame's, further up. */
    uint64_t caller = hotspot_is_near(sp, fp) ? hotspot_slot(walk, fp + ARCH_WORD) : 0;
    if (caller == HOTSPOT_ENTRY_BARRIER_MARK)
        return hotspot_move(walk, hotspot_slot(walk, fp + 2 * ARCH_WORD), fp + 3 * ARCH_WORD,
                            hotspot_slot(walk, fp));

    _Bool inherited =
        caller && hotspot_is_near(fp, hotspot_slot(walk, fp - HOTSPOT_FRAME_SENDER_SP));
    _Bool to_java = hotspot_is_code(walk, caller);
    _Bool to_native = caller && !to_java && walk_find_range(walk, caller);
    _Bool in_call_stub = walk->state.registers[ARCH_REGISTER_PC] + HOTSPOT_CALL_STUB_REACH -
                             hotspot_layout(walk)->call_stub_return <
                         2 * HOTSPOT_CALL_STUB_REACH;
    if ((to_native && (!leaf || in_call_stub)) ||
        (to_java && !inherited && (!leaf || !blob->frame_size)))
        return hotspot_return(walk, fp + ARCH_WORD, 1);
    if (blob->frame_size && hotspot_leads_on(walk, scratch, slot, 1))
        return hotspot_return(walk, slot, 1);
    /* The JVM itself calls some, such as the one that flushes the instruction cache. */
    uint64_t top = hotspot_slot(walk, sp);
    if (leaf && !to_java && !hotspot_is_code(walk, top) && walk_find_range(walk, top))
        return hotspot_return(walk, sp, 0);

    slot = hotspot_search(walk, scratch, sp, ARCH_WORD, 0);
    if (slot && (!caller || slot < fp))
        return hotspot_return(walk, slot, 0);
    if (to_java || to_native)
        return hotspot_return(walk, fp + ARCH_WORD, 1);
    return unwind_end(walk, PROFILE_END_RUNTIME_FRAME);
}

static __always_inline int hotspot_step_stub(struct walk *walk, struct hotspot_scratch *scratch) {
    uint64_t sp = walk->state.registers[ARCH_REGISTER_SP];

    hotspot_note_stub(walk, scratch);
    if (!hotspot_report(walk, scratch, unwind_address(&walk->state)))
        return unwind_end(walk, PROFILE_END_DEPTH_LIMIT);

    hotspot_load_code(walk, &scratch->code);
    if (hotspot_is_leaf(walk)) {
        int progress = hotspot_leave_frameless(walk, scratch);

        if (progress != UNWIND_DECLINED)
            return progress;
    } else if (hotspot_is_return_barrier(&scratch->code)) {
        uint64_t slot =
            hotspot_search(walk, scratch, hotspot_align_slot(sp + HOTSPOT_CONTINUATION_ENTRY_MIN),
                           HOTSPOT_STACK_ALIGNMENT, 1);

        return slot ? hotspot_return(walk, slot, 1) : unwind_end(walk, PROFILE_END_RUNTIME_FRAME);
    }
    return hotspot_leave_stub(walk, scratch);
}

UNWIND_FUNCTION int hotspot_step(struct walk *walk) {
    if (!walk || !hotspot_is_code(walk, walk->state.registers[ARCH_REGISTER_PC]))
        return UNWIND_DECLINED;

    struct hotspot_scratch *scratch = only_value(&hotspot_scratches);
    uint64_t pc = walk->state.registers[ARCH_REGISTER_PC];
    if (!scratch)
        return UNWIND_DECLINED;
    if (hotspot_within(hotspot_layout(walk)->interpreter, pc)) {
        int progress =
            hotspot_is_leaf(walk) ? hotspot_step_between(walk, scratch) : UNWIND_DECLINED;

        return progress != UNWIND_DECLINED ? progress : hotspot_step_interpreted(walk, scratch);
    }
    if (!hotspot_find_blob(walk, &scratch->header, pc, &scratch->blob))
        return unwind_end(walk, PROFILE_END_RUNTIME_FRAME);
    return scratch->blob.is_nmethod ? hotspot_step_compiled(walk, scratch)
                                    : hotspot_step_stub(walk, scratch);
}
