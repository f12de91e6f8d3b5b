/* SPDX-License-Identifier: MIT */
/*
 * A process's own registry: making it, showing it to the daemon, and leaving it behind at a fork.
 * layout.h explains the design. A registry is never freed.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "agents/libjitprof/internal.h"
#include "agents/libjitprof/layout.h"

#define REGISTRY_CHUNK_MAX (UINT64_C(2) * JITPROF_WIRE_RECORD_MAX)
#define REGISTRY_CHUNKS_MAX (REGISTRY_RING_MAX / REGISTRY_CHUNK_MAX)

/* The header is plain memory to its reader, so the library reaches it through these. */
#define shared_load(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)
#define shared_store(word, value) __atomic_store_n(word, value, __ATOMIC_SEQ_CST)
#define shared_replace(word, expected, value)                                                      \
    __atomic_compare_exchange_n(word, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

/* What only the writers need. */
struct registry {
    const atomic_bool *ours; /* the kernel clears it in a forked child */
    struct registry_header *header;
    uint8_t *ring;
    uint64_t ring_size;
    uint64_t salt;
    unsigned chunk_bits;
    _Atomic uint64_t reusable; /* the chunks before this position may be written again */
    _Atomic uint64_t sealed;   /* a sweep may have passed over gaps before this position */

    atomic_bool sweeping;
    _Atomic uint64_t sweep_due;   /* a position */
    atomic_bool full;             /* the last sweep found too much alive to take more loads */
    _Atomic uint64_t region_size; /* the mean that it found */
    _Atomic int64_t relief_due;   /* while full: regions to end before another look is worthwhile */

    atomic_uint writers[REGISTRY_CHUNKS_MAX]; /* at work in each chunk of the ring */
};

/* Returns this process's registry, which the first call makes, or NULL with *error set. */
struct registry *registry_get(int *error) INTERNAL(registry_get);

/* The most address space that one mapping may take: under RLIMIT_AS, the rest is the host's. */
uint64_t registry_room(void) INTERNAL(registry_room);

/*
 * Runs `work` with signals and cancellation held off, so that its thread cannot leave it half done
 * or fork in the middle of it. Keeps errno.
 */
void registry_undisturbed(void (*work)(void *), void *argument) INTERNAL(registry_undisturbed);
