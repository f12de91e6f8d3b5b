/*
 * A file that a process writes names into, followed as it grows. The file is hostile.
 *
 * Constructors do no I/O and take over the descriptor. Reading may block, so it runs in a job, one
 * at a time for each source.
 */
#pragma once

#include "daemon/codemap/event.h"

#define SOURCE_BATCH_MAX 4096 /* events in one read, roughly, so that memory stays flat */

struct source_batch {
    GArray *events; /* from code_events_new(); reading appends, in the order of writing */
    bool more;      /* the file already holds more */
    bool stale;     /* this read found that an earlier process left the file, and skipped that */
    bool withdrawn; /* the file has been removed and emptied, and an event unloads its code */
    uint64_t malformed; /* lines or records that were skipped */
    uint64_t missed;    /* events that the writer dropped, or overwrote before they were read */
    GPtrArray *reports; /* of GBytes, made if need be: a registry's records from a collector */
    unsigned switches;  /* set by the caller: those that a registry is to have on */
};

struct source {
    /* Returns 0, or -errno if the source is of no more use. */
    int (*read)(struct source *source, struct source_batch *batch);
    void (*free)(struct source *source);
};

/* The first `stale_size` bytes are an earlier process's, unless they are written again. */
struct source *perfmap_source_new(int fd, uint64_t stale_size);
struct source *jitdump_source_new(int fd);

/* Has a map that may be buffered also read its writer's buffer. Takes over `memory`, or -errno. */
bool perfmap_may_be_buffered(uint64_t size);
void perfmap_read_ahead(struct source *source, int memory, uint64_t heap);

/* A new descriptor of the dump, if its code is still what `number` stands for, or else -1. */
int jitdump_duplicate(const struct source *source, uint32_t number);

/*
 * A libjitprof registry. `forked` is when the process was created: if the registry is older, it is
 * an ancestor's, and only what was announced before then is read.
 */
struct source *registry_source_new(int fd, uint64_t forked);

/* Whether the file starts as one of these; an empty one may yet be a dump, unless it has been
 * removed. They block. */
bool jitdump_recognise(int fd);
bool registry_recognise(int fd);

/* The name that libjitprof gives its memfd, which /proc shows as "/memfd:NAME (deleted)". */
#define REGISTRY_MEMFD_NAME "jitprof-registry"
