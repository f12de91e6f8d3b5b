/* Limits on what one user can make the daemon hold. A charge is a member of what it pays for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum quota_kind {
    QUOTA_CONNECTIONS,
    QUOTA_BUFFER_BYTES, /* of half-received records */
    QUOTA_CODE_BYTES,
    QUOTA_WANTED_BYTES, /* of machine code on its way to the store */
    QUOTA_LATE_FRAMES,
    QUOTA_SOURCES,
    QUOTA_OFFERS, /* registries that were handed over, and are not read yet */
    QUOTA_PROBED_ALLOCATORS,
    QUOTA_RECORDINGS,
    QUOTA_SNAPSHOTS,
    QUOTA_CENSUSES,
    QUOTA_PROBED,        /* processes with probes on their collector */
    QUOTA_BINARY_BYTES,  /* of symbols and unwind tables */
    QUOTA_TABLE_BYTES,   /* of the collector's arena */
    QUOTA_WAITING_BYTES, /* of samples in the backlog */
    QUOTA_COUNT,
};

/* What a user earns as time passes. */
enum quota_pace {
    PACE_CODE_BYTES,
    PACE_COLLECTION_BYTES,
    PACE_SURVEY_BYTES,
    PACE_WORKER_MS,
    PACE_LOOP_US, /* spent on what their connections bring */
    PACE_COUNT,
};

struct store;

/* The store knows whose subordinate uids are. */
void quota_init(struct store *store);
/* Whom `uid` is charged to: a user with 65,536 subordinate uids has one set of limits. */
uid_t quota_payer(uid_t uid);

/* All zeros is no charge. */
struct charge {
    uint64_t *account;
    uint64_t amount;
};

/* Makes the charge `amount`. Returns false, and leaves it as it was, past the user's limit. */
bool quota_set(struct charge *charge, uid_t uid, enum quota_kind kind, uint64_t amount);
void quota_refund(struct charge *charge);
uint64_t quota_used(uid_t uid, enum quota_kind kind);

/* The last thing that a user may pay for can put them in debt. */
bool quota_may_spend(uid_t uid, enum quota_pace pace, uint64_t now);
void quota_spend(uid_t uid, enum quota_pace pace, uint64_t amount, uint64_t now);
