/*
 * Whose a process is. That can change at any moment, by exec or prctl(), and only a sample tells.
 * What is done without a sample at hand asks the kernel again. None of this blocks.
 */
#pragma once

#include "daemon/process/process.h"

/* A setuid or non-dumpable thread is root's. */
static inline uid_t owner_of_sample(const struct collector_sample *sample) {
    return sample->guarded ? 0 : sample->uid;
}

/* Makes it root's if it has changed hands, or its pid has. */
void owner_recheck(struct target *target);
/* The same for a process, unless its owner is known as of `time`. */
void owner_review(struct process *process, uint64_t time);
/* Returns false if it has gone without a sample. */
bool owner_now(const struct process *process, uid_t *owner);
/* Whether it runs as `uid`, as far as anyone can still tell. */
bool owner_runs_as(const struct process *process, uid_t uid);
