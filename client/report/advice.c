#include "client/report/advice.h"

#include <inttypes.h>

#include "client/gc/collections.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

static void warn_of_samples(const struct query *query, const struct measure *measure,
                            const struct selection *selection, const char *covered) {
    const struct counters *counters = &query->counters;

    if (counters->unmapped_comm)
        log_line("warning: %s (pid %" PRIu32 ") runs generated code that nothing names. Have its "
                 "runtime write a perf map or a jitdump, or announce the code with libjitprof.",
                 counters->unmapped_comm, counters->unmapped_pid);
    if (counters->samples == 0 && query->selected_ns)
        log_line("no sample in %s passes through a name that --focus matches; "
                 "`--native all --threshold 0` lists the names",
                 covered);
    else if (counters->samples == 0 && selection->filter.since > clock_read(CLOCK_REALTIME))
        log_line("no samples in %s, which is still to come; for a time before today, give its date",
                 covered);
    else if (counters->samples == 0 && measure->option)
        log_line("no samples of %s in %s; only `jitprof-attach %s PID` and `jitprof-run %s -- "
                 "COMMAND` record them",
                 measure->noun, covered, measure->option, measure->option);
    else if (counters->samples == 0)
        log_line("no samples in %s; %s", covered,
                 selection_has_selector(selection) && !selection->all
                     ? "see what there is with `--all --by process` in place of the selectors"
                     : "only time on a CPU is sampled, so record a busy process with "
                       "`jitprof-attach PID` or `jitprof-run -- COMMAND`");
}

static void warn_if_unwatched(const struct collections *collections, const char *covered) {
    bool watched = false;

    for (guint i = 0; i < collections->subjects->len; i++)
        watched |= ((const struct gc_subject *)collections->subjects->pdata[i])->watched;
    if (!watched)
        log_line("no collector was watched in %s; `jitprof-attach --gc PID` and `jitprof-run --gc "
                 "-- COMMAND` watch those of V8, HotSpot, Dart and CPython, and any that reports "
                 "through libjitprof",
                 covered);
}

void advice_give(const struct gathered *gathered, const struct selection *selection,
                 const char *covered) {
    hints_warn(gathered->hints);
    query_warn(gathered->query);
    if (gathered->collections)
        collections_warn(gathered->collections);
    if (gathered->collections && gathered->kind == PROFILE_KIND_GC)
        warn_if_unwatched(gathered->collections, covered);
    else
        warn_of_samples(gathered->query, &measures[gathered->kind], selection, covered);
}
