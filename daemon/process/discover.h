/* Looks for a process's perf map, jitdump and registry. All of this blocks, and runs in a job. */
#pragma once

#include "daemon/engine/quota.h"
#include "daemon/monitor/request.h"
#include "daemon/process/feed.h"
#include "daemon/source/source.h"

/* A file that may hold names: one that the process has mapped, or handed over as `fd`. */
struct lead {
    int fd;
    uint64_t start;
    uint64_t end;
    uint64_t inode;
    char *path;
    /* For one that was handed over. */
    uid_t sender;
    struct charge charge;
};

/* Adds the mapping to `leads`, made if need be, if it may be a dump or a registry. */
void discover_add_lead(GArray **leads, const struct procfs_mapping *mapped);

struct found {
    struct source *source;
    enum feed_kind kind;
    uint64_t inode;
    uid_t writer; /* who can put names in it from outside the process: none but root for a memfd */
    uint64_t until; /* later events are an ancestor's, not this process's */
};

struct discovery {
    struct target target;
    uint64_t image_start; /* or 0 if it is not known */
    GArray *leads;        /* may be NULL */
    GArray *inodes;       /* of the files that are followed already */
    bool probe;           /* look for a perf map */
    bool search;          /* look through its mappings and descriptors */
    int tmp;              /* opened if it is -1 */
    bool refused_map;
    GArray *found;
};

void discover(struct discovery *discovery);
