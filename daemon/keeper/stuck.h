/*
 * The owners that a process has announced as waiting, or as never to be optimized. Unless its
 * interpreter names its frames they get no samples, so their remarks go with those of the process.
 */
#pragma once

#include "daemon/codemap/history.h"
#include "daemon/store/store.h"

/* All zeros is empty. */
struct stuck {
    GPtrArray *codes; /* one for each owner, the latest last */
    guint n_stored;
    uint64_t stored_for; /* a hash of the segment, recordings and minute */
    struct charge charge;
};

void stuck_clear(struct stuck *stuck);

/* Takes the code of a CODE_REMARK, at the cost of `uid`. */
void stuck_add(struct stuck *stuck, struct code *code, uid_t uid);

/* Stores what a selection of this thread's sample would otherwise lack. */
void stuck_store(struct stuck *stuck, const struct history *history, struct store_segment *segment,
                 const struct profile_thread *thread, uint64_t time);
