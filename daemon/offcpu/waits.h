/*
 * The waits in progress that the engine knows of, each with its stack. It pays out their time as
 * samples: when they end, and in slices while they last.
 */
#pragma once

#include "bpf/off_cpu_layout.h"
#include "daemon/sampler/sampler.h"

struct wait {
    pid_t pid;
    pid_t tid;
    uint64_t since; /* tells it from the thread's other waits */
    uint64_t paid_until;
    uint64_t next_slice;
    uint64_t recordings; /* the bits of those that it is paid to */
    struct taken *stack; /* owned, or NULL */
    uint32_t odds;       /* how many waits it stands for: 1 once it was certain to get a stack */
    uint64_t next_walk;  /* from outside */
    uint8_t walks;
    uint8_t misses; /* the looks in a row at the collector's map that have not found it */
};

/* Those of the recordings' bits that want waits. */
uint64_t waits_wanted_by(uint64_t recordings);

/* The thread's wait if it is the one that began at `since`, or NULL. */
struct wait *waits_find(pid_t tid, uint64_t since);

/* Replaces any earlier wait of the thread. NULL, and counted, if there are too many. */
struct wait *waits_add(pid_t pid, pid_t tid, uint64_t since, uint64_t recordings);

/* Takes over `stack`. Returns false, and keeps the old one, if there is no room for it. */
bool waits_set_stack(struct wait *wait, struct taken *stack, uint32_t odds);

/* Appends to `samples` one for the time up to `until` that is not yet paid, if it has a stack. */
void waits_pay(struct wait *wait, uint64_t until, GQueue *samples);

/* Forgets each wait for which `visit` returns false. */
void waits_each(bool (*visit)(struct wait *wait, void *context), void *context);

/* Records from the ring. The first takes over `stack`. */
void waits_begin(struct taken *stack);
void waits_end(const struct off_cpu_wakeup *wakeup, GQueue *samples);
