/* The timers and tracers that every collector of HotSpot's keeps, whether or not it logs. */
#include "daemon/runtime/hotspot/hotspot.h"

/* In a GCHeapSummary, after its vtable and the three bounds of its space. */
#define SUMMARY_USED 32

#define BY_NAME(more) GC_REGISTER(ARGUMENT_2, 8), .flags = GC_TEXT | (more)

const struct gc_point hotspot_gc_points[] = {
    /* A whole collection in one pause. Its tracer tells which kind it was. */
    {"_ZN10STWGCTimer17register_gc_startE", GC_BEGIN, .flags = GC_BY_PROXY},
    {"_ZN13YoungGCTracer18report_gc_end_implE", GC_END, .names = {"young"}},
    {"_ZN11OldGCTracer18report_gc_end_implE", GC_END, .names = {"full"}},
    {"_ZN17ParallelOldTracer18report_gc_end_implE", GC_END, .names = {"full"}, .optional = true},
    /* The serial collector logs one even if it gives up before its timer starts. */
    {"_ZN16DefNewGeneration7collectE", GC_BEGIN, .flags = GC_BY_PROXY, .optional = true},
    {"_ZN16DefNewGeneration7collectE", GC_END, GC_AT_EXITS, .names = {"young"}, .optional = true},
    /* The pauses of a concurrent cycle, and what lies between them. */
    {"_ZN7GCTimer23register_gc_pause_startE", GC_BEGIN, BY_NAME(GC_BY_PROXY)},
    {"_ZN7GCTimer21register_gc_pause_endE", GC_END},
    {"_ZN17ConcurrentGCTimer28register_gc_concurrent_startE", GC_BEGIN, BY_NAME(GC_CONCURRENT)},
    {"_ZN17ConcurrentGCTimer26register_gc_concurrent_endE", GC_END},

    {"_ZN7GCTimer23register_gc_phase_startE", GC_PHASE_IN, BY_NAME(0)},
    {"_ZN7GCTimer21register_gc_phase_endE", GC_PHASE_OUT},
    {"_ZNK8GCTracer22report_gc_heap_summaryE", GC_SUMMARY,
     .operand = {ARCH_REGISTER_ARGUMENT_3, 8, SUMMARY_USED}, .flags = GC_MEMORY, .optional = true},
    /* The thread that wants a collection holds the heap's lock from the first to the second. */
    {"_ZN15VM_GC_Operation13doit_prologueEv", GC_ASKING, GC_AT_EXITS, GC_REGISTER(RESULT, 1),
     .optional = true},
    {"_ZN15VM_GC_Operation13doit_epilogueEv", GC_ASKED, .optional = true},
    {0},
};
