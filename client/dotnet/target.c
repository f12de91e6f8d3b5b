#include "client/dotnet/target.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/dotnet/ipc.h"
#include "lib/base/fd.h"

#define THREAD_PREFIX ".NET "

/* The socket opens before the runtime can list its code. This thread starts after that. */
#define LATE_THREAD THREAD_PREFIX "Finalizer\n"

static char *path_below(int directory, const char *name) {
    return g_strdup_printf("/proc/self/fd/%d/%s", directory, name);
}

static char *read_below(int directory, const char *name, size_t *size) {
    g_autofree char *path = path_below(directory, name);
    char *text = NULL;

    g_file_get_contents(path, &text, size, NULL);
    return text;
}

static GDir *list_below(int directory, const char *name) {
    g_autofree char *path = path_below(directory, name);

    return g_dir_open(path, 0, NULL);
}

/* The last number on a line of /proc/PID/status, or 0. */
static unsigned long last_number(const char *status, const char *key) {
    const char *line = status ? strstr(status, key) : NULL;

    if (!line)
        return 0;
    return strtoul(memrchr(line, '\t', strcspn(line + 1, "\n") + 1), NULL, 10);
}

int target_open(struct target *target, pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);

    *target = (struct target){.proc = open(path, O_PATH | O_CLOEXEC)};

    g_autofree char *status = read_below(target->proc, "status", NULL);
    target->pid = (pid_t)last_number(status, "\nTgid:\t");
    target->inner_pid = (pid_t)last_number(status, "\nNStgid:\t");
    target->uid = (uid_t)last_number(status, "\nUid:\t");
    if (!target->pid)
        return -ESRCH;
    if (target->pid == pid)
        return 0;
    fd_close(&target->proc);
    return target_open(target, target->pid);
}

void target_clear(struct target *target) {
    fd_close(&target->proc);
    g_clear_pointer(&target->environment, g_strfreev);
}

enum target_state target_state(const struct target *target) {
    g_autoptr(GDir) threads = list_below(target->proc, "task");
    enum target_state state = TARGET_NOT_DOTNET;

    for (const char *tid; threads && (tid = g_dir_read_name(threads));) {
        g_autofree char *path = g_strdup_printf("task/%s/comm", tid);
        g_autofree char *name = read_below(target->proc, path, NULL);

        if (g_strcmp0(name, LATE_THREAD) == 0)
            return TARGET_RUNNING;
        if (name && g_str_has_prefix(name, THREAD_PREFIX))
            state = TARGET_STARTING;
    }
    return state;
}

int target_read_environment(struct target *target) {
    size_t size;
    g_autofree char *text = read_below(target->proc, "environ", &size);
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();

    if (!text)
        return -EACCES;
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        g_strv_builder_add(variables, text + at);
    target->environment = g_strv_builder_end(variables);
    return 0;
}

const char *target_setting(const struct target *target, const char *name) {
    g_autofree char *current = g_strconcat("DOTNET_", name, NULL);
    g_autofree char *former = g_strconcat("COMPlus_", name, NULL);

    return g_environ_getenv(target->environment, current)
               ?: g_environ_getenv(target->environment, former);
}

bool target_holds(const struct target *target, const char *name) {
    g_autoptr(GDir) descriptors = list_below(target->proc, "fd");

    for (const char *number; descriptors && (number = g_dir_read_name(descriptors));) {
        g_autofree char *link = g_strdup_printf("/proc/self/fd/%d/fd/%s", target->proc, number);
        g_autofree char *path = g_file_read_link(link, NULL);
        const char *slash = path ? strrchr(path, '/') : NULL;

        if (slash && strcmp(slash + 1, name) == 0)
            return true;
    }
    return false;
}

int target_open_directory(const struct target *target, const char *path) {
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    auto_close int root = openat(target->proc, *path == '/' ? "root" : "cwd", O_PATH | O_CLOEXEC);
    int fd = root < 0 ? -1 : (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

    return fd < 0 ? -errno : fd;
}

/* The name ends in a start time as the process saw it, which namespaces change. */
int target_find_socket(const struct target *target) {
    const char *tmp = g_environ_getenv(target->environment, "TMPDIR");
    auto_close int directory = target_open_directory(target, tmp && *tmp ? tmp : "/tmp");
    g_autofree char *prefix = g_strdup_printf("dotnet-diagnostic-%d-", target->inner_pid);
    g_autoptr(GDir) names = list_below(directory, ".");

    for (const char *name; names && (name = g_dir_read_name(names));) {
        if (!g_str_has_prefix(name, prefix))
            continue;

        auto_close int socket = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (ipc_check_peer(&(struct ipc_port){socket, target->pid}) == 0)
            return fd_take(&socket);
    }
    return -ENOENT;
}
