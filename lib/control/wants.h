/*
 * What a recording can want beside CPU samples: a bit for each enum profile_kind, and those below.
 * Some of them turn on libjitprof's switches.
 */
#pragma once

#include <jitprof/collector.h>

#include "lib/profile/vocabulary.h"

#define WANT_OFF_CPU (1U << PROFILE_KIND_OFF_CPU)
#define WANT_GC (1U << PROFILE_KIND_GC)
#define WANT_ALLOC (1U << PROFILE_KIND_ALLOC)
#define WANT_HEAP (1U << 16)
#define WANT_MARKING (1U << 17)
#define WANTS_OF_COLLECTORS (WANT_GC | WANT_HEAP | WANT_MARKING)
#define WANTS_ALL (PROFILE_KINDS_ALL | WANTS_OF_COLLECTORS)

static inline unsigned wants_of_switch(enum jitprof_switch which) {
    return which == JITPROF_GC ? WANT_GC : which == JITPROF_HEAP ? WANT_HEAP : WANT_MARKING;
}

static inline unsigned wants_switches(unsigned wants) {
    return (wants & WANT_GC ? JITPROF_GC : 0) | (wants & WANT_HEAP ? JITPROF_HEAP : 0) |
           (wants & WANT_MARKING ? JITPROF_MARKING : 0);
}
