/* One attempt at the stacks of some of a process's threads. All of this blocks, and runs in a job.
 */
#pragma once

#include "daemon/monitor/request.h"
#include "daemon/sampler/sampler.h"

enum sighting_result {
    SIGHTING_NOT_TRIED, /* the round was full */
    SIGHTING_TAKEN,
    SIGHTING_MOVING,
    SIGHTING_GONE,
    SIGHTING_FAILED,
};

struct sighting {
    pid_t tid;
    enum sighting_result result;
    const char *state; /* constant; NULL if the thread was not seen */
    bool blocked;
    char name[COLLECTOR_COMM_SIZE];
    struct taken *taken; /* the caller's */
};

/* Fills in sightings that have only their `tid`, until the round is full. */
void round_run(const struct target *target, struct sighting *sightings, size_t n_sightings);
