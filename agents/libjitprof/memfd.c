/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

int memfd_open(const char *name) {
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

    return fd < 0 ? -errno : fd;
}

int memfd_map(int fd, uint64_t size, void **mapped) {
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) < 0)
        return -errno;
    /* Passing the limit would be fatal. */
    if (size > limit.rlim_cur)
        return -EFBIG;

    /* Inaccessible at first, or a host that called mlockall() would fault all of it in. */
    void *file = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, 0);
    if (file == MAP_FAILED)
        return -errno;
    munlock(file, size);
    madvise(file, size, MADV_DONTDUMP);
    if (ftruncate(fd, (off_t)size) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0 ||
        mprotect(file, size, PROT_READ | PROT_WRITE) < 0) {
        int error = -errno;

        munmap(file, size);
        return error;
    }
    *mapped = file;
    return 0;
}
