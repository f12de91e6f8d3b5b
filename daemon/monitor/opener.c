#include "daemon/monitor/opener.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "daemon/counts/scan.h"
#include "daemon/monitor/events.h"
#include "daemon/monitor/privilege.h"
#include "daemon/monitor/programs.h"
#include "daemon/process/procfs.h"
#include "daemon/source/source.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/started.h"

#define DESCRIPTORS_SEARCHED 4096
#define NAME_SIZE 64

static int open_at(int directory, const char *path, int flags) {
    int fd = openat(directory, path, flags | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

static int open_pid(pid_t pid) {
    char path[NAME_SIZE];

    snprintf(path, sizeof(path), "/proc/%d", pid);
    return open_at(AT_FDCWD, path, O_PATH);
}

/* The target's directory in /proc, or a live thread's if the first thread has ended. */
static int open_process(const struct target *target) {
    auto_close int process = open_pid(target->pid);
    g_autofree char *stat = procfs_read(open_at(process, "stat", O_RDONLY));
    char thread[NAME_SIZE];

    if (!stat || (target->start_ns && !started_together(started_from_stat(stat), target->start_ns)))
        return -ESRCH;
    snprintf(thread, sizeof(thread), "task/%d", target->tid);
    if (g_str_has_prefix(strrchr(stat, ')'), ") Z") && faccessat(process, thread, F_OK, 0) == 0)
        return open_pid(target->tid);
    return fd_take(&process);
}

/* After an exec, the pid and start time are the same but the memory may be a setuid program's. */
static int open_memory(int process, const struct request *request) {
    auto_close int fd = open_at(process, request->path, O_RDONLY);
    struct stat now;

    if (fd >= 0 && request->target.owner != 0 &&
        (fstatat(process, request->path, &now, 0) < 0 || now.st_uid != request->target.uid))
        return -EPERM;
    return fd_take(&fd);
}

static int open_proc_file(const struct request *request) {
    static const char *const files[] = {"maps", "status", "stat", "cgroup", "mem", "task", NULL};
    static const char *const links[] = {"exe", "ns/mnt", NULL};
    bool is_link = g_strv_contains(links, request->path);

    if (!is_link && !g_strv_contains(files, request->path))
        return -EINVAL;

    auto_close int process = open_process(&request->target);
    if (process >= 0 && g_str_equal(request->path, "mem"))
        return open_memory(process, request);
    return process < 0 ? process : open_at(process, request->path, is_link ? O_PATH : O_RDONLY);
}

/* The target's root, through whoever shares its mounts if it has gone. */
static int open_root(const struct target *target) {
    auto_close int process = open_process(target);
    int root = open_at(process, "root", O_PATH);
    const pid_t others[] = {target->parent, 1, getpid()};

    for (size_t i = 0; root < 0 && i < G_N_ELEMENTS(others); i++) {
        auto_close int other = open_pid(others[i]);
        struct stat mounts;

        if (fstatat(other, "ns/mnt", &mounts, 0) == 0 && mounts.st_ino == target->mount_namespace)
            root = open_at(other, "root", O_PATH);
    }
    return root < 0 ? -ESRCH : root;
}

/* Takes over `root`. */
static int find_in_root(int root, const char *path) {
    auto_close int owned = root;

    return owned < 0 ? owned : fd_find_in_root(owned, path);
}

static bool is_elf(int fd) {
    char magic[SELFMAG];

    return fd_read_at(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* By its uid, not its owner: any process can make itself root's for a while, with prctl(). */
static bool may_read(const struct target *target, const struct stat *file) {
    return target->uid == 0 || file->st_uid == target->uid || file->st_mode & S_IROTH;
}

/* Overlay filesystems put a layer's number in the high bits, in some reports and not others. */
static bool same_inode(uint64_t a, uint64_t b) {
    return (uint32_t)a == (uint32_t)b;
}

static int open_map_file(int process, uint64_t start, uint64_t end, uint64_t inode) {
    char path[NAME_SIZE];
    struct stat file;

    snprintf(path, sizeof(path), "map_files/%" PRIx64 "-%" PRIx64, start, end);
    auto_close int fd = fd_open_regular(open_at(process, path, O_PATH), &file);
    return fd < 0 || same_inode(file.st_ino, inode) ? fd_take(&fd) : -ESTALE;
}

struct search {
    const struct request *request;
    int process;
    int fd;
};

static void try_mapping(void *context, const struct procfs_mapping *mapping) {
    struct search *search = context;

    if (search->fd < 0 && same_inode(mapping->inode, search->request->inode) &&
        mapping->start < search->request->end && search->request->start < mapping->end)
        search->fd = open_map_file(search->process, mapping->start, mapping->end, mapping->inode);
}

/* For a mapping that has gone. Inodes are reused at once, so the file must be older than it. */
static int open_by_path(const struct request *request) {
    struct stat file;
    auto_close int fd =
        fd_open_regular(find_in_root(open_root(&request->target), request->path), &file);

    if (fd < 0)
        return fd;
    if (!same_inode(file.st_ino, request->inode) || !may_read(&request->target, &file) ||
        (is_elf(fd) && clock_from_timespec(file.st_ctim) > request->mapped_wall_ns))
        return -ESTALE;
    /* The path may lead through a folder that is closed to its user. */
    if (request->target.uid != 0 && file.st_uid != request->target.uid && jitdump_recognise(fd))
        return -EPERM;
    return fd_take(&fd);
}

static int open_mapped(const struct request *request) {
    auto_close int process = open_process(&request->target);
    struct search search = {request, process,
                            open_map_file(process, request->start, request->end, request->inode)};

    if (search.fd < 0 && search.fd != -ENOEXEC)
        search.fd = open_by_path(request);
    /* The kernel splits and merges mappings, and map_files knows them by their present bounds. */
    if (search.fd < 0 && search.fd != -ENOEXEC)
        procfs_each_mapping(open_at(process, "maps", O_RDONLY), try_mapping, &search);

    auto_close int fd = search.fd;
    if (fd < 0 || is_elf(fd) || jitdump_recognise(fd) || registry_recognise(fd) ||
        scan_recognise(fd))
        return fd_take(&fd);
    return -ENOEXEC;
}

static int open_debug_file_in(int root, const struct request *request) {
    struct stat file;
    auto_close int fd = fd_open_regular(find_in_root(root, request->path), &file);

    if (fd < 0)
        return fd;
    /* Everyone who runs the binary shares its names, so a stranger must not supply them. */
    if ((file.st_uid != 0 && file.st_uid != request->file_owner) ||
        !may_read(&request->target, &file) ||
        !(is_elf(fd) || g_str_has_suffix(request->path, REQUEST_SYM_SUFFIX)))
        return -EPERM;
    return fd_take(&fd);
}

static int open_debug_file(const struct request *request) {
    int fd = open_debug_file_in(open_root(&request->target), request);

    if (fd < 0 && g_str_has_prefix(request->path, "/usr/lib/debug/.build-id/"))
        fd = open_debug_file_in(open_at(AT_FDCWD, "/", O_PATH), request);
    return fd;
}

/* One that has given up root may have made its map before. Anyone can claim that, and any pid. */
static bool is_own_map(const struct target *target, const struct stat *file) {
    return file->st_nlink <= 1 && may_read(target, file) &&
           (file->st_uid == target->uid || file->st_uid == target->owner);
}

static int open_perf_map(const struct target *target, int tmp) {
    char name[NAME_SIZE];
    struct stat file;

    snprintf(name, sizeof(name), "perf-%d.map", target->inner_pid);
    auto_close int fd = fd_open_regular(open_at(tmp, name, O_PATH | O_NOFOLLOW), &file);
    if (fd == -ENOEXEC || (fd >= 0 && !is_own_map(target, &file)))
        return -EPERM;
    return fd_take(&fd);
}

static int open_held_dump(const struct target *target) {
    auto_close int process = open_process(target);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/fd", process);
    g_autoptr(GDir) descriptors = process < 0 ? NULL : g_dir_open(path, 0, NULL);
    const char *number;

    for (int i = 0; descriptors && i < DESCRIPTORS_SEARCHED; i++) {
        if (!(number = g_dir_read_name(descriptors)))
            break;

        g_autofree char *link = g_build_filename(path, number, NULL);
        g_autofree char *name = procfs_strip_deleted(g_file_read_link(link, NULL));
        struct stat file;
        if (!name || !request_may_be_dump(name))
            continue;

        auto_close int fd = fd_open_regular(open_at(AT_FDCWD, link, O_PATH), &file);
        if (fd >= 0 && may_read(target, &file) && jitdump_recognise(fd))
            return fd_take(&fd);
    }
    return -ENOENT;
}

static int open_uprobe(const struct request *request, int program) {
    auto_close int file = open_mapped(request);
    struct statfs filesystem;

    /* The kernel reads the file while it holds a lock that every fork() on the machine needs. */
    if (file >= 0 && request->target.uid != 0 &&
        (fstatfs(file, &filesystem) < 0 || filesystem.f_type == FUSE_SUPER_MAGIC))
        return -EPERM;

    auto_close int link =
        file < 0 ? file : programs_link_uprobe(program, request->target.pid, file, request->uprobe);
    /* The file can be found without the process, whose pid may be someone else's by now. */
    auto_close int process = open_process(&request->target);

    return process < 0 ? process : fd_take(&link);
}

static int open_cpu_event(const struct request *request) {
    privilege_for_probes(true);
    int event = request->kind == REQUEST_TICKS ? events_open_ticks(request->cpu)
                                               : events_open_sideband(request->cpu);
    privilege_for_probes(false);
    return event;
}

int opener_open(const struct request *request, int directory) {
    switch (request->kind) {
    case REQUEST_PROC:
        return open_proc_file(request);
    case REQUEST_MAPPED:
        return open_mapped(request);
    case REQUEST_DEBUG_FILE:
        return open_debug_file(request);
    case REQUEST_TMP:
        return find_in_root(open_root(&request->target), "/tmp/.");
    case REQUEST_PERF_MAP:
        return open_perf_map(&request->target, directory);
    case REQUEST_OPEN_DUMP:
        return open_held_dump(&request->target);
    case REQUEST_PROGRAM:
        return programs_load(request->path);
    case REQUEST_TRACEPOINT:
        return programs_link_tracepoint(directory);
    case REQUEST_UPROBE:
        return open_uprobe(request, directory);
    case REQUEST_TICKS:
    case REQUEST_SIDEBAND:
        return open_cpu_event(request);
    }
    return -EINVAL;
}
