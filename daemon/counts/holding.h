/* The daemon's hold on one process's ledger: opening it, and storing the readings of a pass. */
#pragma once

#include "daemon/counts/scan.h"
#include "daemon/process/process.h"

struct holding {
    struct process *process;
    struct procfs_mapping mapped; /* without its path */
    int offered;                  /* a descriptor that came over the socket, or -1 */
    struct scan *scan;            /* once it is open */
    uid_t payer;
    bool guarded; /* only root may see it */
    bool busy;    /* a job has `scan` */
    int error;    /* of the last pass, or of opening it */
    bool unsaved; /* as struct scan_batch says */
    struct charge file, memory;
    uint64_t recordings[PROFILE_RECORDINGS_MAX]; /* the latest that it has been in */
    uint64_t recorded;                           /* when it was last seen in one */

    /* Every live tally has a reading from this time on, in these segments; 0 if that is not so. */
    uint64_t whole_since;
    GArray *segments;

    /* The rest is for counts.c. */
    GQueue errands;
    uint64_t noticed;
    uint64_t next_poll;
    uint64_t give_up; /* on a descriptor, once it could not be opened */
    bool final;       /* the last pass began after the process had ended */
    bool serving;     /* that pass is for the first errand */
};

/* `idle` is called when a holding's job is done. Borrows the store and its directory. */
void holding_init(struct store *store, int directory, void (*idle)(struct holding *holding));

/* NULL past the quota of `payer`. */
struct holding *holding_new(struct process *process, const struct procfs_mapping *mapped,
                            uid_t payer);
void holding_free(struct holding *holding);

/* Takes over a descriptor of its ledger, and sets it to -1, if it has need of one. */
void holding_offer(struct holding *holding, uid_t sender, int *fd);

/* Each makes it busy. */
void holding_open(struct holding *holding);
void holding_pass(struct holding *holding, enum scan_mode mode);

/* Takes note of the recordings that its process is in now. */
void holding_note_recordings(struct holding *holding);

/* These are for one that is open. The second does not look at times. */
bool holding_is_seen_by(const struct holding *holding, const struct store_viewer *viewer);
bool holding_is_selected(const struct holding *holding, const struct profile_selection *selection);

/* Whether the store still has a reading from `since` on of every live tally. */
bool holding_is_stored(const struct holding *holding, uint64_t since);
