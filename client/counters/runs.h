/* The samples of generated code, by process, version and offset: they go beside exact counts. */
#pragma once

#include "client/annotate/tally.h"

struct runs;

struct runs *runs_new(void);
void runs_free(struct runs *runs);
void runs_add(struct runs *runs, const struct profile_batch *batch);

struct run_spot {
    uint32_t offset;
    struct weight weight;
};

/*
 * A new array of struct run_spot, by rising offset: the samples in the versions that started at
 * `address` in the process with that profile_process_key(), and were first sampled within `life`.
 */
GArray *runs_find(const struct runs *runs, uint64_t process, uint64_t address,
                  struct profile_span life);
