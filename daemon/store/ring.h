/*
 * The store's accounts: which segments there are, what they cost whom, and which goes next.
 *
 * Part of the size is always kept free, so that a segment can be rewritten without evicting
 * another.
 */
#pragma once

#include "daemon/store/entry.h"

/* What a write may allocate beyond its bytes: a block of each file, and some of a directory. */
#define RING_SLACK (UINT64_C(16) << 10)

struct ring {
    int dir_fd; /* borrowed */
    uint64_t size;
    uint64_t bytes;    /* of every entry and directory */
    uint64_t reserved; /* for the rewrite that is running */
    uint64_t n_evicted;
    uint64_t n_salvaged; /* that a crash had left open */
    uint64_t last_serial;
    GTree *entries;    /* by serial; owns them */
    GHashTable *users; /* by uid */
    uint64_t own_bytes;

    /* Called before an entry is freed, so that whoever still uses it lets go. */
    void (*on_remove)(void *context, struct entry *entry);
    void *context;
};

void ring_init(struct ring *ring, int dir_fd, uint64_t size);
void ring_clear(struct ring *ring);

/* Adds what the directory holds, and clears away what a crash left. */
int ring_scan(struct ring *ring);

/* Takes a copy of an entry whose files exist. */
struct entry *ring_add(struct ring *ring, const struct entry *entry);
struct entry *ring_find(const struct ring *ring, uint64_t serial);

/* The entry with the lowest serial above `serial`, or NULL. */
struct entry *ring_after(const struct ring *ring, uint64_t serial);

/* Charges what an entry's files take now. */
void ring_measure(struct ring *ring, struct entry *entry);

/* Removes its files too. */
void ring_remove(struct ring *ring, struct entry *entry);

/* The size at which a segment is closed, and the space that is kept free. */
uint64_t ring_segment_size(const struct ring *ring);
uint64_t ring_headroom(const struct ring *ring);

/* Evicts until `size` more bytes can be written. Any entry may go. Returns whether they can. */
bool ring_make_room(struct ring *ring, uint64_t size);

/* A segment that is old enough to shrink and would soon be evicted otherwise, or NULL. */
struct entry *ring_next_to_shrink(const struct ring *ring);
