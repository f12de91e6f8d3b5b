#include "client/render/measure.h"

#include "client/command/times.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#define IN_TIME                                                                                    \
    .whole = "time", .unit = "ns", .folded_scale = NS_PER_US, .format = times_format_span
#define IN_BYTES .whole = "memory", .unit = "bytes", .folded_scale = 1, .format = text_bytes

const struct measure measures[PROFILE_KIND_COUNT] = {
    [PROFILE_KIND_CPU] = {NULL, "Profile", "CPU time", IN_TIME, .key = "cpu"},
    [PROFILE_KIND_OFF_CPU] = {"--off-cpu", "Off-CPU profile", "blocked time", IN_TIME,
                              .key = "blocked"},
    [PROFILE_KIND_ALLOC] = {"--alloc", "Allocation profile", "allocations", IN_BYTES,
                            .key = "allocated"},
    [PROFILE_KIND_GC] = {"--gc", "Collection triggers", "collection time", IN_TIME,
                         .key = "collection"},
};
