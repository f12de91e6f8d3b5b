/* The uprobes on the allocators of one binary, in one pid. They outlast an exec. */
#pragma once

#include "daemon/process/process.h"

/* Counted. */
struct probes {
    uint64_t inode;
    bool of_v8; /* and not of malloc's family */
    bool pending;
    int error; /* of the first that could not be placed */
    uid_t uid;
    int links[ALLOC_PROBE_NONE];
};

/* Whether a mapping of a loaded binary holds V8's sampler, or else malloc. */
bool probes_fit(const struct mapping *mapping, struct placement found, bool of_v8);

/* Starts a job that places them. It borrows `program` only for the call. */
struct probes *probes_place(const struct process *process, const struct mapping *mapping,
                            struct placement found, bool of_v8, int program);

/* The last reference removes them. */
void probes_unref(void *probes);
