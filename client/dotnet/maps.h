/*
 * One .NET process's code map: turning it on where that is safe, and off again. What fails is
 * logged, with its cause and the next step.
 *
 * The map is the jitdump alone. Only that lists precompiled methods and dates its records, and
 * the perf map has nothing that it lacks.
 */
#pragma once

#include "client/dotnet/target.h"

struct maps {
    struct target target;
    int lock;
    int socket;
    int directory; /* of the dump */
    char *dump_name;
    bool on; /* by our doing */
};

/* Returns NULL if there is no such process, or it does not run .NET. */
struct maps *maps_new(pid_t pid);

/* Turns the map off if we turned it on, and removes the dump. */
void maps_free(struct maps *maps);

/*
 * Leaves a map that is already on as it is. On success it holds the lock, so that no other jitprof
 * turns the map off before the recording has started.
 */
int maps_enable(struct maps *maps);

bool maps_try_lock(const struct maps *maps);
void maps_unlock(const struct maps *maps);
