/*
 * Records where threads block (docs/off-cpu.md). The collector times each wait and walks some;
 * waits.h turns them into samples; outside.h walks the rest of the long ones. This follows the
 * recordings, and keeps what is paid up to date.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Call when a recording has started or ended, or lost a process. */
void off_cpu_review(void);

/* Pays the waits of a user, or everyone's for root, up to now. */
void off_cpu_settle(uid_t owner);

/* Returns when to call it again. */
uint64_t off_cpu_tick(uint64_t now);
