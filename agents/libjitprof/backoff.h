/* SPDX-License-Identifier: MIT */
/* Keeps a process that cannot have something from paying for an attempt in every call. */
#pragma once

#include <stdatomic.h>

#include "lib/base/clock.h"

#define BACKOFF_NS (100 * NS_PER_MS)

struct backoff {
    atomic_int error;
    _Atomic uint64_t until;
};

static inline void backoff_start(struct backoff *backoff, int error) {
    backoff->error = error;
    backoff->until = clock_now() + BACKOFF_NS;
}

/* The last attempt's error, or 0 if it is time for another. */
static inline int backoff_error(const struct backoff *backoff) {
    return clock_now() < backoff->until ? backoff->error : 0;
}
