#include "lib/base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The most that the kernel lets one message carry. */
#define SCM_MAX_FD 253

union ancillary {
    struct cmsghdr align;
    char space[CMSG_SPACE(sizeof(int) * SCM_MAX_FD) + CMSG_SPACE(sizeof(struct ucred))];
};

void fd_close(int *fd) {
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

ssize_t fd_read_at(int fd, void *data, size_t size, uint64_t offset) {
    size_t done = 0;

    while (done < size) {
        ssize_t n =
            TEMP_FAILURE_RETRY(pread(fd, (char *)data + done, size - done, (off_t)(offset + done)));

        if (n < 0)
            return -errno;
        if (n == 0)
            break;
        done += (size_t)n;
    }
    return (ssize_t)done;
}

int fd_write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

        if (n < 0)
            return -errno;
        done += (size_t)n;
    }
    return 0;
}

int fd_find_in_root(int root, const char *path) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

    return fd < 0 ? -errno : fd;
}

/* They pass for regular files, but reading one can make the kernel do things. */
static bool is_kernel_file(int fd) {
    static const unsigned long kinds[] = {PROC_SUPER_MAGIC, SYSFS_MAGIC,      DEBUGFS_MAGIC,
                                          TRACEFS_MAGIC,    SECURITYFS_MAGIC, EFIVARFS_MAGIC};
    struct statfs filesystem = {0};

    fstatfs(fd, &filesystem);
    for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
        if ((unsigned long)filesystem.f_type == kinds[i])
            return true;
    return false;
}

int fd_open_regular(int found, struct stat *file) {
    auto_close int owned = found;
    char path[sizeof("/proc/self/fd/2147483647")];

    if (owned < 0)
        return owned;
    if (fstat(owned, file) < 0)
        return -errno;
    if (!S_ISREG(file->st_mode) || is_kernel_file(owned))
        return -ENOEXEC;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", owned);

    /* O_NONBLOCK, or a lease on the file would hold us up. */
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

void fd_parcel_close(struct fd_parcel *parcel) {
    for (size_t i = 0; i < FD_PASS_MAX; i++)
        fd_close(&parcel->fds[i]);
}

ssize_t fd_send(int socket, const void *data, size_t size, const struct fd_parcel *parcel) {
    union ancillary ancillary = {0};
    struct iovec bytes = {(void *)data, size};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
    size_t n_fds = 0;

    while (parcel && n_fds < FD_PASS_MAX && parcel->fds[n_fds] >= 0)
        n_fds++;
    if (n_fds) {
        message.msg_control = &ancillary;
        message.msg_controllen = CMSG_SPACE(n_fds * sizeof(int));
        ancillary.align.cmsg_level = SOL_SOCKET;
        ancillary.align.cmsg_type = SCM_RIGHTS;
        ancillary.align.cmsg_len = CMSG_LEN(n_fds * sizeof(int));
        memcpy(CMSG_DATA(&ancillary.align), parcel->fds, n_fds * sizeof(int));
    }

    ssize_t n = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
    return n < 0 ? -errno : n;
}

ssize_t fd_receive_each(int socket, void *data, size_t size, struct ucred *sender,
                        void (*take)(void *context, int fd), void *context) {
    union ancillary ancillary;
    struct iovec bytes = {data, size};
    struct msghdr message = {.msg_iov = &bytes,
                             .msg_iovlen = 1,
                             .msg_control = &ancillary,
                             .msg_controllen = sizeof(ancillary)};

    ssize_t n = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (n < 0)
        return -errno;

    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(sender, CMSG_DATA(part), sizeof(*sender));
        for (size_t i = 0;
             part->cmsg_type == SCM_RIGHTS && CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len;
             i++) {
            int fd;

            memcpy(&fd, CMSG_DATA(part) + i * sizeof(int), sizeof(int));
            take(context, fd);
        }
    }
    return n;
}

static void pack(void *context, int fd) {
    struct fd_parcel *parcel = context;

    for (size_t i = 0; i < FD_PASS_MAX; i++)
        if (parcel->fds[i] < 0)
            parcel->fds[i] = fd_take(&fd);
    fd_close(&fd);
}

ssize_t fd_receive(int socket, void *data, size_t size, struct fd_parcel *parcel) {
    *parcel = FD_PARCEL_EMPTY;
    return fd_receive_each(socket, data, size, &parcel->sender, pack, parcel);
}
