/*
 * Finds the files that a process names its code in, and reads what is new in them before its
 * samples are resolved. A process that gets no samples costs nothing.
 */
#pragma once

#include <glib.h>

#include "daemon/process/procfs.h"
#include "daemon/store/store.h"

struct process;

enum feed_kind {
    FEED_JITDUMP,
    FEED_PERF_MAP,
    FEED_REGISTRY,
    FEED_SOCKET,
    FEED_RUNTIME,
    FEED_KIND_COUNT,
};

extern const char *const feed_kind_names[FEED_KIND_COUNT];

struct feed {
    GPtrArray *followed;
    GArray *leads;  /* files that have yet to be looked at */
    int tmp;        /* the process's /tmp, or -1 */
    unsigned kinds; /* a bit for each enum feed_kind that it has had */
    bool reading;
    bool curious; /* it has generated code, so files that it does not show us are looked for */
    bool lacking; /* it has run generated code that had no name */
    bool refused_map;
    uint64_t fresh;        /* everything written before this has been applied */
    uint64_t dumped_until; /* the time of the dump's latest record */
    uint64_t first_search;
    uint64_t next_probe;  /* for a perf map */
    uint64_t next_search; /* of its mappings and descriptors */
};

void feed_init(struct store *store);
void feed_clear(struct feed *feed, uid_t uid);

/* Takes note of a mapping that may be there to show us a dump or a registry. */
void feed_offer_mapping(struct feed *feed, const struct procfs_mapping *mapped);

/* May take over a memfd that came over the socket, for whichever of the pid's images made it. */
void feed_offer_registry(struct process *newest, uid_t sender, int *fd);

/* A new descriptor of the jitdump that struct code knows by `number`, for a job to close, or -1. */
int feed_open_dump(const struct process *process, uint32_t number);

/* Whether it has one that can be read, or files that are yet to be looked at. */
bool feed_may_have_registry(const struct feed *feed);

/* Makes the feed curious, and the next reading look everywhere. */
void feed_search_soon(struct process *process);

/*
 * Whether the code map has all that the process, and its parent until the fork, had written by
 * `time`. If not, it starts a job.
 */
bool feed_is_fresh(struct process *process, uint64_t time);
