/*
 * Samples wait here, in a queue for each process, until its mappings, binaries and names have been
 * read. One process that is slow to read holds up no other.
 */
#pragma once

#include "daemon/resolver/resolver.h"

void backlog_init(struct store *store);

/* Takes what is in the ring, and stores all that need not wait. Returns how many it took. */
size_t backlog_collect(void);

/* The same, but leaves the storing for later. */
size_t backlog_take(void);

/* Takes over samples that the engine has made. */
void backlog_add(GQueue *samples);

/* Takes over a sample that is for `aside`, which must last while any wait. It is not counted. */
void backlog_add_aside(struct taken *taken, struct aside *aside);

/* Stores all that need no longer wait. */
void backlog_advance(void);

bool backlog_is_idle(void);

/*
 * Has the process's runtime and sources of names found out, by the end of the next sync. One that
 * `preloads` has only mapped what it is about to exec, so that is loaded and not taken for its own.
 */
void backlog_introduce(struct process *process, bool preloads);

#define BACKLOG_EVERYONE ((uid_t)-1)

/*
 * Calls `done`, perhaps at once, when every sample so far is stored, with every name there is: of
 * the processes of `owner`. Root stands for everyone but the users who have stalled a job.
 */
void backlog_sync(uid_t owner, void (*done)(void *context), void *context);

/* Whether an ended process can be forgotten. If not, it starts what is left to do. */
bool backlog_is_done_with(struct process *process);

/* Has the files that it is known to have read: as of now, or of a wish that is still unmet. */
void backlog_read(struct process *process, bool afresh);
