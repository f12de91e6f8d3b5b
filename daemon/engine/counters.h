/* What the engine has counted since it started. Only the loop's thread touches it. */
#pragma once

#include <stdint.h>

#include "lib/profile/vocabulary.h"

/* Things that cost no sample, but may cost names or callers. */
enum counter_event {
    EVENT_PROCESS_RECORDS_LOST,
    EVENT_CHILDREN_NOT_RECORDED,
    EVENT_CPUS_SAMPLED_LATE,
    EVENT_MAPPINGS_OVER_LIMIT,
    EVENT_BINARIES_LOADED,
    EVENT_BINARIES_UNREADABLE,
    EVENT_TABLES_NOT_IN_KERNEL,
    EVENT_STACK_COPIES_DROPPED,
    EVENT_CODE_EVENTS,
    EVENT_CODE_EVENTS_MALFORMED,
    EVENT_CODE_EVENTS_MISSED,
    EVENT_REGIONS_OVER_LIMIT,
    EVENT_WAITS_OVER_LIMIT,
    EVENT_WAITS_UNREADABLE,
    EVENT_MAPS_STALE,
    EVENT_MAPS_FOREIGN,
    EVENT_ANNOUNCEMENTS_FOREIGN,
    EVENT_SOURCES_FAILED,
    EVENT_OFFERS_OVER_LIMIT,
    EVENT_RUNTIMES_REFUSED,
    EVENT_RUNTIME_READS_FAILED,
    EVENT_LATE_NAMES,
    EVENT_LATE_FRAMES_OVER_LIMIT,
    EVENT_REMARKS_OVER_LIMIT,
    EVENT_CODE_NOT_KEPT,
    EVENT_COUNTERS_LOST,
    EVENT_COUNTERS_MALFORMED,
    EVENT_CONNECTIONS_OVER_LIMIT,
    EVENT_READS_DEFERRED,
    EVENT_COMMANDS_OVER_LIMIT,
    EVENT_BINARIES_OVER_LIMIT,
    EVENT_COLLECTORS_OVER_LIMIT,
    EVENT_NAMES_CUT,
    EVENT_ALLOCATIONS_LOST,
    EVENT_ALLOCATORS_NOT_PROBED,
    EVENT_SCOPES_OVER_LIMIT,
    EVENT_LABELS_OVER_LIMIT,
    EVENT_SCOPES_UNREADABLE,
    EVENT_COLLECTIONS_LOST,
    EVENT_COLLECTION_STACKS_LOST,
    EVENT_SURVEYS_SKIPPED,
    EVENT_SURVEYS_LOST,
    EVENT_COMPILATIONS_NOT_KEPT,
    EVENT_COUNT,
};

struct counters {
    uint64_t other_samples; /* of kinds but CPU time, which the collector does not count */
    uint64_t backlog_full;  /* samples dropped, like the next two */
    uint64_t too_many_processes;
    uint64_t no_segment;
    uint64_t finished_by_daemon;
    uint64_t ends[PROFILE_END_COUNT];
    uint64_t one_frame[PROFILE_END_COUNT];
    uint64_t frames[PROFILE_WALKER_COUNT];
    uint64_t unnamed[PROFILE_UNNAMED_COUNT];
    uint64_t events[EVENT_COUNT];
};

extern struct counters counters;
extern const char *const counter_event_names[EVENT_COUNT];
