/* SPDX-License-Identifier: MIT */
/* An executable mapping of this memfd tells a daemon that the process reports its allocations. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#define ALLOC_MEMFD_NAME "jitprof-allocations"

static inline void alloc_show_mark(void *unused) {
    int fd = memfd_create(ALLOC_MEMFD_NAME, MFD_CLOEXEC);

    if (fd < 0)
        return;
    (void)mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE, fd, 0);
    close(fd);
}
