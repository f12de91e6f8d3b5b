/* SPDX-License-Identifier: MIT */
/*
 * A process's own ledger: making it, finding room in it without locks, and replacing it at a fork.
 * ledger_layout.h explains the design. Call these within registry_undisturbed().
 */
#pragma once

#include "agents/libjitprof/ledger_layout.h"
#include "agents/libjitprof/registry.h"

/* Free cells of one size. They wait out one turn in `freed`, and a whole one in `aging`. */
struct ledger_lists {
    _Atomic uint32_t freed, aging;
    _Atomic uint64_t reusable; /* the high half counts changes */
    _Atomic uint64_t next_turn;
};

struct ledger_area {
    _Atomic uint32_t end;
    uint32_t limit;
    struct ledger_lists lists[LEDGER_ORDERS];
};

/* Private memory, so a child has it as it was at the fork. */
struct ledger {
    struct ledger_header *header;
    uint64_t size;
    _Atomic uint64_t serial;
    struct ledger_area tallies, descriptions;
    int error; /* why a child got no file of its own */
};

/* This process's ledger, made if need be and `create` says so; or NULL with *error set. */
struct ledger *ledger_get(bool create, int *error) INTERNAL(ledger_get);

static inline void *ledger_at(const struct ledger *ledger, uint32_t unit) {
    return (uint8_t *)ledger->header + unit * LEDGER_UNIT;
}

/* A cell of at least `size` bytes, as its last user left it; or 0. */
uint32_t ledger_take(struct ledger *ledger, struct ledger_area *area, uint64_t size)
    INTERNAL(ledger_take);
void ledger_give_back(struct ledger *ledger, struct ledger_area *area, uint32_t unit)
    INTERNAL(ledger_give_back);

/* The first tally that is in use or freed, from *unit on, which it moves past it; or NULL. */
struct ledger_tally *ledger_next_tally(const struct ledger *ledger, uint32_t *unit)
    INTERNAL(ledger_next_tally);
