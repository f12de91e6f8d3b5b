/* SPDX-License-Identifier: MIT */
/*
 * Numbers keys densely from 1, for any number of threads and without locks. Zeroed memory is an
 * empty table. Threads that race to add a key agree on its number, and may waste another.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define KEYS_SLOT_BITS 16
#define KEYS_SLOTS (UINT32_C(1) << KEYS_SLOT_BITS)
#define KEYS_MAX (KEYS_SLOTS / 4 * 3)

struct key {
    uint64_t first, second;
    uint64_t kind;
};

struct keys {
    _Atomic uint32_t last;
    _Atomic uint16_t slots[KEYS_SLOTS];
    struct key keys[KEYS_MAX + 1];
};

/* The top `bits` of a hash. */
static inline uint32_t keys_hash(uint64_t value, unsigned bits) {
    return (uint32_t)((value * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - bits));
}

/* Takes one of what is `left`, if any is. */
static inline bool keys_take(_Atomic int32_t *left) {
    return *left > 0 && atomic_fetch_sub(left, 1) > 0;
}

/*
 * The key's number. A new key takes one of `room`, and is 0 if there is none. The rooms of a table
 * must come to at most KEYS_MAX.
 */
static inline uint32_t keys_number(struct keys *table, struct key key, _Atomic int32_t *room) {
    uint64_t mixed = (key.second + key.kind) * UINT64_C(0xbf58476d1ce4e5b9);
    uint32_t fresh = 0;

    for (uint32_t slot = keys_hash(key.first ^ mixed ^ mixed >> 32, KEYS_SLOT_BITS);;
         slot = (slot + 1) % KEYS_SLOTS) {
        uint16_t number = atomic_load_explicit(&table->slots[slot], memory_order_acquire);

        if (__builtin_expect(!number, false)) {
            if (!fresh && !keys_take(room))
                return 0;
            fresh = fresh ?: ++table->last;
            table->keys[fresh] = key;
            if (atomic_compare_exchange_strong(&table->slots[slot], &number, (uint16_t)fresh))
                return fresh;
        }

        const struct key *found = &table->keys[number];
        if (found->first == key.first && found->second == key.second && found->kind == key.kind)
            return number;
    }
}
