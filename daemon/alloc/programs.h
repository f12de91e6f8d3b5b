/* The collector's two programs for allocations, which are loaded only while they are wanted. */
#pragma once

#include <stdbool.h>

enum alloc_program {
    ALLOC_PROGRAM_REPORTS, /* its descriptor is that of its link */
    ALLOC_PROGRAM_PROBES,
    ALLOC_PROGRAM_COUNT,
};

/* A borrowed descriptor, -EINPROGRESS while a job loads it, or why that failed. */
int alloc_program_get(enum alloc_program which);
void alloc_programs_unload(void);
