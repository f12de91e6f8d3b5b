/*
 * Keeps probes on the collector of each process whose recording wants collections, for as long as
 * it does, and tells the recording what they miss. They belong to a pid, so they outlast an exec.
 */
#pragma once

#include "daemon/process/process.h"

/*
 * Places them ahead of a recording, which was asked for at `since`. Returns true
 * once that has been tried. Until then `retry` will be called, to ask again.
 */
bool gc_watch_prepare(struct process *process, uint64_t since, void (*retry)(void *context),
                      void *context);

/* The process is active, and may have a recording or a runtime that it did not have. */
void gc_watch_follow(struct process *process);

/* Why a prepared process's collections cannot be seen, or NULL. Borrowed. */
const char *gc_watch_problem(const struct process *process);

/* One of its collections was dropped. */
void gc_watch_count_lost(pid_t pid);

/* Stores what has been lost, and removes the probes that are no longer wanted. */
void gc_watch_tick(void);
