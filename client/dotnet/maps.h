/*
 * One .NET process's code map: turning it on where that is safe, and off again. What fails is
 * logged, with its cause and the next step.
 *
 * The map is the jitdump: only that lists precompiled methods and dates its records. Where it can
 * tear, the perf map runs beside it, and names new code until the dump has been started again.
 */
#pragma once

#include <stdint.h>

#include "client/dotnet/ipc.h"
#include "client/dotnet/target.h"

struct maps {
    struct target target;
    int lock;
    int socket;
    int directory; /* of the files */
    char *dump_name;
    char *map_name;
    enum ipc_maps on;   /* by our doing, or 0 */
    off_t whole_size;   /* of the dump, when it was last seen to be running */
    uint64_t next_mend; /* the earliest time for it */
};

/* Returns NULL if there is no such process, or it does not run .NET. */
struct maps *maps_new(pid_t pid);

/* Turns the map off if we turned it on, and removes its files. */
void maps_free(struct maps *maps);

/*
 * Leaves a map that is already on as it is. On success it holds the lock, so that no other jitprof
 * turns the map off before the recording has started.
 */
int maps_enable(struct maps *maps);

/*
 * Starts a dump that has torn again, and returns whether it did. Unless it is `urgent`, that waits
 * until the runtime has spent little of its time on it.
 */
bool maps_mend(struct maps *maps, bool urgent);

bool maps_try_lock(const struct maps *maps);
void maps_unlock(const struct maps *maps);
