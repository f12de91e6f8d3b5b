/* SPDX-License-Identifier: MIT */
/*
 * Space in a registry's ring, without locks.
 *
 * The ring is cut into chunks, and an entry lies within one. Each chunk counts the writers at work
 * in it. If one of them is still there a whole lap later, the chunk is padded over, so that what
 * that writer goes on to store can hurt no other entry.
 */
#pragma once

#include "agents/libjitprof/registry.h"

enum ring_priority {
    RING_ORDINARY,
    RING_URGENT, /* may take the last quarter: losing this record would cost other names */
};

static inline struct registry_entry *ring_entry(const struct registry *registry,
                                                uint64_t position) {
    return (struct registry_entry *)(registry->ring + (position & (registry->ring_size - 1)));
}

/*
 * Finds room for a record, which the caller must write and commit. Returns 0, -E2BIG, -ENOSPC, or
 * -ESTALE in the child of a fork that interrupted the caller.
 */
int ring_reserve(struct registry *registry, uint64_t record_size, enum ring_priority priority,
                 uint64_t *position) INTERNAL(ring_reserve);

/* Returns false if the record came too late to count, and has to be appended again. */
bool ring_commit(struct registry *registry, uint64_t position, enum registry_kind kind)
    INTERNAL(ring_commit);

/* Gives back what lies before `position`. Only a sweep calls it. */
void ring_release(struct registry *registry, uint64_t position) INTERNAL(ring_release);
