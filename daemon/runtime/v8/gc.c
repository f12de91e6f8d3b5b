/* A pause of V8's, from where it collects to where --trace-gc prints its line. */
#include "daemon/runtime/v8/v8.h"

#define INTERNAL "_ZN2v88internal"
#define PHASE(function, name)                                                                      \
    { INTERNAL "20MarkCompactCollector" function, GC_PHASE, .names = {name}, .optional = true }
#define SIZE(function, role)                                                                       \
    {                                                                                              \
        INTERNAL "8GCTracer" function, role, GC_AFTER_CALLS, GC_REGISTER(RESULT, 8),               \
            .callee = INTERNAL "4Heap13SizeOfObjectsEv", .optional = true                          \
    }

const struct gc_point v8_gc_points[] = {
    {INTERNAL "4Heap24PerformGarbageCollectionE", GC_BEGIN, GC_REGISTER(ARGUMENT_2, 4),
     .names = {"scavenge", "mark-compact", "minor mark-sweep"}},
    {INTERNAL "8GCTracer19StopObservablePauseE", GC_END},
    SIZE("16StartInSafepointE", GC_BEFORE),
    SIZE("15StopInSafepointE", GC_AFTER),
    PHASE("15MarkLiveObjectsEv", "mark"),
    PHASE("22ClearNonLiveReferencesEv", "clear"),
    PHASE("5SweepEv", "sweep"),
    PHASE("8EvacuateEv", "compact"),
    PHASE("6FinishEv", "finish"),
    {0},
};
