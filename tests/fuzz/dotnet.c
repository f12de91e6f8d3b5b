/* The reply of a .NET runtime to each command. */
#include "client/dotnet/ipc.h"
#include "client/target/target.h"
#include "lib/base/cursor.h"
#include "lib/base/fd.h"
#include "tests/fuzz/fuzz.h"

#define REPLY_MAX 65536

static struct cursor reply;
static int runtime = -1;

/* In place of the real one: a connection on which the reply is already waiting. */
int target_connect(int path, pid_t pid) {
    int pair[2];

    fd_close(&runtime);
    g_assert_true(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    runtime = pair[1];
    g_assert_true(fd_write_all(runtime, reply.data, reply.size) == 0);
    shutdown(runtime, SHUT_WR);
    return pair[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const struct ipc_port port = {.patience_ms = INT_MAX};
    g_autofree char *version = NULL;

    reply = cursor_over(data, MIN(size, REPLY_MAX));
    if (ipc_get_version(&port, &version) == 0)
        g_assert_true(g_utf8_validate(version, -1, NULL));
    ipc_disable_maps(&port);
    return 0;
}
