/*
 * Starts workers, from a thread that has a table of descriptors of its own. A child of any other
 * thread would first have to close its copy of every user's files, and a filesystem can stall that.
 */
#pragma once

#include <sys/types.h>

/* For the same reason, this comes before any user's file is open. Returns 0 or -errno. */
int spawner_start(void);
/* Starts one with `socket` as its standard input. Safe on any thread. Returns 0 or -errno. */
int spawner_spawn(int socket, pid_t *pid);
