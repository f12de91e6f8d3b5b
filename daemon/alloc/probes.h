/* The probes on the allocators of one binary, in one pid. */
#pragma once

#include "daemon/probe/uprobes.h"
#include "daemon/process/process.h"

struct probes {
    uint64_t inode;
    int error; /* -EINPROGRESS until they are placed */
    struct uprobes *uprobes;
};

/* Whether a mapping of a loaded binary holds V8's sampler, or else malloc. */
bool probes_fit(const struct mapping *mapping, struct placement found, bool of_v8);

/* Starts to place them. NULL past the user's quota. */
struct probes *probes_place(const struct process *process, const struct mapping *mapping,
                            struct placement found, bool of_v8);

void probes_remove(void *data);
