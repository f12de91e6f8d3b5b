/* Finishes, on a copy of the stack, a walk that the collector could not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/collector.h"

/* Where the walker learns what code is at an address. Returns an enum unwind_place. */
typedef int finish_find_fn(void *context, uint64_t address, struct unwind_rule *rule);

struct finish {
    finish_find_fn *find;
    void *context;
    uint64_t *frames; /* the walk appends, up to `depth` */
    size_t n_frames;
    size_t depth;
    enum profile_end end;
};

/* Returns false if it came to a pending place. The stack's bytes follow `copy`. */
bool finish_walk(struct finish *finish, const struct collector_copy *copy);
