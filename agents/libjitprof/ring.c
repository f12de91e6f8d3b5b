/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/ring.h"

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#define AHEAD_BYTES (UINT64_C(64) << 10)

static uint64_t chunk_size(const struct registry *registry) {
    return UINT64_C(1) << registry->chunk_bits;
}

static uint64_t chunk_start(const struct registry *registry, uint64_t position) {
    return position & ~(chunk_size(registry) - 1);
}

static atomic_uint *writers_at(struct registry *registry, uint64_t position) {
    return &registry->writers[(position & (registry->ring_size - 1)) >> registry->chunk_bits];
}

/* A writer counts itself before it moves `head`, so none can turn up in a chunk found empty. */
static bool claim(struct registry *registry, uint64_t start, uint64_t end) {
    uint64_t expected = start;

    ++*writers_at(registry, start);
    if (*registry->ours && shared_replace(&registry->header->head, &expected, end))
        return true;
    --*writers_at(registry, start);
    return false;
}

/* One call for several pages is cheaper than a fault for each. If it fails, they fault. */
static void fault_ahead(struct registry *registry, uint64_t position) {
    int saved_errno = errno;

    if (chunk_size(registry) > AHEAD_BYTES)
        madvise(ring_entry(registry, position & -AHEAD_BYTES), AHEAD_BYTES, MADV_POPULATE_WRITE);
    errno = saved_errno;
}

int ring_reserve(struct registry *registry, uint64_t record_size, enum ring_priority priority,
                 uint64_t *position) {
    uint64_t size = registry_entry_size(record_size);
    uint64_t share = priority == RING_URGENT ? registry->ring_size : registry->ring_size / 4 * 3;

    if (record_size > chunk_size(registry) / 2)
        return -E2BIG;
    while (*registry->ours) {
        uint64_t start = shared_load(&registry->header->head);
        uint64_t limit = registry->reusable + share;
        uint64_t next_chunk = chunk_start(registry, start) + chunk_size(registry);
        /* Every chunk keeps room for the padding that closes it. */
        bool fits = start + size + sizeof(struct registry_entry) <= next_chunk;
        uint64_t end = fits ? start + size : next_chunk;

        while (!fits && end < limit && *writers_at(registry, end))
            end += chunk_size(registry);
        if (end >= limit)
            return -ENOSPC;
        if (!claim(registry, start, end))
            continue;
        if (fits) {
            if (start / AHEAD_BYTES != end / AHEAD_BYTES)
                fault_ahead(registry, end);
            *position = start;
            return 0;
        }
        ring_entry(registry, start)->record.size =
            (uint32_t)(end - start - offsetof(struct registry_entry, record));
        ring_commit(registry, start, REGISTRY_PADDING);
    }
    return -ESTALE;
}

/* Either a sweep sees the stamp or this sees the sweep's seal: each stores before it loads. */
bool ring_commit(struct registry *registry, uint64_t position, enum registry_kind kind) {
    __atomic_store_n(&ring_entry(registry, position)->stamp,
                     registry_stamp(registry->salt, position, kind), __ATOMIC_RELEASE);
    --*writers_at(registry, position);
    return position >= registry->sealed && *registry->ours;
}

void ring_release(struct registry *registry, uint64_t position) {
    uint64_t from = registry->header->tail;
    uint64_t to = position & -(uint64_t)getpagesize();

    if (to <= from)
        return;
    shared_store(&registry->header->tail, to);
    while (from < to) {
        uint64_t lap_end = (from | (registry->ring_size - 1)) + 1;
        uint64_t end = to < lap_end ? to : lap_end;

        /* If this fails the pages only stay resident: an earlier lap's stamps mean nothing. */
        madvise(ring_entry(registry, from), end - from, MADV_REMOVE);
        from = end;
    }
    registry->reusable = chunk_start(registry, to);
}
