#include "daemon/engine/quota.h"

#include <glib.h>

/* docs/daemon.md states them. */
static const uint64_t limits[QUOTA_COUNT] = {
    [QUOTA_CONNECTIONS] = 4096,
    [QUOTA_BUFFER_BYTES] = 32 << 20,
    [QUOTA_CODE_BYTES] = 256 << 20,
    [QUOTA_LATE_FRAMES] = 200000,
    [QUOTA_SOURCES] = 4096,
    [QUOTA_RECORDINGS] = 24,
    [QUOTA_SNAPSHOTS] = 8,
    [QUOTA_CENSUSES] = 4,
    [QUOTA_PROBED_ALLOCATORS] = 128,
    [QUOTA_WANTED_BYTES] = 16 << 20,
    [QUOTA_PROBED] = 256,
};

static uint64_t *account_of(uid_t uid, enum quota_kind kind) {
    static GHashTable *users;

    if (!users)
        users = g_hash_table_new(NULL, NULL);

    uint64_t *accounts = g_hash_table_lookup(users, GUINT_TO_POINTER(uid));
    if (!accounts) {
        accounts = g_new0(uint64_t, QUOTA_COUNT);
        g_hash_table_insert(users, GUINT_TO_POINTER(uid), accounts);
    }
    return &accounts[kind];
}

bool quota_set(struct charge *charge, uid_t uid, enum quota_kind kind, uint64_t amount) {
    uint64_t *account = charge->account ?: account_of(uid, kind);

    if (*account - charge->amount + amount > limits[kind])
        return false;
    *account += amount - charge->amount;
    *charge = (struct charge){account, amount};
    return true;
}

void quota_refund(struct charge *charge) {
    if (charge->account)
        *charge->account -= charge->amount;
    *charge = (struct charge){0};
}
