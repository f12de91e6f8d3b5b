/* Waiting out a recording, with progress if stderr is a terminal. */
#pragma once

#include <stdint.h>

#include "client/control/control.h"

enum watch_end {
    WATCH_TIME_IS_UP,
    WATCH_TARGETS_EXITED,
    WATCH_INTERRUPTED,
};

/*
 * Waits for `span` nanoseconds, until all of `pids` have exited, or for SIGINT or SIGTERM,
 * which are blocked from then on. Returns an enum watch_end, or logs and returns -errno.
 */
int watch_recording(struct control *control, const GArray *pids, uint64_t span);
