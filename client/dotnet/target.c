#include "client/dotnet/target.h"

#include <errno.h>
#include <fcntl.h>

#include "client/dotnet/ipc.h"
#include "lib/base/fd.h"

#define THREAD_PREFIX ".NET "

/* The socket opens before the runtime can list its code. This thread starts after that. */
#define LATE_THREAD THREAD_PREFIX "Finalizer\n"

enum target_state target_state(const struct target *target) {
    g_autoptr(GDir) threads = target_list(target->proc, "task");
    enum target_state state = TARGET_NOT_DOTNET;

    for (const char *tid; threads && (tid = g_dir_read_name(threads));) {
        g_autofree char *path = g_strdup_printf("task/%s/comm", tid);
        g_autofree char *name = target_read(target, path, NULL);

        if (g_strcmp0(name, LATE_THREAD) == 0)
            return TARGET_RUNNING;
        if (name && g_str_has_prefix(name, THREAD_PREFIX))
            state = TARGET_STARTING;
    }
    return state;
}

const char *target_setting(const struct target *target, const char *name) {
    g_autofree char *current = g_strconcat("DOTNET_", name, NULL);
    g_autofree char *former = g_strconcat("COMPlus_", name, NULL);

    return g_environ_getenv(target->environment, current)
               ?: g_environ_getenv(target->environment, former);
}

/* The name ends in a start time as the process saw it, which namespaces change. */
int target_find_socket(const struct target *target) {
    const char *tmp = g_environ_getenv(target->environment, "TMPDIR");
    auto_close int directory = target_open_directory(target, tmp && *tmp ? tmp : "/tmp");
    g_autofree char *prefix = g_strdup_printf("dotnet-diagnostic-%d-", target->inner_pid);
    g_autoptr(GDir) names = target_list(directory, ".");

    for (const char *name; names && (name = g_dir_read_name(names));) {
        if (!g_str_has_prefix(name, prefix))
            continue;

        auto_close int socket = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (ipc_check_peer(&(struct ipc_port){socket, target->pid}) == 0)
            return fd_take(&socket);
    }
    return -ENOENT;
}
