/*
 * Recordings: processes, and their later children, sampled at a rate of their own. Each live one
 * has a bit, which the collector copies from parent to child and into every sample.
 */
#pragma once

#include "daemon/sampler/sampler.h"

struct recording {
    uint64_t id; /* wall microseconds at its start, so it is unique across restarts */
    uid_t uid;
    uint64_t frequency;
    unsigned kinds; /* what it wants beside CPU samples: see lib/control/wants.h */
    uint64_t start;
    uint64_t end; /* while it is live, when it will end, or CLOCK_NEVER if only when told */
    bool live;
    GArray *pids;
};

void recording_init(const struct grant *grant);

/*
 * Starts one, which replaces the user's earlier timed ones of these processes. Returns -EDQUOT if
 * the user, the daemon or one of the processes has too many.
 */
int recording_start(uid_t uid, const GArray *pids, uint64_t frequency, unsigned kinds, uint64_t end,
                    const struct recording **started);

/* These act on the recordings of `uid`, or on everyone's for root. False if there was none. */
bool recording_end(uid_t uid, uint64_t id);
bool recording_detach(uid_t uid, pid_t pid);

/* Leaves the process out of all recordings but root's and its owner's, and puts it back in those.
 */
void recording_confine(pid_t pid, uid_t owner);
/* An exec may have made it its user's again, and no sample need come to tell. */
void recording_note_exec(pid_t pid);
/* Whether the process is in one of the user's own timed recordings. */
bool recording_is_attached(uid_t uid, pid_t pid);

/* The user's latest, live or not, or NULL. */
const struct recording *recording_latest(uid_t uid);
void recording_each_live(void (*visit)(void *context, const struct recording *recording),
                         void *context);

/* Whether a live recording wants that kind of sample of the process, and all that one does of. */
bool recording_wants(pid_t pid, enum profile_kind kind);
void recording_each_wanting(enum profile_kind kind, void (*visit)(pid_t pid));

/* The bits of the live recordings that a process is in. */
uint64_t recording_mask(pid_t pid);

uint64_t recording_live(void);

/* What those recordings want between them. */
unsigned recording_kinds(uint64_t mask);

/* Those of them that want any of `kinds` and were live at `time`. Either may be 0 for any. */
uint64_t recording_select(uint64_t mask, unsigned kinds, uint64_t time);

/* Turns bits into ids, and leaves the rest of `ids` as it is. */
void recording_identify(uint64_t mask, uint64_t ids[PROFILE_RECORDINGS_MAX]);

/* Ends those whose time is up or whose processes have gone. Returns when to call it again. */
uint64_t recording_tick(uint64_t now);
