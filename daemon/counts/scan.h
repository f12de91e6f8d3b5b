/*
 * Reads a ledger (agents/libjitprof/ledger_layout.h) in passes, each of bounded steps. The file is
 * hostile, and is never mapped. All of this may block, so it runs in jobs, one at a time.
 */
#pragma once

#include "daemon/counts/baselines.h"
#include "daemon/counts/reading.h"

/* No pass gives a tally that an earlier one gave as freed. */
enum scan_mode {
    SCAN_FREED,   /* only those, before their memory is used again */
    SCAN_CHANGED, /* since they were last given */
    SCAN_ALL,
    SCAN_ZERO,  /* gives nothing, and has them count from here */
    SCAN_ERASE, /* and leaves them out until they do */
};

struct scan {
    int fd;
    int store;
    char *name;
    uid_t maker;
    struct ledger_header header; /* as of the pass's start */
    GArray *marks;               /* by unit: a hash of its tally as that was last given */
    struct baselines baselines;
    uint64_t n_freed; /* of the log, that have been seen to */

    enum scan_mode mode;
    uint32_t next, end; /* of the units that are left to walk */
    uint64_t allowance; /* bytes of descriptions: sound tallies share none */
};

struct scan_batch {
    GArray *readings; /* from readings_new() */
    bool more;
    bool unsaved; /* a zeroing will not outlast the daemon */
    uint64_t malformed;
    uint64_t lost; /* freed, and used again before they were read */
};

bool scan_recognise(int fd);

/* Takes over `fd`, which may be -errno, and borrows the store's directory. NULL for no ledger. */
struct scan *scan_new(int fd, int store);
void scan_free(struct scan *scan);

/* These return 0 or -errno. A pass is one start, then steps while there is more. */
int scan_start(struct scan *scan, enum scan_mode mode, struct scan_batch *batch);
int scan_step(struct scan *scan, struct scan_batch *batch);

size_t scan_memory(const struct scan *scan);
