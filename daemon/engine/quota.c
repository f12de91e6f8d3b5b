#include "daemon/engine/quota.h"

#include <glib.h>

#include "daemon/store/store.h"
#include "lib/base/clock.h"

/* docs/daemon.md states them. */
static const uint64_t limits[QUOTA_COUNT] = {
    [QUOTA_CONNECTIONS] = 4096,
    [QUOTA_BUFFER_BYTES] = 32 << 20,
    [QUOTA_CODE_BYTES] = 256 << 20,
    [QUOTA_LATE_FRAMES] = 200000,
    [QUOTA_SOURCES] = 4096,
    [QUOTA_OFFERS] = 4096,
    [QUOTA_RECORDINGS] = 24,
    [QUOTA_SNAPSHOTS] = 8,
    [QUOTA_CENSUSES] = 4,
    [QUOTA_PROBED_ALLOCATORS] = 128,
    [QUOTA_WANTED_BYTES] = 16 << 20,
    [QUOTA_PROBED] = 256,
    [QUOTA_BINARY_BYTES] = 1 << 30,
    [QUOTA_TABLE_BYTES] = 5 << 20,
    [QUOTA_WAITING_BYTES] = 32 << 20,
};

static const struct {
    uint64_t per_second;
    uint64_t saved_ns; /* how much of that a user can have in hand */
} paces[PACE_COUNT] = {
    [PACE_CODE_BYTES] = {8000000, 2 * NS_PER_S},
    [PACE_COLLECTION_BYTES] = {4 << 20, 2 * NS_PER_S},
    [PACE_SURVEY_BYTES] = {4 << 20, 2 * NS_PER_S},
    [PACE_WORKER_MS] = {250, 1200 * NS_PER_S},
    [PACE_LOOP_US] = {250000, 2 * NS_PER_S},
};

struct user {
    uint64_t accounts[QUOTA_COUNT];
    uint64_t paid_until[PACE_COUNT];
};

static struct store *owners;

void quota_init(struct store *store) {
    owners = store;
}

uid_t quota_payer(uid_t uid) {
    return (owners ? store_owner_of(owners, uid) : 0) ?: uid;
}

static struct user *user_of(uid_t uid) {
    static GHashTable *users;
    void *key = GUINT_TO_POINTER(quota_payer(uid));

    if (!users)
        users = g_hash_table_new(NULL, NULL);

    struct user *user = g_hash_table_lookup(users, key);
    if (!user) {
        user = g_new0(struct user, 1);
        g_hash_table_insert(users, key, user);
    }
    return user;
}

uint64_t quota_used(uid_t uid, enum quota_kind kind) {
    return user_of(uid)->accounts[kind];
}

bool quota_set(struct charge *charge, uid_t uid, enum quota_kind kind, uint64_t amount) {
    uint64_t *account = charge->account ?: &user_of(uid)->accounts[kind];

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

bool quota_may_spend(uid_t uid, enum quota_pace pace, uint64_t now) {
    return user_of(uid)->paid_until[pace] <= now + paces[pace].saved_ns;
}

void quota_spend(uid_t uid, enum quota_pace pace, uint64_t amount, uint64_t now) {
    uint64_t *until = &user_of(uid)->paid_until[pace];

    *until = MAX(*until, now) + amount * NS_PER_S / paces[pace].per_second;
}
