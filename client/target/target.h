/*
 * A process that a command talks to, as /proc shows it with the caller's own rights. It controls
 * its environment and its files, and may be in a container, so paths never lead out of its root.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct target {
    pid_t pid;
    pid_t inner_pid; /* in its own namespace */
    uid_t uid;       /* that its files get */
    gid_t gid;
    int proc; /* its directory, which no later process with this pid answers for */
    char **environment;
};

/* `pid` may be a thread's. target_clear() is needed even if this returns -errno. */
int target_open(struct target *target, pid_t pid);
void target_clear(struct target *target);

/* Needs the rights of its owner, as the rest do. */
int target_read_environment(struct target *target);

/* Whether it holds open a file of this name that has not been removed. */
bool target_holds(const struct target *target, const char *name);

/* A file of its directory in /proc (g_free), or NULL. `size` may be NULL. */
char *target_read(const struct target *target, const char *name, size_t *size);
GDir *target_list(int directory, const char *name);

/* Returns an O_PATH descriptor or -errno. */
int target_open_directory(const struct target *target, const char *path);

/*
 * Connects to the socket behind an O_PATH descriptor, and returns one that never blocks. A full
 * backlog is -EAGAIN, and any listener but process `pid` is -EXDEV.
 */
int target_connect(int path, pid_t pid);
