/* SPDX-License-Identifier: MIT */
/* The files that the library shares with daemons. They are sparse, and left out of core dumps. */
#pragma once

#include <stdint.h>

#include "agents/libjitprof/internal.h"

/* Returns a descriptor or -errno. */
int memfd_open(const char *name) INTERNAL(memfd_open);

/* Gives the file its size for good, and maps it. -EFBIG and -ENOMEM leave a smaller one to try. */
int memfd_map(int fd, uint64_t size, void **mapped) INTERNAL(memfd_map);
