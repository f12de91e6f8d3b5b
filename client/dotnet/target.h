/*
 * A process that may run .NET, as /proc shows it with the caller's own rights. It controls its
 * environment and its files, and may be in a container, so paths never lead out of its root.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct target {
    pid_t pid;
    pid_t inner_pid; /* in its own namespace */
    uid_t uid;       /* that its files get */
    int proc;        /* its directory, which no later process with this pid answers for */
    char **environment;
};

enum target_state {
    TARGET_NOT_DOTNET,
    TARGET_STARTING,
    TARGET_RUNNING,
};

/* `pid` may be a thread's. target_clear() is needed even if this returns -errno. */
int target_open(struct target *target, pid_t pid);
void target_clear(struct target *target);

enum target_state target_state(const struct target *target);

/* Needs the rights of its owner, as the rest do. */
int target_read_environment(struct target *target);

/* The runtime's setting `name`, under either of its prefixes, or NULL. */
const char *target_setting(const struct target *target, const char *name);

/* Whether it holds open a file of this name that has not been removed. */
bool target_holds(const struct target *target, const char *name);

/* These return an O_PATH descriptor or -errno. The socket is one that this process listens on. */
int target_open_directory(const struct target *target, const char *path);
int target_find_socket(const struct target *target);
