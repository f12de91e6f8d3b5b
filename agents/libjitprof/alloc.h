/* SPDX-License-Identifier: MIT */
/* Handing a sampled allocation to the collector, for the library and the agents. */
#pragma once

#include <jitprof/wire.h>
#include <string.h>

#include "agents/libjitprof/arch/arch.h"

#define ALLOC_INTERVAL (UINT32_C(256) << 10)

/* The collector leaves out the frame that this is part of. */
__attribute__((always_inline)) static inline void
alloc_report(const struct jitprof_wire_allocation *allocation) {
    arch_wait_with(JITPROF_WIRE_NO_PID, allocation);
}
