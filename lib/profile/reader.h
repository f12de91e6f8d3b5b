/*
 * Reads a segment or a saved profile, which may be damaged, still growing, or from a stranger.
 *
 * The reader applies late names, and turns each run of kernel frames whose names it was not given
 * into one "[kernel]" frame. Every id and enum that it hands out is in range.
 */
#pragma once

#include "lib/profile/model.h"
#include "lib/profile/record.h"
#include "lib/profile/selection.h"

/*
 * Some selected samples, with the tables that they refer to, indexed by id. Each n_ counts the
 * unused entry 0. It is all borrowed for one call. From one batch to the next a table only grows,
 * unless a flag says that it started again.
 */
struct profile_batch {
    bool new_names;  /* every table started again */
    bool new_stacks; /* the table of stacks did; set whenever new_names is */
    const struct profile_process *processes;
    const struct profile_thread *threads;
    const struct profile_owner *owners;
    const struct profile_frame *frames;
    const struct profile_stack *stacks;
    uint32_t n_processes, n_threads, n_owners, n_frames, n_stacks;
    const struct profile_sample *samples;
    size_t n_samples;
    uint64_t wall_offset;    /* what was added to the times that were written */
    double part_read;        /* of the file, from 0 to 1 */
    const uint32_t *origins; /* by frame, the id that renames know it by */
    uint64_t offset;         /* in the file, of the block that the samples are from */
};

struct profile_visitor {
    void (*batch)(void *context, const struct profile_batch *batch);
    void (*note)(void *context, const char *json); /* may be NULL */
    void *context;
    /* Gets a segment's selected records after its samples. `tables` is a batch of no samples. */
    void (*record)(void *context, const struct profile_batch *tables,
                   const struct profile_record *record);
    unsigned record_kinds; /* a bit for each enum profile_record_kind that it wants */
    unsigned sample_kinds; /* and for each enum profile_kind; 0 is CPU samples alone */
};

/* What could not be read. Reading adds to it. */
struct profile_damage {
    uint64_t torn_bytes;    /* an unfinished block at the end, as a crash leaves */
    uint64_t damaged_bytes; /* from a block that fails its checks onwards */
};

/*
 * Returns 0, -EBADMSG if the file is not a profile, -EPROTONOSUPPORT if a later release wrote
 * something that this one cannot read, or another -errno.
 */
int profile_read(struct profile_file file, const struct profile_selection *selection,
                 const struct profile_visitor *visitor, struct profile_damage *damage);

/*
 * Appends the selected samples and records, with only the names that they use, to the saved profile
 * being written at `out`. Adds how many samples to *n_samples. Fails as profile_read() does.
 */
int profile_copy(struct profile_file file, const struct profile_selection *selection,
                 bool with_code, int out, uint64_t *n_samples, struct profile_damage *damage);
