#include "client/target/target.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/fd.h"

static char *path_below(int directory, const char *name) {
    return g_strdup_printf("/proc/self/fd/%d/%s", directory, name);
}

char *target_read(const struct target *target, const char *name, size_t *size) {
    g_autofree char *path = path_below(target->proc, name);
    char *text = NULL;

    g_file_get_contents(path, &text, size, NULL);
    return text;
}

GDir *target_list(int directory, const char *name) {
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

    g_autofree char *status = target_read(target, "status", NULL);
    target->pid = (pid_t)last_number(status, "\nTgid:\t");
    target->inner_pid = (pid_t)last_number(status, "\nNStgid:\t");
    target->uid = (uid_t)last_number(status, "\nUid:\t");
    target->gid = (gid_t)last_number(status, "\nGid:\t");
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

int target_read_environment(struct target *target) {
    size_t size;
    g_autofree char *text = target_read(target, "environ", &size);
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();

    if (!text)
        return -EACCES;
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        g_strv_builder_add(variables, text + at);
    target->environment = g_strv_builder_end(variables);
    return 0;
}

bool target_holds(const struct target *target, const char *name) {
    g_autoptr(GDir) descriptors = target_list(target->proc, "fd");

    for (const char *number; descriptors && (number = g_dir_read_name(descriptors));) {
        g_autofree char *link = g_strdup_printf("/proc/self/fd/%d/fd/%s", target->proc, number);
        g_autofree char *path = g_file_read_link(link, NULL);

        if (path && *path == '/' && g_str_equal(basename(path), name))
            return true;
    }
    return false;
}

int target_open_directory(const struct target *target, const char *path) {
    g_autofree char *directory = g_strconcat(path, *path ? "/" : "", NULL);
    auto_close int root = openat(target->proc, *path == '/' ? "root" : "cwd", O_PATH | O_CLOEXEC);

    return root < 0 ? -errno : fd_find_in_root(root, directory);
}

int target_connect(int path, pid_t pid) {
    auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct ucred peer;
    socklen_t size = sizeof(peer);

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path);
    if (fd < 0 || connect(fd, &address, sizeof(address)) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return -errno;
    return peer.pid == pid ? fd_take(&fd) : -EXDEV;
}
