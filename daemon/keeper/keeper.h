/*
 * Stores what is known of the versions that get samples: their runtime's remarks, and their machine
 * code. Each goes once into each segment that has such samples.
 */
#pragma once

#include "daemon/codemap/version.h"
#include "daemon/store/store.h"

struct process;

/* Machine code that a segment should get. It holds a count of `version.code`. */
struct wanted_code {
    struct version version;
    uint64_t segment;
    uint64_t since;    /* the time of the sample that wants it */
    GBytes *bytes;     /* once they have been fetched */
    GArray *targets;   /* then too: what they may refer to */
    GHashTable *names; /* by address, what its runtime's reader says it refers to; or NULL */
    uint64_t checked; /* if not 0, they are right if the code map still has the code at this time */
    int dump;         /* a descriptor of the jitdump that has them, or -1 */
    struct charge charge;
};

/* All zeros is one that has kept nothing. */
struct keeper {
    GHashTable *kept;
    struct charge charge; /* for that */
    uint64_t segment;     /* the latest that `kept` is about */
    int64_t debt;         /* the bytes of code that samples have yet to pay for */
    GQueue wanted;        /* of struct wanted_code; the first `n_fetched` need no job */
    size_t n_fetched;
    bool fetching;
};

void keeper_init(struct store *store);
void keeper_clear(struct keeper *keeper);

/* A sample that goes to `segment`, where its process has `process_id`, is running this version. */
void keeper_add(struct process *process, struct store_segment *segment, uint32_t process_id,
                uint64_t time, const struct version *version);

/* Samples in the segment with this serial have turned out to be in this version. `context` is their
 * process. */
void keeper_add_late(void *context, uint64_t segment, const struct version *version);

/* Stores the code that has been fetched, and starts a job for the rest. */
void keeper_advance(struct process *process);

/* The time of the first sample whose code it waits for, or CLOCK_NEVER. */
uint64_t keeper_waits_since(const struct keeper *keeper);
