/* Works out when threads were in their scopes, from runs of samples that have them. */
#pragma once

#include "client/gc/collections.h"

struct scope_run {
    const struct gc_subject *subject;
    uint32_t tid;
    const char *thread, *name;
    uint64_t start, end;
};

struct scope_runs {
    struct collections *collections; /* borrowed; it owns the strings */
    GArray *runs;                    /* a scope comes before those inside it */
    GHashTable *threads;
    GArray *innermost; /* by stack: the node of its innermost scope, or 0 */
};

struct scope_runs scope_runs_make(struct collections *collections);
void scope_runs_clear(struct scope_runs *runs);

/* After `collections` has had the batch. */
void scope_runs_add(struct scope_runs *runs, const struct profile_batch *batch);
