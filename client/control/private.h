/*
 * A daemon of the caller's own, in a temporary directory, that samples one process and its
 * descendants. It is the only thing that is elevated.
 *
 * A keeper process starts it, waits for it and removes the directory. The daemon stops when its
 * standard input ends, so both go away even if the caller is killed.
 */
#pragma once

#include "client/control/control.h"

struct private_daemon;

/* Returns once it is sampling, with a connection to it. Logs what fails. */
int private_daemon_start(pid_t target, struct private_daemon **daemon, struct control **control);

/* Its session directory, or NULL for no daemon. Borrowed. */
const char *private_daemon_dir(const struct private_daemon *daemon);

/* Stops it, and waits until its directory is gone. */
void private_daemon_free(struct private_daemon *daemon);

typedef struct private_daemon PrivateDaemon;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PrivateDaemon, private_daemon_free)
