#include "daemon/monitor/request.h"

#include <errno.h>
#include <glib.h>

#include "lib/base/fd.h"

static int monitor = -1;

void request_set_socket(int socket) {
    monitor = socket;
}

/* Each call has a socket of its own for the answer, so a stalled one holds up no other. */
int request_call(struct request *request, const char *path, int directory) {
    size_t length = g_strlcpy(request->path, path, sizeof(request->path));
    int pair[2];

    if (length >= sizeof(request->path))
        return -ENAMETOOLONG;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;

    auto_close int answers = pair[0];
    struct fd_parcel parcel = {{pair[1], directory}};
    ssize_t n = fd_send(monitor, request, offsetof(struct request, path) + length, &parcel);
    fd_close(&pair[1]);
    if (n < 0)
        return (int)n;

    int result = -EPIPE;
    n = fd_receive(answers, &result, sizeof(result), &parcel);
    if (n < 0)
        return (int)n;
    if (result < 0)
        return result;
    return parcel.fds[0] >= 0 ? parcel.fds[0] : -EMFILE;
}

bool request_may_be_dump(const char *path) {
    const char *name = strrchr(path, '/');

    return name && (g_str_has_prefix(name, "/jit-") || g_str_has_suffix(name, ".dump"));
}
