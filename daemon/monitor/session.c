#include "daemon/monitor/session.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/control/session.h"

/* The engine's uid may be shared, so its directory lies inside one that only root can enter. */
#define SEGMENTS "segments"

/* The engine of a monitor that was killed may still be writing out its last samples. */
#define LOCK_PATIENCE_NS (10 * NS_PER_S)
#define LOCK_RETRY_US 10000
#define WALK_DESCRIPTORS 8

static int lock = -1;

static bool answers(const struct sockaddr_un *address) {
    auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    return connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0;
}

static int lock_store(const char *path) {
    uint64_t deadline = clock_now() + LOCK_PATIENCE_NS;
    auto_close int fd = -1;

    if (g_mkdir_with_parents(path, 0700) < 0 ||
        (fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 || fchmod(fd, 0700) < 0)
        return log_fail(-errno, "cannot open the store %s: %m", path);
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || clock_now() > deadline)
            return log_fail(-errno, "another jitprofd holds %s: stop it, or use --session-dir",
                            path);
        g_usleep(LOCK_RETRY_US);
    }
    return fd_take(&fd);
}

static struct account new_owner;

static int hand_over(const char *path, const struct stat *file, int type, struct FTW *where) {
    return lchown(path, new_owner.uid, new_owner.gid);
}

/* The engine's user changes when one is created for it, and the history must follow. */
static int open_segments(const char *store, struct account engine, bool whole_store) {
    g_autofree char *path = g_build_filename(store, SEGMENTS, NULL);
    struct stat directory;

    new_owner = engine;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &directory) < 0 ||
        (directory.st_uid != engine.uid &&
         nftw(whole_store ? store : path, hand_over, WALK_DESCRIPTORS, FTW_PHYS | FTW_DEPTH) < 0))
        return log_fail(-errno, "cannot prepare %s: %m", path);

    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? log_fail(-errno, "cannot open %s: %m", path) : fd;
}

static int listen_at(const struct sockaddr_un *address) {
    auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int on = 1;

    unlink(address->sun_path);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) < 0 ||
        bind(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return log_fail(-errno, "cannot listen on %s: %m", address->sun_path);
    return fd_take(&fd);
}

int session_open(const struct config *config, struct account engine, struct grant *grant) {
    g_autofree char *socket_path = session_socket_path(config->session_dir);
    g_autofree char *store_path = session_store_path(config->session_dir);
    g_autofree char *directory = g_path_get_dirname(socket_path);
    struct sockaddr_un address = {AF_UNIX};

    if (g_strlcpy(address.sun_path, socket_path, sizeof(address.sun_path)) >=
        sizeof(address.sun_path))
        return log_fail(-ENAMETOOLONG, "%s is too long for a socket: use a shorter --session-dir",
                        socket_path);
    if (answers(&address))
        return log_fail(-EADDRINUSE, "jitprofd is already running at %s", socket_path);

    umask(022);
    if (g_mkdir_with_parents(directory, 0755) < 0)
        return log_fail(-errno, "cannot create %s: %m", directory);
    lock = lock_store(store_path);
    if (lock < 0)
        return lock;
    grant->store = open_segments(store_path, engine, config->pid);
    if (grant->store < 0)
        return grant->store;

    /* Anyone may connect: what they get depends on the credentials that the kernel attaches. */
    umask(0111);
    grant->listener = listen_at(&address);
    umask(077);
    return MIN(grant->listener, 0);
}

void session_remove(const struct config *config) {
    g_autofree char *socket_path = session_socket_path(config->session_dir);

    unlink(socket_path);
    flock(lock, LOCK_UN);
}
