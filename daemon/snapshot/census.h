/* The threads of a snapshot: which are still to be taken, and the profile that the others go to. */
#pragma once

#include "daemon/resolver/backlog.h"
#include "daemon/snapshot/round.h"

struct census_thread {
    pid_t tid;
    char name[COLLECTOR_COMM_SIZE];
    const char *state;
    const char *missing; /* why it has no stack so far, or NULL once it has */
    uint8_t retakes;
    bool settled;
    bool gone;
    bool awaited;
    bool arrived; /* a sample of it waits to be judged */
};

struct census {
    struct store *store;
    struct store_viewer viewer;
    GPtrArray *threads;
    GHashTable *by_tid;
    size_t n_unsettled;
    guint next;     /* whose turn it is */
    GQueue arrived; /* of struct taken */
    bool awaiting;
    bool rehearsed; /* since the owner last cleared it */
    struct profile_file file;
    struct aside aside;
};

/* Returns 0 or -errno, and needs census_clear() either way. */
int census_init(struct census *census, struct store *store, struct store_viewer viewer);
void census_clear(struct census *census);

void census_add(struct census *census, pid_t tid);

/* A new array of struct sighting, for the threads whose turn it is. */
GArray *census_next_round(struct census *census);

/* Takes over its sample. */
void census_note_sighting(struct census *census, struct sighting *sighting);

/* Copies a sample from a tick, if it is of use. */
void census_offer(struct census *census, const struct taken *taken);

/* Passes what has arrived on to the backlog. With `hurry`, no thread is going to be taken again. */
void census_judge(struct census *census, const struct process *process, bool hurry);

void census_stop_awaiting(struct census *census);

/* Once the backlog is done with `aside`. Returns 0, -ESRCH if no thread is left, or -errno. */
int census_write(struct census *census);
