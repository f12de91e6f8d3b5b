/* One program image of one process: exec starts another. It is counted, and jobs hold it too. */
#pragma once

#include "bpf/collector.h"
#include "daemon/codemap/history.h"
#include "daemon/codemap/late.h"
#include "daemon/gc/reported.h"
#include "daemon/keeper/keeper.h"
#include "daemon/keeper/stuck.h"
#include "daemon/process/feed.h"
#include "daemon/process/space.h"
#include "daemon/reader/reader.h"

/* The samples that wait to be resolved, and what else is wanted of the process. */
struct process_backlog {
    GQueue samples;
    GList link; /* among the processes with work; `data` is set while it is there */
    struct charge bytes;
    uid_t confined_to; /* its owner, and its recordings, when they were last compared */
    uint64_t confined;
    uint64_t latest_sample;
    uint64_t recordings; /* the bits of the latest that had any */
    uint64_t wanted;     /* someone waits for its names to be read as of this time */
    bool introduce;      /* and to hear which runtime it has */
    bool preloads;       /* or just for its large binaries, since it is about to exec */
    bool bid_farewell;   /* its names have been asked for since it ended */
};

/* What the collector has been told. */
struct process_published {
    GArray *blocks; /* of the arena; NULL unless it is published */
    GArray *walked; /* addresses of generated code that its stacks have been through */
    uint64_t not_before;
    bool wanted;
};

struct process {
    struct target target;
    uint32_t exec_count;
    bool identified; /* `target` and `exec_count` come from a sample of this image */
    bool leader_exited;
    bool gc_watched;      /* its recording has heard what became of the probes on its collector */
    uint64_t born;        /* 0 if that was before we looked */
    uint64_t ended;       /* or CLOCK_NEVER */
    uint64_t owner_known; /* as of when `target.owner` holds */
    uint64_t roster;      /* the id of the one that it is on, or 0 */
    struct process *previous; /* the image that had this pid before */

    struct process *parent; /* whose generated code it inherited */
    GQueue children;
    GList child_link;

    char comm[COLLECTOR_COMM_SIZE];
    char *exe;
    char *cgroup;
    uint64_t cgroup_id;
    const struct runtime *runtime;
    char *runtime_label;
    const struct runtime *second_runtime; /* which is not read */

    struct space space;
    uint64_t inspected; /* when /proc was last read */
    bool inspecting;

    struct codemap code;
    struct history history;
    uint32_t n_compilations; /* that are stored as records */
    struct keeper keeper;
    struct stuck stuck;
    uint64_t seed; /* of the ids of its versions */
    struct late late;
    struct feed feed;
    struct reader reader;
    struct reported reported;

    /* Cached frames hold for as long as these stay: the second changes with every code event. */
    uint32_t named_stamp;
    uint32_t other_stamp;

    struct process_backlog backlog;
    struct process_published published;
};

uint32_t process_new_stamp(void);

struct process *process_new(pid_t pid, uint64_t born);
struct process *process_ref(struct process *process);
void process_unref(struct process *process);

/* Asks the kernel, if its exit has been reported or may be `unreported`. */
bool process_has_gone(const struct process *process, bool unreported);

/* The child gets the parent's generated code as it was at its birth. */
void process_inherit(struct process *child, struct process *parent);

/*
 * What one of its mappings is, now that a stack has reached it. That is pending while a binary
 * loads, and the first time that it is generated code, until the feed has looked for its names.
 */
struct placement process_place(struct process *process, struct mapping *mapping);

/* How to make its runtime name its code, as a new string, or NULL if there is no need. */
char *process_hint(const struct process *process);

/* A mask of enum feed_kind: where its names come from, or came from before it forked. */
unsigned process_name_sources(const struct process *process);

/* Has the collector told of the region at `address` when the process is next published. */
void process_note_walked(struct process *process, uint64_t address);

/* Applies code events. Late names wait for process_flush_names(). */
void process_apply(struct process *process, enum code_layer layer, const GArray *events);
void process_flush_names(struct process *process, struct store *store);

/* Frees the mappings and regions that no sample can still need. */
void process_prune(struct process *process);

/* A region as frames are named from it: by the runtime's reader, if that knows the same code. */
struct version process_version_of(const struct process *process, const struct region *region);
