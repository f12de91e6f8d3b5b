/*
 * The diagnostics protocol of .NET, as ipc-protocol.md in dotnet/diagnostics describes it. Each
 * command has a connection of its own. Replies are untrusted.
 *
 * These return 0, -ETIMEDOUT, -EPROTO for a malformed reply, -ENOTSUP if the runtime refuses,
 * -EXDEV if another process listens, in which case nothing has been sent, or another -errno.
 */
#pragma once

#include <sys/types.h>

struct ipc_port {
    int socket; /* an O_PATH descriptor of the socket's file, borrowed */
    pid_t pid;  /* of the process that must be listening */
    int patience_ms;
};

/* Connects, and sends nothing. */
int ipc_check_peer(const struct ipc_port *port);

/* Sets *version (g_free) to the runtime's, such as "8.0.15". */
int ipc_get_version(const struct ipc_port *port, char **version);

enum ipc_maps {
    IPC_DUMP_AND_MAP = 1,
    IPC_DUMP = 2,
};

/* Starts the files afresh. The reply comes once all existing methods are in them. */
int ipc_enable_maps(const struct ipc_port *port, enum ipc_maps which);

/* Stops the jitdump and the perf map, whoever started them. */
int ipc_disable_maps(const struct ipc_port *port);
