/*
 * Remembers what saved profiles held, so that what a later one holds again is read only once.
 *
 * A sample is known by its machine, thread, kind and time. Per-minute totals have no such times, so
 * they are set off against the weight that their thread already has in that minute.
 */
#pragma once

#include "lib/profile/model.h"
#include "lib/profile/record.h"

struct overlap;

struct overlap *overlap_new(void);
void overlap_free(struct overlap *overlap);

/* Whether the file is several saved profiles, end to end. */
bool overlap_may_be_within(int fd);

/* What follows is of another profile. Nothing repeats within one. */
void overlap_next_profile(struct overlap *overlap);

/*
 * Returns false for a repeat, and takes off a total the part that is one. The sample's time is as
 * it was written.
 */
bool overlap_admit_sample(struct overlap *overlap, const struct profile_process *process,
                          const struct profile_thread *thread, uint64_t wall_offset,
                          struct profile_sample *sample);

/* Likewise, for a record that has a wall time. */
bool overlap_admit_record(struct overlap *overlap, const struct profile_process *process,
                          const struct profile_thread *thread, const struct profile_record *record);

/* How many samples were repeats. */
uint64_t overlap_count(const struct overlap *overlap);
