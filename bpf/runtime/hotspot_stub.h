/* Frames of HotSpot's stubs and adapters. */
#pragma once

#include "bpf/runtime/hotspot_chunk.h"

/* How the name of an adapter's blob starts: "I2C/C2I ". */
#define HOTSPOT_ADAPTER_NAME 0x204932432f433249
/* What the nmethod entry barrier pushes between its return address and its frame. */
#define HOTSPOT_ENTRY_BARRIER_MARK UINT64_MAX
/* How far the stub by which native code calls Java extends around its call. */
#define HOTSPOT_CALL_STUB_REACH 256

/* Declines unless the thread's anchor is this stub's frame, or deoptimisation is moving it. */
UNWIND_FUNCTION int hotspot_leave_anchored(struct walk *walk, struct hotspot_scratch *scratch) {
    if (!walk || !scratch || !scratch->blob.frame_size)
        return UNWIND_DECLINED;

    const struct hotspot_anchor *anchor = &scratch->anchor;
    _Bool unpacking = !hotspot_walk(walk)->anchor && hotspot_is_unpacking(walk);
    _Bool anchored = hotspot_find_anchor(walk, &scratch->anchor) &&
                     (anchor->sp == walk->state.registers[ARCH_REGISTER_SP] ||
                      hotspot_blob_at(walk, anchor->pc) == scratch->blob.address);
    if (!anchored && (!unpacking || hotspot_is_leaf(walk)))
        return unpacking ? unwind_end(walk, PROFILE_END_RUNTIME_FRAME) : UNWIND_DECLINED;

    /* JDK 25 lifts the anchor while it unpacks, but by then the stub has set the frame pointer. */
    uint64_t slot =
        anchored ? anchor->sp + scratch->blob.frame_size - ARCH_WORD : hotspot_fp(walk) + ARCH_WORD;
    /* Frames are filled in from the oldest on, and until then they all have the same pc. */
    if (unpacking)
        hotspot_walk(walk)->skeleton_pc = hotspot_slot(walk, slot);
    return hotspot_return(walk, slot, 1);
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
    const struct hotspot_layout *layout = hotspot_layout(walk);
    uint64_t pc = walk->state.registers[ARCH_REGISTER_PC];

    /* As a return address the barrier is no frame: it stands in for those in the heap. */
    hotspot_load_code(walk, &scratch->code);
    if (!hotspot_is_leaf(walk) && !scratch->blob.frame_size &&
        hotspot_is_return_barrier(&scratch->code))
        return hotspot_enter_heap(walk);

    hotspot_note_stub(walk, scratch);
    if (!hotspot_report(walk, scratch, unwind_address(&walk->state)))
        return unwind_end(walk, PROFILE_END_DEPTH_LIMIT);
    if (hotspot_within(layout->chunks.stubs, pc))
        return hotspot_enter_heap(walk);
    if (pc == layout->call_stub_return)
        hotspot_take_older_anchor(walk);

    int progress = hotspot_leave_anchored(walk, scratch);
    if (progress == UNWIND_DECLINED && hotspot_is_leaf(walk))
        progress = hotspot_leave_frameless(walk, scratch);
    return progress != UNWIND_DECLINED ? progress : hotspot_leave_stub(walk, scratch);
}
