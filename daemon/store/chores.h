/*
 * What is done to finished segments: adding late names and code, and, in one job at a time,
 * syncing, resetting and shrinking. Every call is for the loop.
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

/* What comes after the samples that it is about. */
struct additions {
    const struct profile_rename *renames;
    size_t n_renames;
    const struct profile_record *records;
    size_t n_records;
};

static inline void additions_write(const struct additions *additions,
                                   struct profile_writer *writer) {
    for (size_t i = 0; i < additions->n_renames; i++)
        profile_writer_rename(writer, &additions->renames[i]);
    for (size_t i = 0; i < additions->n_records; i++)
        profile_writer_record(writer, &additions->records[i]);
}

/* Fails as store_rename() does. */
int chores_append(struct chores *chores, struct entry *entry, const struct additions *additions);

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
