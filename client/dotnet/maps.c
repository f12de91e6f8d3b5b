#include "client/dotnet/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/dotnet/ipc.h"
#include "client/dotnet/version.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"

#define QUESTION_MS 5000
#define WORK_MS 30000 /* for listing every method, or syncing the dump to disk */
#define LOCK_RETRY_US 2000

#define STUBS_SETTING "PerfMapStubGranularity"
#define STUBS_ONE_BY_ONE "2"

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
    return maps;
}

/* Returns an O_PATH descriptor, or -EPERM if what has the dump's name cannot be the process's. */
static int find_dump(const struct maps *maps) {
    auto_close int fd = openat(maps->directory, maps->dump_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat file;

    if (fd < 0 || fstat(fd, &file) < 0)
        return -errno;
    if (!S_ISREG(file.st_mode) || file.st_nlink != 1 || file.st_uid != maps->target.uid)
        return -EPERM;
    return fd_take(&fd);
}

/* Emptying it tells the daemon that it has ended, and frees the space: .NET 8 keeps it open. */
static int remove_dump(const struct maps *maps) {
    auto_close int dump = find_dump(maps);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", dump);

    if (dump < 0)
        return dump;
    return unlinkat(maps->directory, maps->dump_name, 0) < 0 || truncate(path, 0) < 0 ? -errno : 0;
}

void maps_free(struct maps *maps) {
    if (!maps)
        return;
    if (maps->on) {
        struct ipc_port port = port_of(maps, WORK_MS);

        /* A process that is stopped finds the command waiting when it goes on. */
        ipc_disable_maps(&port);
        remove_dump(maps);
    }
    target_clear(&maps->target);
    fd_close(&maps->lock);
    fd_close(&maps->socket);
    fd_close(&maps->directory);
    g_free(maps->dump_name);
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
    g_autofree char *map_name = g_strdup_printf("perf-%d.map", maps->target.inner_pid);

    return (setting && strtoul(setting, NULL, 16)) ||
           target_holds(&maps->target, maps->dump_name) || target_holds(&maps->target, map_name);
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

/* The runtime reads the setting as the dump starts, so it can be put back at once. */
static int start_dump(struct maps *maps, bool would_tear) {
    struct ipc_port port = port_of(maps, WORK_MS);
    const char *variable = "DOTNET_" STUBS_SETTING;
    int result = would_tear ? ipc_set_variable(&port, variable, STUBS_ONE_BY_ONE) : 0;

    if (result == 0) {
        maps->on = true; /* even without a reply, it may yet obey */
        result = ipc_enable_dump(&port);
    }
    if (would_tear)
        ipc_set_variable(&port, variable, g_environ_getenv(maps->target.environment, variable));
    return result < 0 ? explain(maps, result) : 0;
}

static int turn_on(struct maps *maps, const char *version) {
    const char *path = target_setting(&maps->target, "PerfMapJitDumpPath") ?: "/tmp";

    maps->directory = target_open_directory(&maps->target, path);

    /* The runtime would follow a link, and overwrite what it leads to. */
    auto_close int present = find_dump(maps);
    if (present == -EPERM)
        return refuse(maps, present, "%s/%s is not its own file; remove that", path,
                      maps->dump_name);

    int result = start_dump(maps, version_tears_dump(version));
    if (result == 0 && !target_holds(&maps->target, maps->dump_name))
        return refuse(maps, -EIO, "it cannot write %s/%s; give it room and the right to", path,
                      maps->dump_name);
    return result;
}

int maps_enable(struct maps *maps) {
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
