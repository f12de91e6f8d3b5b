/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/ledger.h"
#include "lib/base/clock.h"

static uint64_t changed_to(uint64_t head, uint32_t unit) {
    return ((head >> 32) + 1) << 32 | unit;
}

static uint32_t pop(struct ledger *ledger, struct ledger_lists *lists) {
    uint64_t head = lists->reusable;

    while ((uint32_t)head) {
        struct ledger_cell *cell = ledger_at(ledger, (uint32_t)head);

        if (atomic_compare_exchange_weak(&lists->reusable, &head,
                                         changed_to(head, shared_load(&cell->next))))
            break;
    }
    return (uint32_t)head;
}

static void turn_if_due(struct ledger_lists *lists) {
    uint64_t due = lists->next_turn;
    uint64_t now = clock_now();

    if (now < due ||
        !atomic_compare_exchange_strong(&lists->next_turn, &due, now + LEDGER_QUARANTINE_NS))
        return;

    uint32_t aged = atomic_exchange(&lists->aging, atomic_exchange(&lists->freed, 0));
    lists->reusable = changed_to(lists->reusable, aged);
}

static uint32_t extend(struct ledger *ledger, struct ledger_area *area, uint32_t order) {
    uint32_t unit = area->end, end;

    do {
        end = unit + (1U << order);
        if (end > area->limit)
            return 0;
    } while (!atomic_compare_exchange_weak(&area->end, &unit, end));

    ((struct ledger_cell *)ledger_at(ledger, unit))->order = order;
    return unit;
}

uint32_t ledger_take(struct ledger *ledger, struct ledger_area *area, uint64_t size) {
    uint32_t order = 0;

    while (LEDGER_UNIT << order < size)
        order++;

    struct ledger_lists *lists = &area->lists[order];
    if (!(uint32_t)lists->reusable && (lists->freed || lists->aging))
        turn_if_due(lists);
    return pop(ledger, lists) ?: extend(ledger, area, order);
}

void ledger_give_back(struct ledger *ledger, struct ledger_area *area, uint32_t unit) {
    struct ledger_cell *cell = ledger_at(ledger, unit);
    struct ledger_lists *lists = &area->lists[cell->order];
    uint32_t head = lists->freed;

    do
        shared_store(&cell->next, head);
    while (!atomic_compare_exchange_weak(&lists->freed, &head, unit));
}

struct ledger_tally *ledger_next_tally(const struct ledger *ledger, uint32_t *unit) {
    while (*unit < ledger->tallies.end) {
        struct ledger_tally *tally = ledger_at(ledger, *unit);
        bool is_tally = ledger_is_tally(tally, *unit);

        *unit += is_tally ? 1U << tally->cell.order : 1;
        if (is_tally && shared_load(&tally->serial))
            return tally;
    }
    return NULL;
}
