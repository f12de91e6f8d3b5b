/*
 * Steps of the wall clock, a suspend among them, and what they make of a file's time. After a step
 * forward a file looks older than it is. After one back, a stretch of wall time comes twice.
 *
 * Only steps since the daemon started are known. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Reads the clocks. A step is dated by the call that finds it, so this is called on every tick. */
void steps_look(void);

/* What steps_look() does with its readings. */
void steps_note(uint64_t now, uint64_t since_boot, uint64_t wall);

/* A time since boot as a monotonic one. A suspend before the daemon started can put it below 0. */
int64_t steps_from_boot(uint64_t since_boot);

/* Whether a file with that time was written between `start` and the last look, and not before. */
bool steps_written_since(uint64_t wall, int64_t start);
