#include "daemon/engine/counters.h"

struct counters counters;

const char *const counter_event_names[EVENT_COUNT] = {
    [EVENT_PROCESS_RECORDS_LOST] = "process_records_lost",
    [EVENT_MAPPINGS_OVER_LIMIT] = "mappings_over_limit",
    [EVENT_BINARIES_LOADED] = "binaries_loaded",
    [EVENT_BINARIES_UNREADABLE] = "binaries_unreadable",
    [EVENT_TABLES_NOT_IN_KERNEL] = "tables_not_in_kernel",
    [EVENT_STACK_COPIES_DROPPED] = "stack_copies_dropped",
    [EVENT_CODE_EVENTS] = "code_events",
    [EVENT_CODE_EVENTS_MALFORMED] = "code_events_malformed",
    [EVENT_CODE_EVENTS_MISSED] = "code_events_missed",
    [EVENT_REGIONS_OVER_LIMIT] = "regions_over_limit",
    [EVENT_MAPS_STALE] = "maps_stale",
    [EVENT_MAPS_FOREIGN] = "maps_foreign",
    [EVENT_SOURCES_FAILED] = "sources_failed",
    [EVENT_RUNTIMES_REFUSED] = "runtimes_refused",
    [EVENT_RUNTIME_READS_FAILED] = "runtime_reads_failed",
    [EVENT_LATE_NAMES] = "late_names",
    [EVENT_LATE_FRAMES_OVER_LIMIT] = "late_frames_over_limit",
    [EVENT_REMARKS_OVER_LIMIT] = "remarks_over_limit",
    [EVENT_CODE_NOT_KEPT] = "code_not_kept",
    [EVENT_COUNTERS_LOST] = "block_counters_lost",
    [EVENT_COUNTERS_MALFORMED] = "block_counters_malformed",
    [EVENT_CONNECTIONS_OVER_LIMIT] = "connections_over_limit",
    [EVENT_SCOPES_OVER_LIMIT] = "scopes_over_limit",
    [EVENT_LABELS_OVER_LIMIT] = "labels_over_limit",
    [EVENT_SCOPES_UNREADABLE] = "scopes_unreadable",
    [EVENT_COLLECTIONS_LOST] = "collections_lost",
    [EVENT_SURVEYS_SKIPPED] = "surveys_skipped",
    [EVENT_SURVEYS_LOST] = "surveys_lost",
};
