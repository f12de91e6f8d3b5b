/* The state of a read, which profile_read() and a profile_tail share. */
#pragma once

#include "lib/profile/block.h"
#include "lib/profile/reader.h"
#include "lib/profile/stacks.h"

struct reader {
    const struct profile_selection *selection;
    const struct profile_visitor *visitor;
    int kernel_fd;

    /* The rest is about one segment. */
    struct tables tables;
    struct renames renames;
    struct stacks stacks;
    GByteArray *matches; /* by thread, whether it is selected */
    struct profile_sample *samples;
    struct profile_batch batch;
    GHashTable *versions; /* those of the selected samples, if records are wanted */
    uint32_t n_noted;     /* the stacks handed out whose versions are among them */
    uint64_t records_end;
    uint64_t stacks_start; /* the trees before this offset hold no selected sample */
    uint64_t samples_end;  /* and nothing after this one does; 0 if nothing at all */
};

/* Makes and frees the part that is about one segment. The reader must not move between them. */
void reading_init(struct reader *reader);
void reading_clear(struct reader *reader);

/* Returns BLOCK_STEP_BLOCK, BLOCK_STEP_DAMAGED or -errno. */
int reading_take_block(struct reader *reader, const struct block_walk *walk);
