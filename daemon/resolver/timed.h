/* Stores the records that are selected by thread and time, as the resolver stores samples. */
#pragma once

#include "daemon/process/process.h"
#include "daemon/store/store.h"

/* Where and when something happened. */
struct occasion {
    struct process *process;
    uint64_t recordings; /* their bits, as in a sample or from recording_mask() */
    uint64_t time;
    uint32_t tid;       /* 0 for the whole process */
    const char *thread; /* its name; may be NULL */
};

void timed_init(struct store *store);

/* Takes over `value` if it is floating. Returns false, for the caller to count, if it is lost. */
bool timed_store(const struct occasion *occasion, enum profile_record_kind kind, GVariant *value);
