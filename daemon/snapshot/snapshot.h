/*
 * The present stack of each thread of a process, which is not stopped.
 *
 * A thread that is on no CPU is walked from outside, and the result is kept only if it has not run
 * meanwhile. One that keeps running is sampled by the next tick that finds it. Either way the
 * result is a sample, which is named as any other but written to a profile of its own. A walk that
 * lacks a table serves as a rehearsal: it has the table loaded, and the thread is taken again.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/process/process.h"

/*
 * `file` is borrowed, and holds what the "stack" command of lib/control/message.h describes.
 * `result` is 0 or -errno, -ESRCH if the process has gone.
 */
typedef void snapshot_done_fn(void *context, int result, struct profile_file file,
                              size_t n_left_out);

struct snapshot_order {
    sd_event *loop;
    struct store *store;
    struct store_viewer viewer;
    struct target target;
    snapshot_done_fn *done;
    void *context;
    uint64_t patience_ns; /* 0 for as long as a command can wait */
};

/* Unless it fails, `done` is called later. -EDQUOT if the viewer has too many under way. */
int snapshot_start(const struct snapshot_order *order);
