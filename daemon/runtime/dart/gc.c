/* A collection of Dart's, up to where --verbose_gc prints its line. */
#include "daemon/runtime/dart/dart.h"

#define HEAP_STATS 0x518 /* in 3.12; the probe checks what it finds there */

const struct gc_point dart_gc_points[] = {
    {"dart::Scavenger::Scavenge", GC_BEGIN, .names = {"scavenge"}},
    {"dart::PageSpace::CollectGarbage", GC_BEGIN, .names = {"old space"}},
    {"dart::Heap::PrintStats", GC_END_DART, .operand = {ARCH_REGISTER_ARGUMENT_1, 8, HEAP_STATS},
     .names = {"scavenge", "evacuate", "start concurrent mark", "mark-sweep", "mark-compact"}},
    {"dart::GCMarker::StartConcurrentMark", GC_PHASE, .names = {"mark"}, .optional = true},
    {"dart::GCMarker::MarkObjects", GC_PHASE, .names = {"mark"}, .optional = true},
    {"dart::PageSpace::CollectGarbageHelper", GC_PHASE, GC_AFTER_CALLS, .names = {"sweep"},
     .callee = "dart::GCMarker::MarkObjects", .optional = true},
    {"dart::PageSpace::Compact", GC_PHASE, .names = {"compact"}, .optional = true},
    {0},
};
