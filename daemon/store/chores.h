/*
 * What is done to finished segments: adding late names, and, in one job at a time, syncing,
 * resetting and shrinking. Every call is for the loop.
 */
#pragma once

#include "daemon/store/ring.h"

struct chores;

/* Borrows the ring. */
struct chores *chores_new(struct ring *ring);

/* Syncs what is left, and waits for it. No job may be running. */
void chores_free(struct chores *chores);
bool chores_are_running(const struct chores *chores);

/* Notes that a segment has to be synced. The next chores_tick() starts that. */
void chores_sync(struct chores *chores, uint64_t serial);

/* As store_rename(). */
int chores_rename(struct chores *chores, struct entry *entry, const struct profile_rename *renames,
                  size_t n_renames);

/* As store_reset(), for the segments that there are now, which must be finished. */
void chores_reset(struct chores *chores, const struct store_viewer *viewer,
                  struct profile_selection *selection,
                  void (*done)(void *context, int result, uint64_t n_deleted), void *context);

/* Frees the space of the rewrite that is running. It will be tried again. */
void chores_cancel(struct chores *chores);

/* Must be told before an entry goes. */
void chores_forget(struct chores *chores, const struct entry *entry);

/* Starts what is due. Returns when to call it again, or CLOCK_NEVER. */
uint64_t chores_tick(struct chores *chores, uint64_t now);
