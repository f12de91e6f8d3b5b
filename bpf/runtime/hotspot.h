/*
 * Steps through HotSpot's code cache. Compiled code keeps no frame pointer, but its blob gives the
 * size of its frame; the interpreter and most stubs keep one. Native frames, the JVM's own among
 * them, are the walker's, which comes back here with the exact stack and frame pointers.
 */
#pragma once

#include "bpf/runtime/hotspot_stub.h"

UNWIND_FUNCTION int hotspot_step(struct walk *walk) {
    if (!walk)
        return UNWIND_DECLINED;

    struct hotspot_walk *state = hotspot_walk(walk);
    uint64_t pc = walk->state.registers[ARCH_REGISTER_PC];
    struct hotspot_scratch *scratch =
        state->chunk || hotspot_is_code(walk, pc) ? only_value(&hotspot_scratches) : NULL;
    if (!scratch)
        return UNWIND_DECLINED;
    if (state->chunk)
        return hotspot_step_frozen(walk, scratch);

    state->java_sp = walk->state.registers[ARCH_REGISTER_SP];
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

static long hotspot_salvage_step(uint32_t index, void *unused) {
    struct walk *walk = only_value(&walks);

    if (!walk)
        return 1;
    if (walk->progress == UNWIND_GO_ON) {
        walk->progress = hotspot_step(walk);
        return walk->progress == UNWIND_ENDED;
    }
    walk->progress = UNWIND_GO_ON;
    return !hotspot_go_to_anchor(walk, only_value(&hotspot_scratches));
}

/* Native code that cannot be unwound hides its machine callers, but need not hide the Java ones. */
static __always_inline void hotspot_salvage(struct walk *walk) {
    if (walk->sample.end != PROFILE_END_DEPTH_LIMIT && !hotspot_walk(walk)->chunk)
        bpf_loop(COLLECTOR_DEPTH_MAX, hotspot_salvage_step, NULL, 0);
}
