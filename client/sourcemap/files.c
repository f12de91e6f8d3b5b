#include "client/sourcemap/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/started.h"

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"
#define STAT_SIZE_MAX 1024

static bool is_of_this_boot(const struct profile_process *process) {
    g_autofree char *ours = NULL;
    g_autoptr(GString) theirs = g_string_new(NULL);

    for (size_t i = 0; i < sizeof(process->boot_id); i++)
        g_string_append_printf(theirs, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                               process->boot_id[i]);
    return g_file_get_contents(BOOT_ID_PATH, &ours, NULL, NULL) &&
           g_str_has_prefix(ours, theirs->str);
}

static bool has_its_pid(int folder, const struct profile_process *process) {
    auto_close int fd = openat(folder, "stat", O_RDONLY | O_CLOEXEC);
    char stat[STAT_SIZE_MAX + 1] = "";

    return fd_read_at(fd, stat, STAT_SIZE_MAX, 0) > 0 &&
           started_together(started_from_stat(stat), process->start_ns);
}

/* The root of the process whose folder in /proc this is, if it is the one that `process` had. */
static int open_root_of(int folder, const struct profile_process *process) {
    auto_close int root = openat(folder, "root", O_PATH | O_CLOEXEC);
    struct statx about;
    struct stat mounts;

    if (fstatat(folder, "ns/mnt", &mounts, 0) < 0 ||
        statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID | STATX_BTIME, &about) < 0 ||
        profile_root((unsigned)mounts.st_ino, (unsigned)about.stx_mnt_id,
                     (unsigned)about.stx_ino) != process->root)
        return -ESRCH;
    /* A later container may have been given the same numbers. */
    if (about.stx_mask & STATX_BTIME &&
        about.stx_btime.tv_sec > (int64_t)(files_start_of(process) / NS_PER_S))
        return -ESRCH;
    return fd_take(&root);
}

int files_open_root(const struct profile_process *process) {
    if (!is_of_this_boot(process))
        return -ESRCH;

    g_autofree char *path = g_strdup_printf("/proc/%" PRIu32, process->pid);
    auto_close int theirs = open(path, O_PATH | O_CLOEXEC);
    auto_close int ours = open("/proc/self", O_PATH | O_CLOEXEC);
    int root = has_its_pid(theirs, process) ? open_root_of(theirs, process) : -ESRCH;

    return root < 0 ? open_root_of(ours, process) : root;
}

uint64_t files_start_of(const struct profile_process *process) {
    uint64_t boot = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);

    /* The monotonic clock stands still in suspend, so `image_ns` may be the earlier one. */
    return boot + MAX(process->start_ns, process->image_ns);
}

/* For one report: a profile can name the same large file under any number of paths. */
#define TOTAL_MAX (INT64_C(4) << 30)

int files_open(int root, const char *path, struct stat *about) {
    return fd_open_regular(fd_find_in_root(root, path), about);
}

/* A folder's ctime moves with its mtime when its entries change, and alone when it is renamed. */
uint64_t files_changed(int root, const char *path, const struct stat *file) {
    g_autofree char *folder = g_strdup(path);
    uint64_t latest = clock_from_timespec(file->st_ctim);

    for (char *slash; (slash = strrchr(folder, '/')) && slash != folder;) {
        struct stat about;

        *slash = '\0';
        auto_close int fd = fd_find_in_root(root, folder);
        if (fstat(fd, &about) == 0 &&
            clock_from_timespec(about.st_ctim) != clock_from_timespec(about.st_mtim))
            latest = MAX(latest, clock_from_timespec(about.st_ctim));
    }
    return latest;
}

int files_read(int root, const char *path, struct contents *contents) {
    static int64_t total;
    struct stat about;
    auto_close int fd = files_open(root, path, &about);

    if (fd < 0)
        return fd;
    if (about.st_size > FILES_SIZE_MAX || total + about.st_size > TOTAL_MAX)
        return -EFBIG;
    total += about.st_size;

    g_autofree char *text = g_malloc((size_t)about.st_size + 1);
    ssize_t size = fd_read_at(fd, text, (size_t)about.st_size, 0);
    if (size < 0)
        return (int)size;
    /* Again, in case it was written meanwhile. */
    if (fstat(fd, &about) < 0)
        return -errno;

    text[size] = '\0';
    *contents =
        (struct contents){g_steal_pointer(&text), (size_t)size, clock_from_timespec(about.st_mtim),
                          files_changed(root, path, &about)};
    return 0;
}
