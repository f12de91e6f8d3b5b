/*
 * The JVM's record of the sampled thread. Whenever a thread leaves Java for the JVM or a native
 * method, it drops an anchor there. A call back into Java moves that anchor to its own frame.
 */
#pragma once

#include "bpf/runtime/hotspot_frame.h"

/* 0 if the JVM has none. */
UNWIND_FUNCTION uint64_t hotspot_thread(struct walk *walk) {
    if (!walk || !hotspot_layout(walk)->thread_slot)
        return 0;
    return hotspot_word(NULL, walk->thread_pointer + hotspot_layout(walk)->thread_slot);
}

/* Reads the anchor of the Java frames that the walk comes to next. False if it is not set. */
UNWIND_FUNCTION int hotspot_find_anchor(struct walk *walk, struct hotspot_anchor *anchor) {
    uint64_t thread = hotspot_thread(walk);

    if (!walk || !anchor || !thread)
        return 0;

    const struct hotspot_layout *layout = hotspot_layout(walk);
    hotspot_read(NULL, hotspot_walk(walk)->anchor ?: thread + layout->anchor, anchor,
                 sizeof(*anchor));
    /* A thread that never runs Java has something else in that place. */
    return anchor->sp && hotspot_word(NULL, thread + layout->stack_base) - anchor->sp <
                             hotspot_word(NULL, thread + layout->stack_size);
}

/* The present frame is the call stub's. */
static __always_inline void hotspot_take_older_anchor(struct walk *walk) {
    hotspot_walk(walk)->anchor = hotspot_slot(walk, hotspot_fp(walk) - HOTSPOT_FRAME_CALL_WRAPPER) +
                                 hotspot_layout(walk)->wrapper_anchor;
}

/* Whether deoptimisation is replacing one of the thread's frames. */
static __always_inline _Bool hotspot_is_unpacking(struct walk *walk) {
    uint64_t thread = hotspot_thread(walk);

    return thread && hotspot_word(NULL, thread + hotspot_layout(walk)->unpacking);
}

/* Moves to the anchored frame, unless there is none or the walk has been there. */
UNWIND_FUNCTION int hotspot_go_to_anchor(struct walk *walk, struct hotspot_scratch *scratch) {
    if (!walk || !scratch || !hotspot_find_anchor(walk, &scratch->anchor) ||
        scratch->anchor.sp <= hotspot_walk(walk)->java_sp)
        return 0;

    const struct hotspot_anchor *anchor = &scratch->anchor;
    hotspot_walk(walk)->java_sp = anchor->sp;
    hotspot_move(walk, anchor->pc ?: hotspot_slot(walk, anchor->sp - ARCH_WORD), anchor->sp,
                 anchor->fp);
    return 1;
}
