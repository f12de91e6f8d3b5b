/*
 * Gives each process whose allocations a recording wants a source of them, and takes it away again.
 * One that reports its own, or has an agent that does, keeps to that. Any other has malloc probed.
 */
#pragma once

#include "daemon/process/process.h"

/* Brings programs, probes and agents in line with the recordings. Cheap when there are none. */
void alloc_review(void);

/* Calls `done` once those of the processes that are wanted have their sources, or it gives up. */
void alloc_settle(const GArray *pids, void (*done)(void *context), void *context);

/* Whether a recording wanted its allocations at the last review. */
bool alloc_is_wanted(pid_t pid);

/* "own", "malloc", "none" if it has no malloc to be found, an error's text, or NULL if unwanted. */
const char *alloc_source(pid_t pid);
