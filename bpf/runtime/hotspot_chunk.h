/*
 * The frames of a virtual thread that are in the heap. When it resumes, the JVM brings back only
 * its newest frames, and the oldest of those returns to a barrier that fetches more. The rest lie
 * in a list of stack chunks, much as on a stack, but interpreted frames count words from where
 * they used to hold addresses. After the last comes the frame that entered the continuation.
 */
#pragma once

#include "bpf/runtime/hotspot_compiled.h"
#include "bpf/runtime/hotspot_interpreted.h"
#include "bpf/runtime/hotspot_thread.h"

/* Where a ContinuationEntry, which is in that frame, has its Continuation. */
#define HOTSPOT_ENTRY_CONTINUATION (2 * ARCH_WORD)
/* A return address and a frame pointer, which lie under a frame. */
#define HOTSPOT_LINK_SIZE (2 * ARCH_WORD)

/* The object that a field's value refers to. */
UNWIND_FUNCTION uint64_t hotspot_object(struct walk *walk, uint64_t value) {
    if (!walk)
        return 0;

    const struct hotspot_chunks *chunks = &hotspot_layout(walk)->chunks;
    if (chunks->pointers == HOTSPOT_COLOURED)
        return hotspot_uncolour(value);
    if (chunks->pointers == HOTSPOT_COMPRESSED)
        return (uint32_t)value ? chunks->base + ((uint64_t)(uint32_t)value << chunks->shift) : 0;
    return value;
}

/* `sp` is where the frame's callee begins, and `own_sp` is above that callee's locals. */
UNWIND_FUNCTION int hotspot_move_in_chunk(struct walk *walk, uint64_t sp, uint64_t own_sp) {
    if (!walk)
        return UNWIND_ENDED;

    uint64_t link = sp - HOTSPOT_LINK_SIZE;
    uint64_t fp = link + hotspot_slot(walk, link) * ARCH_WORD;
    return hotspot_move(walk, hotspot_slot(walk, link + ARCH_WORD), own_sp, fp);
}

/* Goes on in the chunk that the field at `address` refers to, or at the entry if that is null. */
UNWIND_FUNCTION int hotspot_follow_chunk(struct walk *walk, uint64_t address) {
    uint64_t value;

    if (!walk)
        return UNWIND_ENDED;
    if (!hotspot_read(NULL, address, &value, sizeof(value)))
        return unwind_end(walk, PROFILE_END_RUNTIME_FRAME);

    const struct hotspot_chunks *chunks = &hotspot_layout(walk)->chunks;
    struct hotspot_walk *state = hotspot_walk(walk);
    uint64_t chunk = hotspot_object(walk, value);
    if (!chunk && state->chunk) {
        state->chunk = 0;
        return hotspot_move(walk, hotspot_word(NULL, chunks->entry_return), state->entry, 0);
    }

    /* A concurrent collector mends pointers lazily, so this may be where the chunk used to be. */
    _Bool fresh = chunks->stale_mask && !(value & hotspot_word(NULL, chunks->stale_mask));
    if (!chunk || (!fresh && hotspot_object(walk, hotspot_slot(walk, chunk + chunks->owner)) !=
                                 state->continuation))
        return unwind_end(walk, PROFILE_END_RUNTIME_FRAME);

    uint64_t stack = chunk + chunks->stack;
    uint64_t sp = stack + (uint64_t)(uint32_t)hotspot_slot(walk, chunk + chunks->sp) * ARCH_WORD;
    state->chunk = chunk;
    state->chunk_end =
        stack + (uint64_t)(uint32_t)hotspot_slot(walk, chunk + chunks->bottom) * ARCH_WORD;
    return hotspot_move_in_chunk(walk, sp, sp);
}

/* The present frame is the barrier, or a stub that brings frames back. */
UNWIND_FUNCTION int hotspot_enter_heap(struct walk *walk) {
    if (!walk)
        return UNWIND_ENDED;

    const struct hotspot_layout *layout = hotspot_layout(walk);
    struct hotspot_walk *state = hotspot_walk(walk);
    uint64_t thread = layout->chunks.barrier ? hotspot_thread(walk) : 0;
    if (!thread)
        return unwind_end(walk, PROFILE_END_RUNTIME_FRAME);

    uint64_t pc = walk->state.registers[ARCH_REGISTER_PC];
    state->entry = hotspot_word(
        NULL, thread + hotspot_entry_offset(hotspot_word(NULL, layout->chunks.barrier)));
    /* A thread that yields anchors at the entry while it adds the frames just walked to a chunk. */
    _Bool freezing =
        pc == layout->chunks.barrier && hotspot_word(NULL, thread + layout->anchor) == state->entry;
    /* The entry is the innermost continuation's, and this may be an outer one. */
    if (freezing || state->entry < walk->state.registers[ARCH_REGISTER_SP])
        return unwind_end(walk, PROFILE_END_RUNTIME_FRAME);
    state->continuation = hotspot_slot(walk, state->entry + HOTSPOT_ENTRY_CONTINUATION);
    return hotspot_follow_chunk(walk, state->continuation + layout->chunks.tail);
}

static __always_inline int hotspot_step_frozen_interpreted(struct walk *walk,
                                                           struct hotspot_scratch *scratch) {
    uint64_t end = hotspot_walk(walk)->chunk_end;
    uint64_t fp = hotspot_fp(walk);

    if (fp <= walk->state.registers[ARCH_REGISTER_SP] || fp >= end)
        return unwind_end(walk, PROFILE_END_RUNTIME_FRAME);

    int failure =
        hotspot_report_method(walk, scratch, hotspot_slot(walk, fp - HOTSPOT_FRAME_METHOD),
                              hotspot_slot(walk, fp - HOTSPOT_FRAME_BYTECODE));
    if (failure)
        return unwind_end(walk, failure);
    if (fp + (hotspot_slot(walk, fp - HOTSPOT_FRAME_LOCALS) + 1) * ARCH_WORD >= end)
        return hotspot_move(walk, 0, end, 0);
    return hotspot_move_in_chunk(walk, fp + HOTSPOT_LINK_SIZE,
                                 fp + hotspot_slot(walk, fp - HOTSPOT_FRAME_SENDER_SP) * ARCH_WORD);
}

UNWIND_FUNCTION int hotspot_step_frozen(struct walk *walk, struct hotspot_scratch *scratch) {
    if (!walk || !scratch)
        return UNWIND_ENDED;

    const struct hotspot_layout *layout = hotspot_layout(walk);
    uint64_t pc = walk->state.registers[ARCH_REGISTER_PC];
    uint64_t sp = walk->state.registers[ARCH_REGISTER_SP];
    if (sp + HOTSPOT_LINK_SIZE >= hotspot_walk(walk)->chunk_end)
        return hotspot_follow_chunk(walk, hotspot_walk(walk)->chunk + layout->chunks.parent);
    if (hotspot_within(layout->interpreter, pc))
        return hotspot_step_frozen_interpreted(walk, scratch);
    if (!hotspot_find_blob(walk, &scratch->header, pc, &scratch->blob) || !scratch->blob.frame_size)
        return unwind_end(walk, PROFILE_END_RUNTIME_FRAME);
    if (scratch->blob.is_nmethod && !hotspot_report_compiled(walk, scratch))
        return unwind_end(walk, PROFILE_END_DEPTH_LIMIT);
    sp += scratch->blob.frame_size;
    return hotspot_move_in_chunk(walk, sp, sp);
}
