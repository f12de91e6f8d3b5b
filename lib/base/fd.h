/* File descriptors: ownership, whole reads and writes, and passing them over Unix sockets. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
void fd_close(int *fd);

#define auto_close __attribute__((cleanup(fd_close)))

/* Moves a descriptor out of a variable that would close it. */
static inline int fd_take(int *fd) {
    int taken = *fd;

    *fd = -1;
    return taken;
}

/* Returns the bytes read, fewer than `size` only at the end of the file, or -errno. */
ssize_t fd_read_at(int fd, void *data, size_t size, uint64_t offset);
int fd_write_all(int fd, const void *data, size_t size);

/* An O_PATH descriptor for `path`, as a process with that root would resolve it; or -errno. */
int fd_find_in_root(int root, const char *path);

/* Takes over an O_PATH descriptor or -errno, and opens it for reading if it is a regular file. */
int fd_open_regular(int found, struct stat *file);

#define FD_PASS_MAX 2

/* What travels beside the bytes of a message. Unused slots are -1; the holder owns the rest. */
struct fd_parcel {
    int fds[FD_PASS_MAX];
    struct ucred sender; /* on receipt, if the socket has SO_PASSCRED */
};

#define FD_PARCEL_EMPTY ((struct fd_parcel){.fds = {-1, -1}})

void fd_parcel_close(struct fd_parcel *parcel);

/* One sendmsg() or recvmsg(). Returns the bytes moved or -errno. `parcel` may be NULL to send. */
ssize_t fd_send(int socket, const void *data, size_t size, const struct fd_parcel *parcel);
ssize_t fd_receive(int socket, void *data, size_t size, struct fd_parcel *parcel);

/* As fd_receive(), but every descriptor that came goes to `take`. */
ssize_t fd_receive_each(int socket, void *data, size_t size, struct ucred *sender,
                        void (*take)(void *context, int fd), void *context);
