/* Everything that the monitor opens at start for the engine, which could open none of it. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "bpf/collector.h"

/* A CPU that is offline has no events (-1) and no ring. */
struct grant_cpu {
    int ticks;      /* the perf event that runs the collector; it starts disabled */
    int sideband;   /* the one that reports mmap, fork, exec and exit */
    void *ring;     /* the latter's buffer: a control page, then GRANT_SIDEBAND_SIZE bytes */
    uint64_t spell; /* its cpu_spell() from before they were opened */
};

#define GRANT_SIDEBAND_SIZE (128U << 10)

struct grant {
    struct collector_bpf *collector;
    uint64_t kernel_bytes; /* what the maps and buffers take */
    GArray *cpus;          /* of struct grant_cpu, for each CPU that there can be */
    char *scope;           /* the sampled cgroup as /proc/PID/cgroup spells it, or NULL */
    int listener;
    int store;
    int monitor; /* takes requests (request.h); its end of file tells the engine to stop */
    gid_t group; /* whose members see everything, or -1 */
};
