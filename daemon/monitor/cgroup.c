#include "daemon/monitor/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* The first is for a path that has its mount in it already. */
static const char *const mounts[] = {"", "/sys/fs/cgroup", "/sys/fs/cgroup/unified"};

static bool is_cgroup(const char *path) {
    struct statfs filesystem;

    return statfs(path, &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC;
}

static char *name_below_mount(const char *path) {
    g_autofree char *mount = g_strdup(path);

    for (;;) {
        g_autofree char *parent = g_path_get_dirname(mount);

        if (!is_cgroup(parent))
            return g_build_filename("/", path + strlen(mount), NULL);
        mount[strlen(parent)] = '\0';
    }
}

bool cgroup_has_id(const char *name, uint64_t id) {
    for (size_t i = 1; i < G_N_ELEMENTS(mounts); i++) {
        g_autofree char *path = g_build_filename(mounts[i], name, NULL);
        struct stat directory;

        if (is_cgroup(path) && stat(path, &directory) == 0)
            return directory.st_ino == id;
    }
    return false;
}

int cgroup_open(const char *path, char **name) {
    for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++) {
        g_autofree char *joined = g_build_filename(mounts[i], path, NULL);
        g_autofree char *real = realpath(joined, NULL);

        if (!real || !is_cgroup(real))
            continue;

        int fd = open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
            return -errno;
        *name = name_below_mount(real);
        return fd;
    }
    return -ENOENT;
}
