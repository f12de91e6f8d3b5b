/*
 * Walks from outside, in jobs, the threads that stay blocked without a good stack.
 *
 * Whether a wait is walked never depends on whether the collector drew it. So one that is walked
 * can count for just itself, and the others keep their odds, with no bias.
 */
#pragma once

#include "daemon/monitor/request.h"
#include "daemon/offcpu/waits.h"

/* A younger wait will hardly last until it has been walked. */
#define OUTSIDE_AGE_NS 2000000

/* An entry of the collector's map. */
struct blocked {
    pid_t tid;
    struct off_cpu_wait wait;
};

/*
 * Starts on a few of `blocked`, which were listed after `now`, and on all that are older than
 * `overdue_ns`.
 */
void outside_walk(GArray *blocked, uint64_t now, uint64_t overdue_ns);

/* Puts every thread of a process in the collector's map, as if it had blocked at `since`. */
void outside_adopt(const struct target *target, uint64_t since);

/* Whether the wait has no stack, or one that a later walk may improve on. */
bool outside_could_improve(const struct wait *wait);
