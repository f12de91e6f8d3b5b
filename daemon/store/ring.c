#include "daemon/store/ring.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/order.h"

#define ENTRIES_MAX 8192 /* bounds memory, and the time that start-up takes */
#define SEGMENTS_PER_STORE 64
#define SEGMENT_SIZE_MIN (UINT64_C(32) << 10)
#define SEGMENT_SIZE_MAX (UINT64_C(16) << 20)
#define HEADROOM_SEGMENTS 3
#define RECORDED_PARTS 4 /* recordings are sure of one part in this many, always-on of the rest */
#define SHRINK_PARTS 8   /* shrinking starts when less than one part in this many is free */

/* What one user has of one kind. */
struct share {
    GTree *entries; /* by serial */
    uint64_t bytes;
    bool recorded;
};

struct user {
    struct share shares[2]; /* by `recorded` */
    uint64_t directory_bytes;
};

static int compare_serials(const void *a, const void *b, void *unused) {
    uint64_t one = *(const uint64_t *)a;
    uint64_t other = *(const uint64_t *)b;

    return ascending(one, other);
}

static void free_entry(void *data) {
    struct entry *entry = data;

    g_free(entry->foreign_name);
    g_free(entry);
}

static void free_user(void *data) {
    struct user *user = data;

    g_tree_unref(user->shares[false].entries);
    g_tree_unref(user->shares[true].entries);
    g_free(user);
}

static void recharge(struct ring *ring, uint64_t *charged, uint64_t bytes) {
    ring->bytes += bytes - *charged;
    *charged = bytes;
}

void ring_init(struct ring *ring, int dir_fd, uint64_t size) {
    *ring = (struct ring){.dir_fd = dir_fd,
                          .size = size,
                          .entries = g_tree_new_full(compare_serials, NULL, NULL, free_entry),
                          .users = g_hash_table_new_full(NULL, NULL, NULL, free_user)};
}

void ring_clear(struct ring *ring) {
    g_hash_table_unref(ring->users);
    g_tree_unref(ring->entries);
}

static struct user *user_of(struct ring *ring, const struct entry *entry) {
    struct user *user = g_hash_table_lookup(ring->users, GUINT_TO_POINTER(entry->owner));

    if (!user) {
        user = g_new0(struct user, 1);
        for (size_t i = 0; i < G_N_ELEMENTS(user->shares); i++)
            user->shares[i] = (struct share){g_tree_new_with_data(compare_serials, NULL), 0, i};
        g_hash_table_insert(ring->users, GUINT_TO_POINTER(entry->owner), user);
        recharge(ring, &ring->own_bytes, entry_measure_path(ring->dir_fd, ""));
    }
    return user;
}

void ring_measure(struct ring *ring, struct entry *entry) {
    struct user *user = user_of(ring, entry);
    uint64_t bytes = entry_measure(ring->dir_fd, entry);

    user->shares[entry->recorded].bytes += bytes - entry->bytes;
    recharge(ring, &entry->bytes, bytes);
    recharge(ring, &user->directory_bytes,
             entry_measure_path(ring->dir_fd, entry_directory(entry->owner).text));
}

struct entry *ring_add(struct ring *ring, const struct entry *entry) {
    struct entry *added = g_memdup2(entry, sizeof(*entry));

    added->bytes = 0;
    ring->last_serial = MAX(ring->last_serial, added->serial);
    g_tree_insert(ring->entries, &added->serial, added);
    g_tree_insert(user_of(ring, added)->shares[added->recorded].entries, &added->serial, added);
    ring_measure(ring, added);
    return added;
}

struct entry *ring_find(const struct ring *ring, uint64_t serial) {
    return g_tree_lookup(ring->entries, &serial);
}

struct entry *ring_after(const struct ring *ring, uint64_t serial) {
    GTreeNode *node = g_tree_upper_bound(ring->entries, &serial);

    return node ? g_tree_node_value(node) : NULL;
}

void ring_remove(struct ring *ring, struct entry *entry) {
    struct user *user = user_of(ring, entry);
    uint64_t serial = entry->serial;

    if (ring->on_remove)
        ring->on_remove(ring->context, entry);
    entry_remove(ring->dir_fd, entry);
    user->shares[entry->recorded].bytes -= entry->bytes;
    ring->bytes -= entry->bytes;
    g_tree_remove(user->shares[entry->recorded].entries, &serial);
    if (!g_tree_nnodes(user->shares[false].entries) && !g_tree_nnodes(user->shares[true].entries)) {
        unlinkat(ring->dir_fd, entry_directory(entry->owner).text, AT_REMOVEDIR);
        ring->bytes -= user->directory_bytes;
        g_hash_table_remove(ring->users, GUINT_TO_POINTER(entry->owner));
    }
    g_tree_remove(ring->entries, &serial);
}

uint64_t ring_segment_size(const struct ring *ring) {
    return CLAMP(ring->size / SEGMENTS_PER_STORE, SEGMENT_SIZE_MIN, SEGMENT_SIZE_MAX);
}

uint64_t ring_headroom(const struct ring *ring) {
    return HEADROOM_SEGMENTS * ring_segment_size(ring);
}

static uint64_t usable(const struct ring *ring) {
    return ring->size - MAX(ring_headroom(ring), ring->reserved);
}

static uint64_t weigh_bytes(const struct share *share) {
    return share->bytes;
}

static uint64_t weigh_entries(const struct share *share) {
    return (uint64_t)g_tree_nnodes(share->entries);
}

/*
 * The share that is furthest over its part of `limit`: the heaviest among recordings if they are
 * over their budget, and otherwise among the rest. NULL if there is no entry.
 */
static const struct share *heaviest(const struct ring *ring,
                                    uint64_t (*weigh)(const struct share *), uint64_t limit) {
    const struct share *best[2] = {NULL, NULL};
    uint64_t recorded = 0;
    GHashTableIter users;
    struct user *user;

    for (g_hash_table_iter_init(&users, ring->users);
         g_hash_table_iter_next(&users, NULL, (void **)&user);) {
        recorded += weigh(&user->shares[true]);
        for (size_t i = 0; i < G_N_ELEMENTS(best); i++)
            if (g_tree_nnodes(user->shares[i].entries) &&
                (!best[i] || weigh(&user->shares[i]) > weigh(best[i])))
                best[i] = &user->shares[i];
    }
    return best[recorded > limit / RECORDED_PARTS || !best[false]];
}

static bool evict_from(struct ring *ring, const struct share *share) {
    if (!share)
        return false;
    ring_remove(ring, g_tree_node_value(g_tree_node_first(share->entries)));
    ring->n_evicted++;
    return true;
}

bool ring_make_room(struct ring *ring, uint64_t size) {
    /* Nothing goes for what could never fit. */
    if (size + RING_SLACK > usable(ring) / 2)
        return false;
    while (g_tree_nnodes(ring->entries) > ENTRIES_MAX)
        evict_from(ring, heaviest(ring, weigh_entries, ENTRIES_MAX));
    while (ring->bytes + size + RING_SLACK > usable(ring))
        if (!evict_from(ring, heaviest(ring, weigh_bytes, usable(ring))))
            return false;
    return true;
}

/* A full store stays full, so the newer half of a share is spared, or no detail would be left. */
static struct entry *first_to_shrink(const struct share *share) {
    uint64_t older = 0;

    for (GTreeNode *node = g_tree_node_first(share->entries); node; node = g_tree_node_next(node)) {
        struct entry *entry = g_tree_node_value(node);

        older += entry->bytes;
        if (older > share->bytes / 2)
            break;
        if (entry->state == ENTRY_SAMPLES && !entry->stays_whole)
            return entry;
    }
    return NULL;
}

struct entry *ring_next_to_shrink(const struct ring *ring) {
    if (ring->bytes + ring->size / SHRINK_PARTS < usable(ring))
        return NULL;

    const struct share *next = heaviest(ring, weigh_bytes, usable(ring));
    struct entry *entry = next ? first_to_shrink(next) : NULL;
    GHashTableIter users;
    struct user *user;

    /* Those close behind it will be next in turn. */
    for (g_hash_table_iter_init(&users, ring->users);
         next && !entry && g_hash_table_iter_next(&users, NULL, (void **)&user);)
        if (user->shares[next->recorded].bytes >= next->bytes / 2)
            entry = first_to_shrink(&user->shares[next->recorded]);
    return entry;
}
