/*
 * The command that jitprof-run profiles. It is forked first and held before exec, so that it is
 * sampled from its first instruction and inherits nothing that is set up afterwards.
 */
#pragma once

#include <sys/types.h>

struct child {
    pid_t pid;
    int gate; /* when this closes, a child that is still held exits */
};

/* Logs what fails. */
int child_hold(char **argv, char **environment, struct child *child);

/*
 * Lets it exec, with `session_dir` in its environment unless that is NULL. Returns 0, or the
 * -errno that kept it from starting; it then exits with 127 or 126, as under a shell. From here on
 * the caller's signals stay blocked, so that none keeps it from saving the profile.
 */
int child_release(struct child *child, const char *session_dir);

/* Passes signals on until it ends, and returns its wait status. One that is still held ends now. */
int child_wait(struct child *child);

/* Dies of the signal that a wait status names, or returns its exit status. */
int child_pass_status(int status);
