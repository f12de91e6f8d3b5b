/* The names that a writer has defined, and the ids that they got. Input is trusted. */
#pragma once

#include "lib/profile/columns.h"
#include "lib/profile/intern.h"
#include "lib/profile/model.h"

enum names_table {
    NAMES_STRINGS,
    NAMES_PROCESSES,
    NAMES_THREADS,
    NAMES_OWNERS,
    NAMES_VERSIONS,
    NAMES_FRAMES,
    NAMES_TABLE_COUNT
};

/* Set the first two members, which it borrows, and zero the rest. */
struct names {
    struct columns_out *out; /* gets the row of each that is new */
    struct names *kernel;    /* those of the side file, or NULL */
    struct intern tables[NAMES_TABLE_COUNT];
    uint32_t n_forgotten;                /* frames */
    uint32_t last_strings[COLUMN_COUNT]; /* the next of a column is often the same */
};

uint32_t names_process(struct names *names, const struct profile_process *process);
uint32_t names_thread(struct names *names, const struct profile_thread *thread);
uint32_t names_frame(struct names *names, const struct profile_owner *owner,
                     const struct profile_frame *frame, uint32_t origin);

uint32_t names_count_frames(const struct names *names);
size_t names_memory(const struct names *names);
void names_clear(struct names *names);
