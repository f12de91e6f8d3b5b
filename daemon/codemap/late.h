/*
 * Names that come after their samples. Runtimes buffer their maps and dumps, some until they exit.
 *
 * This remembers the stored frames that a later event could still change: those without a name,
 * and those named from a dump, whose tail may be unwritten. When such an event comes, the segment
 * that holds the frame gets a rename, which the reader joins to the samples by time.
 */
#pragma once

#include "daemon/codemap/version.h"
#include "daemon/store/store.h"

/* All zeros is empty. */
struct late {
    GTree *frames;
    GPtrArray *renamed; /* the frames that have renames waiting */
    size_t n_waiting;
    struct charge charge;
    uint64_t resolved;     /* the time of the latest sample stored */
    uint64_t serial;       /* the segment that it went to */
    uint64_t switched;     /* when that segment took over, or 0 once older ones have been settled */
    uint64_t made_room_in; /* the segment during which the limit was last met */
};

void late_clear(struct late *late);

static inline bool late_is_empty(const struct late *late) {
    return !late->charge.amount;
}

/* A sample is about to be stored. */
void late_advance(struct late *late, uint64_t serial, uint64_t time);

/* Watches one of its frames, at the cost of `uid`. */
void late_watch(struct late *late, uint64_t address, uint32_t frame, bool named, uid_t uid);

/* `region` has been loaded, and this process has had it since `since`, as `version`. */
void late_load(struct late *late, const struct region *region, uint64_t since,
               struct version version);

/* Hands the waiting renames to the store, and tells `named` of each version that they name. */
void late_flush(struct late *late, struct store *store,
                void (*named)(void *context, uint64_t serial, const struct version *version),
                void *context);

/*
 * The dump has been read up to `time`, so the names that it gave before then are final. Returns
 * whether any frame stopped being watched.
 */
bool late_settle(struct late *late, uint64_t time);
