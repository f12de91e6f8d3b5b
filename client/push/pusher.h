/* The sender's loop: it moves samples from the store to the outbox, and sends what is there. */
#pragma once

#include <signal.h>

#include "client/push/labels.h"
#include "client/push/remote.h"
#include "client/push/state.h"

/* Old segments shrink to totals by the minute, so a position between minutes stays exact. */
#define ROUND_SECONDS 60

struct push_plan {
    struct push_labels labels;
    uint64_t interval, delay;
    gboolean once;
    sigset_t stops; /* the caller has blocked them */
};

static inline uint64_t round_down(uint64_t time, uint64_t step) {
    return time - time % step;
}

/* Runs until one of the signals comes, or with `once` until all is sent. Returns an exit status. */
int pusher_run(const struct push_plan *plan, struct state *state, struct remote *remote);
