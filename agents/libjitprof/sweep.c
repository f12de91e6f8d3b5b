/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/sweep.h"

#include <sched.h>
#include <string.h>
#include <sys/param.h>

#include "agents/libjitprof/regions.h"
#include "agents/libjitprof/ring.h"

/*
 * Live records can reach twice this before a sweep notices, and the ring
 * must hold those, the dead among them, their copies, and what is appended meanwhile.
 */
#define LIVE_CAP(ring_size) ((ring_size) / 8)

/* The least that is appended between sweeps. A reader may safely fall behind by half of it. */
#define INTERVAL_MIN(ring_size) MIN((ring_size) / 16, UINT64_C(2) << 20)

/* What stays before a new base: enough for such a reader even if padding has skipped a chunk. */
#define HISTORY_MAX(ring_size) (3 * INTERVAL_MIN(ring_size))

#define BACKLOG_PER_YIELD(ring_size) ((ring_size) / 128)

/* A full registry is looked at again once 1 region in this many has ended. */
#define RELIEF_SHARE 16

struct sweep {
    struct registry *registry;
    struct registry_checkpoint from;
    uint64_t end;
    uint64_t void_time;
    uint64_t announced; /* entries between from.base and end */
    uint64_t announced_bytes;
    struct regions regions;
};

struct census {
    uint64_t regions;
    uint64_t entry_bytes;
    uint64_t code_bytes;
};

/* A record's handle is its distance from the base. */
static const void *record_at(const struct sweep *sweep, uint32_t handle) {
    return &ring_entry(sweep->registry, sweep->from.base + handle)->record;
}

static uint64_t time_of(const void *record) {
    return ((const struct jitprof_wire_range *)record)->time;
}

static void apply(struct sweep *sweep, uint32_t handle) {
    const struct jitprof_wire_range *range = record_at(sweep, handle);
    const struct jitprof_wire_move *move = record_at(sweep, handle);

    if (time_of(range) <= sweep->void_time)
        return;
    if (range->header.type == JITPROF_WIRE_LOAD)
        regions_load(&sweep->regions, range->address, range->size, handle);
    else if (range->header.type == JITPROF_WIRE_MOVE)
        regions_move(&sweep->regions, move->from, move->to, handle);
    else if (range->header.type == JITPROF_WIRE_UNLOAD)
        regions_unload(&sweep->regions, range->address, range->size);
}

/* Applies the entries of one kind from the base to `end`. */
static void replay(struct sweep *sweep, enum registry_kind wanted, uint64_t end) {
    for (uint64_t position = sweep->from.base; position < end;) {
        const struct registry_entry *entry = ring_entry(sweep->registry, position);
        enum registry_kind kind =
            registry_stamp_kind(sweep->registry->salt, position, shared_load(&entry->stamp));
        uint64_t size =
            kind == REGISTRY_GAP ? REGISTRY_ALIGN : registry_entry_size(entry->record.size);

        if (kind == wanted)
            apply(sweep, (uint32_t)(position - sweep->from.base));
        if (kind == wanted && kind == REGISTRY_ANNOUNCED) {
            sweep->announced++;
            sweep->announced_bytes += size;
        }
        position += size;
    }
}

static struct census take_census(const struct sweep *sweep) {
    struct census census = {0};

    for (uint32_t i = 1; i <= sweep->regions.n_nodes; i++) {
        const struct region *region = &sweep->regions.nodes[i];

        if (!region->end)
            continue;
        const struct jitprof_wire_header *load = record_at(sweep, region->load);
        census.regions++;
        census.entry_bytes += registry_entry_size(load->size);
        census.code_bytes += region->end - region->start;
    }
    return census;
}

/* The copy says where the region is now, and since when. */
static void carry(const struct sweep *sweep, const struct region *region) {
    struct registry *registry = sweep->registry;
    const struct jitprof_wire_header *load = record_at(sweep, region->load);
    uint64_t position;

    if (ring_reserve(registry, load->size, RING_URGENT, &position) < 0) {
        __atomic_add_fetch(&registry->header->refused, 1, __ATOMIC_RELAXED);
        return;
    }
    void *record = &ring_entry(registry, position)->record;
    struct jitprof_wire_range *copy = memcpy(record, load, load->size);
    copy->address = region->start;
    copy->time = time_of(record_at(sweep, region->placed));
    ring_commit(registry, position, REGISTRY_CARRIED);
}

static void write_checkpoint(const struct sweep *sweep) {
    struct registry *registry = sweep->registry;
    struct registry_header *header = registry->header;
    uint64_t history = MIN(sweep->end, HISTORY_MAX(registry->ring_size));

    for (uint32_t i = 1; i <= sweep->regions.n_nodes; i++)
        if (sweep->regions.nodes[i].end)
            carry(sweep, &sweep->regions.nodes[i]);
    header->checkpoints[(header->generation + 1) % 2] = (struct registry_checkpoint){
        .base = sweep->end,
        .carried_end = shared_load(&header->head),
        .announced = sweep->from.announced + sweep->announced,
    };
    shared_store(&header->generation, header->generation + 1);
    ring_release(registry, sweep->end - history);
}

/* Sweeps grow apart as the live set grows, so that their cost for each record stays constant. */
static void plan_next(struct registry *registry, uint64_t position, struct census live) {
    uint64_t cap = LIVE_CAP(registry->ring_size);

    registry->region_size = live.regions ? live.code_bytes / live.regions : 1;
    registry->relief_due = (int64_t)(live.regions / RELIEF_SHARE);
    registry->full = live.entry_bytes > cap;
    registry->sweep_due =
        position + MAX(INTERVAL_MIN(registry->ring_size), MIN(2 * live.entry_bytes, cap));
}

static void run_sweep(struct registry *registry) {
    struct sweep sweep = {
        .registry = registry,
        .from = registry_checkpoint(registry->header),
        .end = shared_load(&registry->header->head),
        .void_time = shared_load(&registry->header->void_time),
    };
    uint64_t used = sweep.end - sweep.from.base;

    if (!regions_open(&sweep.regions, used / sizeof(struct jitprof_wire_range))) {
        registry->sweep_due = sweep.end + INTERVAL_MIN(registry->ring_size);
        return;
    }
    registry->sealed = sweep.end;
    replay(&sweep, REGISTRY_CARRIED, sweep.from.carried_end);
    replay(&sweep, REGISTRY_ANNOUNCED, sweep.end);
    /* Padding can bring on a sweep before readers have had any time to reach the base. */
    if (sweep.announced_bytes >= INTERVAL_MIN(registry->ring_size) / 2)
        ring_release(registry, sweep.from.base);

    struct census live = take_census(&sweep);
    /* The very first call sweeps too, and a checkpoint then would hide a remark from readers. */
    bool worth_copying =
        live.entry_bytes < used / 4 * 3 && sweep.from.announced + sweep.announced > 1;
    if (worth_copying)
        write_checkpoint(&sweep);
    plan_next(registry, sweep.end + (worth_copying ? live.entry_bytes : 0), live);
    regions_close(&sweep.regions);
}

static void try_sweep(void *argument) {
    struct registry *registry = argument;

    if (!*registry->ours || atomic_exchange(&registry->sweeping, true))
        return;
    if (shared_load(&registry->header->head) >= registry->sweep_due)
        run_sweep(registry);
    registry->sweeping = false;
}

/*
 * Threads that do nothing but announce can outrun a sweep and fill the ring. They do not wait for
 * it, but the further ahead they are, the more often they offer it their processor.
 */
static void give_way(const struct registry *registry, uint64_t backlog) {
    for (uint64_t n = backlog / BACKLOG_PER_YIELD(registry->ring_size); n > 0; n--)
        sched_yield();
}

void sweep_if_due(struct registry *registry) {
    uint64_t due = registry->sweep_due;
    uint64_t head = shared_load(&registry->header->head);

    if (head < due)
        return;
    if (registry->sweeping)
        give_way(registry, head - due);
    else
        registry_undisturbed(try_sweep, registry);
}

void sweep_note_unload(struct registry *registry, uint64_t size) {
    if (!registry->full)
        return;
    uint64_t typical = registry->region_size;
    int64_t ended = (int64_t)MAX(1, MIN(size / typical, INT32_MAX));

    if (atomic_fetch_sub(&registry->relief_due, ended) <= ended)
        registry->sweep_due = shared_load(&registry->header->head);
}
