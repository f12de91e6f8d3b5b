/*
 * The runtimes whose frames the collector reads. Each has a file here, and a case in some of the
 * hooks. It finds its layout in walk->process.layout, and may keep state in walk->runtime_state.
 */
#pragma once

#include "bpf/runtime/cpython.h"
#include "bpf/runtime/dart.h"
#include "bpf/runtime/hotspot.h"
#include "bpf/runtime/jsc.h"
#include "bpf/runtime/v8.h"

/* Takes a whole step for code that only its runtime can unwind, or returns UNWIND_DECLINED. */
static __always_inline int runtime_step(struct walk *walk) {
    switch (ARCH_READER(walk->process.runtime)) {
    case RUNTIME_DART:
        return dart_step(walk);
    case RUNTIME_CPYTHON:
        return cpython_step(walk);
    case RUNTIME_HOTSPOT:
        return hotspot_step(walk);
    default:
        return UNWIND_DECLINED;
    }
}

/* Reports a frame that the walker is about to leave by `rule`. False at the depth limit. */
UNWIND_FUNCTION int runtime_report(struct walk *walk, uint64_t frame,
                                   const struct unwind_rule *rule) {
    if (!walk || !rule)
        return 0;
    switch (ARCH_READER(walk->process.runtime)) {
    case RUNTIME_DART:
        return dart_report(walk, frame);
    case RUNTIME_V8:
        return v8_report(walk, frame, rule);
    case RUNTIME_CPYTHON:
        return cpython_report(walk, frame, rule);
    case RUNTIME_JSC:
        return jsc_report(walk, frame, rule);
    default:
        return walk_report(walk, frame);
    }
}

/* After a walk that ended short of the root, reports what frames the runtime still knows of. */
static __always_inline void runtime_salvage(struct walk *walk) {
    if (ARCH_READER(walk->process.runtime) == RUNTIME_CPYTHON)
        cpython_salvage(walk);
    else if (ARCH_READER(walk->process.runtime) == RUNTIME_HOTSPOT)
        hotspot_salvage(walk);
}
