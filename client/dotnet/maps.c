#include "client/dotnet/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/command/progress.h"
#include "client/dotnet/version.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"

#define QUESTION_MS 5000
#define WORK_MS 30000 /* for listing every method, or syncing the dump to disk */
#define LOCK_RETRY_US 2000

/* The daemon has read one listing before the next replaces it. */
#define MEND_INTERVAL_MIN_NS (500 * NS_PER_MS)
#define MEND_DUTY_CYCLE 10

#define refuse(maps, result, format, ...)                                                          \
    log_fail(result, "cannot turn on the code map of pid %d: " format, (maps)->target.pid,         \
             ##__VA_ARGS__)

static struct ipc_port port_of(const struct maps *maps, int patience_ms) {
    return (struct ipc_port){maps->socket, maps->target.pid, patience_ms};
}

struct maps *maps_new(pid_t pid) {
    struct maps *maps = g_new(struct maps, 1);

    *maps = (struct maps){.lock = -1, .socket = -1, .directory = -1};
    if (target_open(&maps->target, pid) < 0 || target_state(&maps->target) == TARGET_NOT_DOTNET) {
        maps_free(maps);
        return NULL;
    }
    maps->dump_name = g_strdup_printf("jit-%d.dump", maps->target.inner_pid);
    maps->map_name = g_strdup_printf("perf-%d.map", maps->target.inner_pid);
    return maps;
}

/* Returns an O_PATH descriptor, or -EPERM if what has that name cannot be the process's file. */
static int find_file(const struct maps *maps, const char *name, struct stat *file) {
    auto_close int fd = openat(maps->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0 || fstat(fd, file) < 0)
        return -errno;
    if (!S_ISREG(file->st_mode) || file->st_nlink != 1 || file->st_uid != maps->target.uid)
        return -EPERM;
    return fd_take(&fd);
}

/* Or -errno, as find_file(). */
static off_t size_of(const struct maps *maps, const char *name) {
    struct stat file = {0};
    auto_close int fd = find_file(maps, name, &file);

    return fd < 0 ? fd : file.st_size;
}

/* Containers can share a directory, a uid and a pid. No lease is given on a file being written. */
static bool is_in_use(const struct maps *maps, const char *name) {
    auto_close int fd =
        openat(maps->directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    /* SIGIO, by which the kernel would break it, would end us. */
    return fd >= 0 && fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 &&
           errno == EAGAIN;
}

/* Emptying it tells the daemon that it has ended, and frees the space: .NET 8 keeps it open. */
static int remove_file(const struct maps *maps, const char *name) {
    struct stat file;
    auto_close int fd = find_file(maps, name, &file);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

    if (fd < 0)
        return fd;
    return unlinkat(maps->directory, name, 0) < 0 || truncate(path, 0) < 0 ? -errno : 0;
}

void maps_free(struct maps *maps) {
    if (!maps)
        return;
    if (maps->on) {
        struct ipc_port port = port_of(maps, WORK_MS);

        /* A process that is stopped finds the command waiting when it goes on. */
        ipc_disable_maps(&port);
        remove_file(maps, maps->dump_name);
    }
    if (maps->on == IPC_DUMP_AND_MAP)
        remove_file(maps, maps->map_name);
    target_clear(&maps->target);
    fd_close(&maps->lock);
    fd_close(&maps->socket);
    fd_close(&maps->directory);
    g_free(maps->dump_name);
    g_free(maps->map_name);
    g_free(maps);
}

bool maps_try_lock(const struct maps *maps) {
    return flock(maps->lock, LOCK_EX | LOCK_NB) == 0;
}

void maps_unlock(const struct maps *maps) {
    flock(maps->lock, LOCK_UN);
}

/* The lock is on a directory that only the process's owner can open, and that goes with it. */
static int take_lock(struct maps *maps) {
    uint64_t deadline = clock_now() + WORK_MS * NS_PER_MS;

    maps->lock = openat(maps->target.proc, "fd", O_RDONLY | O_CLOEXEC);
    if (maps->lock < 0 || target_read_environment(&maps->target) < 0)
        return refuse(maps, -EACCES, "it is not yours, or has exited; use sudo");
    while (!maps_try_lock(maps)) {
        if (clock_now() > deadline)
            return refuse(maps, -EBUSY, "another jitprof-attach is busy with it; try again");
        g_usleep(LOCK_RETRY_US);
    }
    return 0;
}

static bool is_on_already(const struct maps *maps) {
    const char *setting = target_setting(&maps->target, "PerfMapEnabled");

    return (setting && strtoul(setting, NULL, 16)) ||
           target_holds(&maps->target, maps->dump_name) ||
           target_holds(&maps->target, maps->map_name);
}

static int explain(const struct maps *maps, int result) {
    if (result == -ETIMEDOUT)
        return refuse(maps, result, "it does not answer; see whether it is stopped or hangs");
    if (result == -ENOTSUP)
        return refuse(maps, result,
                      "its runtime lacks the command; start it with `DOTNET_PerfMapEnabled=1`");
    return refuse(maps, result, "its diagnostics socket failed: %s", g_strerror(-result));
}

/* Finds the socket, and sets *version (g_free) if it is a safe one. */
static int meet_runtime(struct maps *maps, char **version) {
    if (target_state(&maps->target) != TARGET_RUNNING)
        return refuse(maps, -EAGAIN, "it is still starting, when that can crash it; try again");
    maps->socket = target_find_socket(&maps->target);
    if (maps->socket < 0)
        return refuse(maps, maps->socket,
                      "it has no diagnostics socket in its $TMPDIR; start it without "
                      "`DOTNET_EnableDiagnostics=0`, or with `DOTNET_PerfMapEnabled=1`");

    struct ipc_port port = port_of(maps, QUESTION_MS);
    int result = ipc_get_version(&port, version);
    if (result < 0)
        return explain(maps, result);

    const char *objection = version_objection(*version);
    return objection ? refuse(maps, -ENOTSUP, ".NET %s %s", *version, objection) : 0;
}

static int start_files(struct maps *maps) {
    struct ipc_port port = port_of(maps, WORK_MS);
    uint64_t start = clock_now();
    int result = ipc_enable_maps(&port, maps->on);

    maps->whole_size = 0;
    maps->next_mend = start + MAX((clock_now() - start) * MEND_DUTY_CYCLE, MEND_INTERVAL_MIN_NS);
    return result;
}

static int refuse_directory(struct maps *maps, const char *path) {
    return refuse(maps, -EIO, "it cannot write %s/%s; see that %s is writable and not full", path,
                  maps->dump_name, path);
}

static int turn_on(struct maps *maps, const char *version) {
    const char *path = target_setting(&maps->target, "PerfMapJitDumpPath") ?: "/tmp";
    const char *names[] = {maps->dump_name, maps->map_name};

    /* The runtime would follow a link, and overwrite what it leads to. */
    maps->directory = target_open_directory(&maps->target, path);
    if (maps->directory < 0)
        return refuse_directory(maps, path);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (size_of(maps, names[i]) == -EPERM)
            return refuse(maps, -EPERM, "%s/%s is not its own file; remove that", path, names[i]);
        if (is_in_use(maps, names[i]))
            return refuse(maps, -EBUSY,
                          "another process is writing %s/%s; try again when it has stopped", path,
                          names[i]);
    }

    /* This is set first since, even without a reply, it may yet obey. */
    maps->on = version_tears_dump(version) ? IPC_DUMP_AND_MAP : IPC_DUMP;

    int result = start_files(maps);
    if (result < 0)
        return explain(maps, result);
    if (size_of(maps, maps->dump_name) <= 0)
        return refuse_directory(maps, path);
    return 0;
}

/* The runtime closes the dump after the write that tore it, so a quiet one needs no look. */
static bool is_torn(struct maps *maps, bool urgent) {
    off_t size = size_of(maps, maps->dump_name);

    if (size < 0 || (size == maps->whole_size && !urgent))
        return false;
    if (!target_holds(&maps->target, maps->dump_name))
        return true;
    maps->whole_size = size;
    return false;
}

bool maps_mend(struct maps *maps, bool urgent) {
    struct ipc_port port = port_of(maps, WORK_MS);

    return maps->on == IPC_DUMP_AND_MAP && (urgent || clock_now() >= maps->next_mend) &&
           is_torn(maps, urgent) && ipc_disable_maps(&port) == 0 && start_files(maps) == 0;
}

int maps_enable(struct maps *maps) {
    PROGRESS(progress, "Turning on the code map of pid %d", maps->target.pid);
    g_autofree char *version = NULL;
    int result = take_lock(maps);

    if (result < 0)
        return result;
    if (is_on_already(maps)) {
        log_line("the code map of pid %d is on already, and is left as it is", maps->target.pid);
        return 0;
    }
    result = meet_runtime(maps, &version);
    if (result == 0)
        result = turn_on(maps, version);
    if (result == 0)
        log_line("the code map of pid %d is on until the recording ends", maps->target.pid);
    return result;
}
