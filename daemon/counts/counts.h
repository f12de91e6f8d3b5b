/*
 * Block counters: holds each process's ledger, and stores readings of it when someone asks, when a
 * function is freed, and when the process has ended. A ledger is only ever read.
 */
#pragma once

#include "daemon/monitor/grant.h"
#include "daemon/process/process.h"

/* `searches` has it look for the ledgers of processes that are running already. */
void counts_init(struct store *store, const struct grant *grant, bool searches,
                 void (*tick_by)(uint64_t time));

/* Takes note of a mapping, if it shows a ledger. */
void counts_offer_mapping(struct process *process, const struct procfs_mapping *mapped);

/* If a memfd that came over the socket is a ledger, takes it over and returns true. */
bool counts_offer(struct process *sender, uid_t uid, int *fd);

/* Returns when to call it again. */
uint64_t counts_tick(uint64_t now);

enum counts_errand {
    COUNTS_READ,  /* so that the store has the present counts */
    COUNTS_ZERO,  /* `done` must then delete the stored ones */
    COUNTS_ERASE, /* likewise, and functions are left out until they count again */
};

/*
 * Does that for the viewer's selected processes. `done` is called, perhaps at once, with whether it
 * was done for all of them. Borrows `selection` until then.
 */
void counts_run(enum counts_errand kind, const struct store_viewer *viewer,
                const struct profile_selection *selection, void (*done)(void *context, bool whole),
                void *context);
