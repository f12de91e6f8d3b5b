/* The quality of the selected samples: how stacks ended, and how frames were found and named. */
#pragma once

#include <glib.h>

#include "lib/profile/reader.h"

/* Start it zeroed. It owns its members. */
struct counters {
    uint64_t samples;
    uint64_t weight; /* their sum, in the unit of their kind */
    uint64_t complete_samples;
    uint64_t ends[PROFILE_END_COUNT];
    uint64_t one_frame[PROFILE_END_COUNT];

    /* These are whole only after counters_finish(). */
    uint64_t frames;
    uint64_t walkers[PROFILE_WALKER_COUNT];
    uint64_t unnamed[PROFILE_UNNAMED_COUNT];

    /* The first process that ran generated code with no code map and no known runtime. */
    char *unmapped_comm; /* or NULL */
    uint32_t unmapped_pid;

    GArray *facts;  /* by frame */
    GArray *stacks; /* the current table of stacks, with the samples of each */
};

void counters_add(struct counters *counters, const struct profile_batch *batch);
void counters_finish(struct counters *counters);
void counters_clear(struct counters *counters);
