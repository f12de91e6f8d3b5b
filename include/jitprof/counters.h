/* SPDX-License-Identifier: MIT */
/*
 * libjitprof's block counters: exact counts of how often each block of generated code ran.
 *
 * What jitprof.h promises of its functions holds for these. Calls on one array must not overlap.
 */
#ifndef JITPROF_COUNTERS_H
#define JITPROF_COUNTERS_H

#include <jitprof/jitprof.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITPROF_BLOCKS_MAX 65536
#define JITPROF_DESCRIPTION_MAX (UINT32_C(1) << 21) /* bytes of a function's tables and text */

struct jitprof_block {
    uint32_t id;     /* what the schedule and the listing call it */
    uint32_t offset; /* in the code */
    uint32_t size;   /* 0 if its range is not known */
    uint32_t n_successors;
    const uint32_t *successors; /* their ids */
};

/* Zero it first. Only `struct_size` is required. */
struct jitprof_counted {
    size_t struct_size; /* sizeof(struct jitprof_counted) */
    struct jitprof_owner owner;
    uint32_t tier; /* enum jitprof_tier */
    const char *variant;
    const void *address; /* as given to jitprof_load(), to show samples beside the counts */
    const struct jitprof_block *blocks; /* one for each counter; without them, ids count from 0 */
    const char *schedule;               /* or IR */
    const char *listing;                /* of the code; it is guarded as machine code is */
};

/*
 * Gives `n_blocks` counters at 0, for generated code to increment. They stay where they are until
 * they are freed, in a forked child too, which counts from 0. On failure *counters is NULL.
 *
 * -EINVAL  `n_blocks` is 0
 * -E2BIG   it is more than JITPROF_BLOCKS_MAX
 * -ENOSPC  live and lately freed counters fill their memory
 */
JITPROF_API int jitprof_counters_new(size_t n_blocks, uint64_t **counters);

/*
 * Says what they count, in place of what was said before.
 *
 * -EINVAL  `counters` is not a live array
 * -E2BIG   past JITPROF_DESCRIPTION_MAX, or it sets members that this version does not know
 * -ENOSPC  descriptions fill their memory
 */
JITPROF_API int jitprof_counters_describe(uint64_t *counters, const struct jitprof_counted *what);

/*
 * Has one array, or all if it is NULL, count from 0 again, even while other threads increment.
 * The words themselves go on rising: their present values are what is subtracted from now on.
 */
JITPROF_API int jitprof_counters_zero(uint64_t *counters);

/* Call once the code can no longer run. Its counts stay in the profile. */
JITPROF_API int jitprof_counters_free(uint64_t *counters);

#ifdef __cplusplus
}
#endif

#endif
