/* SPDX-License-Identifier: MIT */
/* The public calls for block counters. See ledger_layout.h first. */
#include <errno.h>
#include <jitprof/counters.h>
#include <string.h>

#include "agents/libjitprof/ledger.h"
#include "lib/base/clock.h"

#define N_TEXTS 5

struct call {
    int (*work)(struct ledger *ledger, struct call *call);
    uint64_t *counters;
    size_t n_blocks; /* of new ones */
    const struct jitprof_counted *what;
    int result;
};

static void run(void *data) {
    struct call *call = data;
    struct ledger *ledger = ledger_get(call->n_blocks, &call->result);

    if (ledger)
        call->result = call->work(ledger, call);
}

static int perform(struct call *call) {
    registry_undisturbed(run, call);
    return call->result;
}

/* That of a live array, or else 0. */
static uint32_t unit_of(const struct ledger *ledger, const uint64_t *counters) {
    uint64_t offset = (uintptr_t)counters - sizeof(struct ledger_tally) - (uintptr_t)ledger->header;
    uint64_t unit = offset / LEDGER_UNIT;

    if (offset % LEDGER_UNIT || unit < LEDGER_FIRST_TALLY || unit >= ledger->tallies.end)
        return 0;

    const struct ledger_tally *tally = ledger_at(ledger, (uint32_t)unit);
    return ledger_is_tally(tally, (uint32_t)unit) && !tally->freed ? (uint32_t)unit : 0;
}

static void show_end(struct ledger_header *header, uint32_t end) {
    for (uint32_t shown = shared_load(&header->tallies_end); shown < end;)
        if (shared_replace(&header->tallies_end, &shown, end))
            return;
}

static int make(struct ledger *ledger, struct call *call) {
    uint64_t size = ledger_tally_size(call->n_blocks);
    uint32_t unit = ledger_take(ledger, &ledger->tallies, size);

    if (!unit)
        return -ENOSPC;

    struct ledger_tally *tally = ledger_at(ledger, unit);
    shared_store(&tally->serial, 0);
    __atomic_thread_fence(__ATOMIC_RELEASE); /* no reader may see the rest change before that */
    if (tally->seal)
        memset(tally->counters, 0, size - sizeof(*tally));
    *tally = (struct ledger_tally){tally->cell, ledger_seal(unit), (uint32_t)call->n_blocks,
                                   .born = clock_now()};
    shared_store(&tally->serial, ++ledger->serial);
    show_end(ledger->header, unit + (1U << tally->cell.order));
    call->counters = tally->counters;
    return 0;
}

int jitprof_counters_new(size_t n_blocks, uint64_t **counters) {
    struct call call = {make, .n_blocks = n_blocks};

    if (!counters)
        return -EINVAL;

    int result = !n_blocks ? -EINVAL : n_blocks > JITPROF_BLOCKS_MAX ? -E2BIG : perform(&call);
    *counters = call.counters;
    return result;
}

static void *put_blocks(void *out, const struct jitprof_block *blocks, size_t n_blocks) {
    for (size_t i = 0; i < n_blocks; i++) {
        struct ledger_block block = {blocks[i].id, blocks[i].offset, blocks[i].size,
                                     blocks[i].n_successors};

        out = mempcpy(out, &block, sizeof(block));
    }
    for (size_t i = 0; i < n_blocks; i++)
        if (blocks[i].n_successors)
            out = mempcpy(out, blocks[i].successors, blocks[i].n_successors * sizeof(uint32_t));
    return out;
}

static int write_description(struct ledger *ledger, const struct jitprof_counted *what,
                             uint32_t n_blocks, uint32_t *unit) {
    const char *texts[N_TEXTS] = {what->owner.name ?: "", what->owner.script ?: "",
                                  what->variant ?: "", what->schedule ?: "", what->listing ?: ""};
    uint64_t n_successors = 0;

    for (size_t i = 0; i < n_blocks; i++) {
        if (what->blocks[i].n_successors && !what->blocks[i].successors)
            return -EINVAL;
        n_successors += what->blocks[i].n_successors;
    }
    uint64_t size = n_blocks * sizeof(struct ledger_block) + n_successors * sizeof(uint32_t);
    for (size_t i = 0; i < N_TEXTS; i++)
        size += strnlen(texts[i], JITPROF_DESCRIPTION_MAX) + 1;
    if (size > JITPROF_DESCRIPTION_MAX)
        return -E2BIG;
    *unit = ledger_take(ledger, &ledger->descriptions, sizeof(struct ledger_description) + size);
    if (!*unit)
        return -ENOSPC;

    struct ledger_description *description = ledger_at(ledger, *unit);
    *description = (struct ledger_description){
        description->cell, (uint32_t)size,     what->tier, (uintptr_t)what->address,
        what->owner.line,  what->owner.column, n_blocks,   (uint32_t)n_successors};
    char *out = put_blocks(description + 1, what->blocks, n_blocks);
    for (size_t i = 0; i < N_TEXTS; i++)
        out = stpcpy(out, texts[i]) + 1;
    return 0;
}

static int describe(struct ledger *ledger, struct call *call) {
    uint32_t unit = unit_of(ledger, call->counters), description;
    struct ledger_tally *tally = ledger_at(ledger, unit);

    if (!unit)
        return -EINVAL;
    int error = write_description(ledger, call->what, call->what->blocks ? tally->n_blocks : 0,
                                  &description);
    if (error)
        return error;

    uint32_t replaced = tally->description;
    shared_store(&tally->description, description);
    shared_store(&tally->revision, tally->revision + 1);
    if (replaced)
        ledger_give_back(ledger, &ledger->descriptions, replaced);
    return 0;
}

int jitprof_counters_describe(uint64_t *counters, const struct jitprof_counted *what) {
    if (!what || what->struct_size < sizeof(*what) || what->tier > JITPROF_TIER_STUB)
        return -EINVAL;
    for (size_t i = sizeof(*what); i < what->struct_size; i++)
        if (((const uint8_t *)what)[i])
            return -E2BIG;
    return perform(&(struct call){describe, counters, .what = what});
}

/* A store of 0 would be undone by an increment without a lock that another CPU has in flight. */
static void zero_tally(struct ledger_tally *tally) {
    uint32_t n_blocks = tally->n_blocks;

    for (uint32_t i = 0; i < n_blocks; i++)
        tally->counters[n_blocks + i] = shared_load(&tally->counters[i]);
    shared_store(&tally->zeroed, clock_now());
}

static int zero(struct ledger *ledger, struct call *call) {
    uint32_t unit = call->counters ? unit_of(ledger, call->counters) : LEDGER_FIRST_TALLY;

    if (!unit)
        return -EINVAL;
    if (call->counters)
        zero_tally(ledger_at(ledger, unit));
    else
        for (struct ledger_tally *tally; (tally = ledger_next_tally(ledger, &unit));)
            if (!tally->freed)
                zero_tally(tally);
    return 0;
}

int jitprof_counters_zero(uint64_t *counters) {
    int result = perform(&(struct call){zero, counters});

    /* With no ledger, all counters are 0 already. */
    return counters ? result : 0;
}

static int release(struct ledger *ledger, struct call *call) {
    uint32_t unit = unit_of(ledger, call->counters);
    struct ledger_tally *tally = ledger_at(ledger, unit);
    uint64_t *log = (uint64_t *)(ledger->header + 1);

    if (!unit)
        return -EINVAL;
    shared_store(&tally->freed_serial, ++ledger->serial);
    shared_store(&tally->freed, clock_now());

    uint64_t n_before = __atomic_fetch_add(&ledger->header->n_freed, 1, __ATOMIC_SEQ_CST);
    shared_store(&log[n_before % LEDGER_LOG_SIZE], ledger_log_entry(n_before, unit));
    if (tally->description)
        ledger_give_back(ledger, &ledger->descriptions, tally->description);
    ledger_give_back(ledger, &ledger->tallies, unit);
    return 0;
}

int jitprof_counters_free(uint64_t *counters) {
    return counters ? perform(&(struct call){release, counters}) : 0;
}
