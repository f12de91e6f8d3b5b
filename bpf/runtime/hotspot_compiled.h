/* Frames of HotSpot's compiled methods. They keep no frame pointer, but have a fixed size. */
#pragma once

#include "bpf/runtime/hotspot_frame.h"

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

/* False at the depth limit. */
static __always_inline _Bool hotspot_report_compiled(struct walk *walk,
                                                     struct hotspot_scratch *scratch) {
    const struct hotspot_blob *blob = &scratch->blob;
    uint64_t pc = walk->state.registers[ARCH_REGISTER_PC];
    uint64_t address = unwind_address(&walk->state);

    /* A frame that is to be deoptimised returns to a handler, and keeps where it really is. */
    if (pc == blob->deopt_handler || pc == blob->deopt_mh_handler)
        address =
            hotspot_slot(walk, walk->state.registers[ARCH_REGISTER_SP] + blob->original_pc) - 1;
    scratch->note = (struct runtime_note){{blob->address, blob->compile_id},
                                          blob->address,
                                          address - blob->code,
                                          (HOTSPOT_COMPILED | HOTSPOT_MARK_INNERMOST) ^
                                              hotspot_walk(walk)->passed};
    hotspot_walk(walk)->passed = HOTSPOT_MARK_INNERMOST;
    return hotspot_report(walk, scratch, UNWIND_FRAME_ADDRESS(address));
}

UNWIND_FUNCTION int hotspot_step_compiled(struct walk *walk, struct hotspot_scratch *scratch) {
    if (!walk || !scratch)
        return UNWIND_ENDED;
    if (!hotspot_report_compiled(walk, scratch))
        return unwind_end(walk, PROFILE_END_DEPTH_LIMIT);

    const struct hotspot_blob *blob = &scratch->blob;
    uint64_t sp = walk->state.registers[ARCH_REGISTER_SP];
    int shape = hotspot_compiled_shape(walk, scratch);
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
