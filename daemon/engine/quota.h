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
    QUOTA_PROBED_ALLOCATORS,
    QUOTA_RECORDINGS,
    QUOTA_SNAPSHOTS,
    QUOTA_CENSUSES,
    QUOTA_PROBED, /* processes with probes on their collector */
    QUOTA_COUNT,
};

/* All zeros is no charge. */
struct charge {
    uint64_t *account;
    uint64_t amount;
};

/* Makes the charge `amount`. Returns false, and leaves it as it was, past the user's limit. */
bool quota_set(struct charge *charge, uid_t uid, enum quota_kind kind, uint64_t amount);
void quota_refund(struct charge *charge);
