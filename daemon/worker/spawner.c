#include "daemon/worker/spawner.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/worker/binary.h"
#include "lib/base/fd.h"

static struct {
    GMutex turn;
    int socket; /* takes a descriptor, and answers with a pid or -errno */
} spawner = {.socket = -1};

/* By /proc/self/exe, because this user may be unable to reach the program by its path. */
static int spawn(int socket, pid_t *pid) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&files);

    int error = posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
    if (!error)
        error = posix_spawn_file_actions_addclosefrom_np(&files, STDIN_FILENO + 1);
    if (!error)
        error = posix_spawn(pid, "/proc/self/exe", &files, &attributes,
                            (char *[]){WORKER_NAME, NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return -error;
}

static void answer(int socket, int result) {
    fd_send(socket, &result, sizeof(result), NULL);
}

static void *serve(void *data) {
    unsigned socket = GPOINTER_TO_UINT(data);
    struct fd_parcel parcel;
    char byte;

    if (close_range(socket + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0) {
        answer((int)socket, -errno);
        return NULL;
    }
    close_range(STDERR_FILENO + 1, socket - 1, 0);
    answer((int)socket, 0);
    while (fd_receive((int)socket, &byte, sizeof(byte), &parcel) > 0) {
        pid_t pid = 0;
        int error = spawn(parcel.fds[0], &pid);

        fd_parcel_close(&parcel);
        answer((int)socket, error ?: pid);
    }
    close((int)socket);
    return NULL;
}

static int await_answer(int socket) {
    int result = -EPIPE;

    fd_receive(socket, &result, sizeof(result), &FD_PARCEL_EMPTY);
    return result;
}

int spawner_start(void) {
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&spawner.turn);
    int pair[2];

    (void)held;
    if (spawner.socket >= 0)
        return 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;

    auto_close int ours = pair[0];
    auto_close int theirs = pair[1];
    g_thread_unref(g_thread_new("spawner", serve, GINT_TO_POINTER(theirs)));

    int result = await_answer(ours);
    if (result == 0)
        spawner.socket = fd_take(&ours);
    return result;
}

int spawner_spawn(int socket, pid_t *pid) {
    int result = spawner_start();
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&spawner.turn);

    (void)held;
    if (result >= 0)
        result = (int)fd_send(spawner.socket, "", 1, &(struct fd_parcel){{socket, -1}});
    if (result >= 0)
        result = await_answer(spawner.socket);
    if (result < 0)
        return result;
    *pid = result;
    return 0;
}
