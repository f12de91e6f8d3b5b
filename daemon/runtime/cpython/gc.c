/* CPython's collector of cycles, which shows neither phases nor the size of the heap. */
#include "daemon/runtime/cpython/cpython.h"

#define GENERATIONS .names = {"generation 0", "generation 1", "generation 2"}
#define REASON_SHUTDOWN 1

const struct gc_point cpython_gc_points[] = {
    {"gc__start", GC_BEGIN, GC_AT_USDT, GENERATIONS},
    {"gc__done", GC_END, GC_AT_USDT},

    {"gc_collect_main", GC_BEGIN, GC_REGISTER(ARGUMENT_2, 4), GENERATIONS, .plan = 1,
     .before = "3.13"},
    /*
     * Here it may still find nothing to do. Once it has chosen a generation it runs the callbacks,
     * except at shutdown.
     */
    {"gc_collect_main", GC_BEGIN, GC_REGISTER(ARGUMENT_3, 4), .flags = GC_IN_FRAME,
     .names = {[REASON_SHUTDOWN] = "generation 2"}, .plan = 1, .since = "3.13"},
    {"invoke_gc_callback", GC_NAME, GC_REGISTER(ARGUMENT_3, 4), GENERATIONS, .plan = 1,
     .since = "3.13"},
    {"gc_collect_main", GC_END, GC_AT_EXITS, .flags = GC_IN_FRAME, .plan = 1},
    {0},
};
