/*
 * Forward steps of the wall clock, a suspend among them. After one, a file's time makes it look
 * older than it is. Only the loop's thread calls these.
 */
#pragma once

#include <stdint.h>

/* A step is dated by the call that finds it, so this is called on every tick. */
void steps_look(void);

/* How far it has been put forward since `time`, or since the daemon started if that was later. */
uint64_t steps_since(uint64_t time);
