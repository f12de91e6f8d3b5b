/* SPDX-License-Identifier: MIT */
/*
 * The registry: a memfd in which libjitprof keeps a process's wire records for any daemon that
 * cares to read them, now or later. This file is its layout, which the daemon's reader shares.
 *
 * A header page is followed by a ring of entries. A position counts bytes since the first entry
 * and never wraps; its place in the ring is the position modulo the ring's size.
 *
 * Appending (ring.c). A writer reserves bytes by moving `head`, fills them, and last stores a stamp
 * that is made from their position. Whoever meets bytes with no stamp, a gap, looks for the next
 * stamp, so a stuck writer holds up nobody.
 *
 * Reclaiming (sweep.c). Now and then one writer works out which regions are live at some position,
 * while the others go on. If enough is dead, it appends a carried copy of each live load and then
 * publishes a checkpoint with that position as its base. The last few MiB before the base stay
 * for readers on their way; `tail` passes the rest, and its pages are given back. A
 * writer that was overtaken by a sweep appends its record again, which is harmless if the first
 * was seen after all.
 *
 * Reading. A reader that keeps up takes the announced entries and ignores the carried ones. One
 * that is new, or that `tail` has passed, first takes the checkpoint's carried entries and then
 * goes on from its base. Bytes are good if `tail` has not passed them after they were copied.
 */
#pragma once

#include <jitprof/wire.h>

#include "agents/libjitprof/arch/arch.h"

#define REGISTRY_MEMFD_NAME "jitprof-registry"
#define REGISTRY_MAGIC UINT64_C(0x013147455250544a) /* "JTPREG1" and the layout's version */
#define REGISTRY_RING_OFFSET ARCH_PAGE_BYTES
#define REGISTRY_RING_MAX (UINT64_C(512) << 20)
#define REGISTRY_ALIGN sizeof(uint64_t)

struct registry_checkpoint {
    uint64_t base;
    uint64_t carried_end; /* the loads that were live at `base` lie between there and here */
    uint64_t announced;   /* how many announced entries came before `base` */
};

struct registry_header {
    uint64_t magic;
    uint64_t created;
    uint64_t ring_size; /* a power of two */
    uint64_t salt;      /* keeps a name from spelling a stamp */
    uint64_t head;
    uint64_t tail;
    uint64_t refused;   /* loads and remarks that were not recorded */
    uint64_t void_time; /* an unload or move was lost then, so nothing older can be believed */
    /* Two slots, so that the current one is whole even if the process dies writing the next. */
    uint64_t generation;
    struct registry_checkpoint checkpoints[2];
    uint64_t switches; /* see switches.h */
};

enum registry_kind {
    REGISTRY_ANNOUNCED,
    REGISTRY_CARRIED,
    REGISTRY_PADDING, /* only the record's size means anything */
    REGISTRY_GAP,
};

/* No entry but padding runs past the end of the ring. */
struct registry_entry {
    uint64_t stamp;
    struct jitprof_wire_header record; /* the rest of the record follows */
};

static inline uint64_t registry_entry_size(uint64_t record_size) {
    return (sizeof(uint64_t) + record_size + REGISTRY_ALIGN - 1) & ~(REGISTRY_ALIGN - 1);
}

static inline uint64_t registry_stamp(uint64_t salt, uint64_t position, enum registry_kind kind) {
    return (position + kind) ^ salt;
}

static inline enum registry_kind registry_stamp_kind(uint64_t salt, uint64_t position,
                                                     uint64_t stamp) {
    uint64_t kind = (stamp ^ salt) - position;

    return kind < REGISTRY_GAP ? (enum registry_kind)kind : REGISTRY_GAP;
}

static inline struct registry_checkpoint registry_checkpoint(const struct registry_header *header) {
    return header->checkpoints[header->generation % 2];
}
