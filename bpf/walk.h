/*
 * The walker's surroundings in the collector: live memory, and the tables in the arena.
 *
 * Functions that are not static are verified once, on their own, which keeps the program within
 * what Linux 6.1 accepts. The verifier takes their pointers to be possibly null.
 */
#pragma once

#include "bpf/maps.h"

#include ARCH_WALK_HEADER

static __always_inline const void *arena_at(const uint8_t *bytes, uint64_t offset) {
    opaque(offset);
    if (offset > COLLECTOR_ARENA_SIZE - sizeof(struct collector_range))
        return NULL;
    opaque(offset);
    return bytes + offset;
}

typedef struct {
    const uint8_t *arena;
    uint32_t offset;
} unwind_table_ref;

static __always_inline const void *unwind_table_at(unwind_table_ref table, uint32_t offset) {
    return arena_at(table.arena, (uint64_t)table.offset + offset);
}

#include "bpf/unwind_lookup.h"

/*
 * One copy serves many frames. It stops at the end of the page, since a read fails whole if any of
 * it is unmapped, and starts a little early, since a frame is not read in order.
 */
static __always_inline _Bool walk_move_window(struct walk *walk, uint64_t address) {
    uint64_t offset = address % ARCH_PAGE_SIZE;
    uint64_t lead = offset < ARCH_RED_ZONE ? offset : ARCH_RED_ZONE;
    uint64_t size = ARCH_PAGE_SIZE - offset + lead;

    if (offset > ARCH_PAGE_SIZE - sizeof(uint64_t))
        size += sizeof(uint64_t);
    walk->window_address = address - lead;
    walk->window_size = 0;
    opaque(size);
    if (size > sizeof(walk->window) ||
        bpf_probe_read_user(walk->window, size, (const void *)walk->window_address))
        return 0;
    walk->window_size = size - (sizeof(uint64_t) - 1);
    return 1;
}

UNWIND_FUNCTION int walk_read(struct walk *walk, uint64_t address, uint64_t *word) {
    if (!walk || !word ||
        (address - walk->window_address >= walk->window_size && !walk_move_window(walk, address)))
        return PROFILE_END_UNREADABLE_STACK;

    uint64_t offset = address - walk->window_address;
    opaque(offset);
    if (offset > ARCH_PAGE_SIZE)
        return PROFILE_END_UNREADABLE_STACK;
    *word = *(const uint64_t *)(walk->window + offset);
    return 0;
}

/* Leaves the range that holds `address` in walk->range. */
UNWIND_FUNCTION int walk_find_range(struct walk *walk, uint64_t address) {
    const uint8_t *bytes = arena_bytes();

    if (!walk || !bytes)
        return 0;

    uint32_t low = 0;
    uint32_t high = walk->process.n_ranges;
    for (int i = 0; i <= COLLECTOR_RANGE_BITS && low < high; i++) {
        uint32_t middle = (low + high) / 2;
        const struct collector_range *range =
            arena_at(bytes, walk->process.ranges + middle * sizeof(*range));

        if (!range)
            return 0;
        if (address - range->start < range->end - range->start) {
            walk->range = *range;
            return 1;
        }
        unwind_halve(&low, &high, middle, range->start, address);
    }
    return 0;
}

UNWIND_FUNCTION int walk_find(struct walk *walk, uint64_t address, struct unwind_rule *rule) {
    if (!walk || !rule)
        return UNWIND_PLACE_NOT_CODE;
    if (address - walk->range.start >= walk->range.end - walk->range.start &&
        !walk_find_range(walk, address))
        return UNWIND_PLACE_NOT_CODE;

    unwind_table_ref table = {arena_bytes(), walk->range.table};
    if (table.arena && table.offset) {
        uint32_t at = unwind_find_rule(table, address - walk->range.base);
        const struct unwind_rule *found = at ? unwind_table_at(table, at) : NULL;

        if (found)
            *rule = *found;
    }
    return (int)walk->range.place;
}

static __always_inline uint64_t walk_read_code(struct walk *walk, uint64_t address) {
    uint64_t code;

    bpf_probe_read_user(&code, sizeof(code), (const void *)address);
    return code;
}

/* A read that fails leaves zeros, which are evidence of nothing. */
static __always_inline void walk_load_leaf(struct walk *walk) {
    struct arch_leaf *leaf = &walk->state.leaf;
    const char *pc = (const char *)walk->state.registers[ARCH_REGISTER_PC];
    uint64_t top = 0;

    walk_read(walk, arch_leaf_word(walk->state.registers), &top);
    top = arch_leaf_return(walk->state.registers, top);
    bpf_probe_read_user(leaf->before, sizeof(leaf->before), pc - sizeof(leaf->before));
    bpf_probe_read_user(leaf->after, sizeof(leaf->after), pc);
    /* A fault is slow, and most words are not addresses at all. */
    if (walk->process.n_ranges && !walk_find_range(walk, top - 1))
        __builtin_memset(leaf->call, 0, sizeof(leaf->call));
    else
        bpf_probe_read_user(leaf->call, sizeof(leaf->call), (const char *)top - sizeof(leaf->call));
}

static __always_inline _Bool walk_report(struct walk *walk, uint64_t frame) {
    uint64_t index = (uint64_t)walk->sample.n_kernel + walk->sample.n_user;

    opaque(index);
    if (walk->sample.n_user >= control.depth || index >= sizeof(walk->frames) / sizeof(frame))
        return 0;
    walk->frames[index] = frame;
    walk->sample.n_user++;
    return 1;
}

/* Reports a frame that its runtime's reader will name. */
UNWIND_FUNCTION int walk_report_noted(struct walk *walk, uint64_t frame,
                                      const struct runtime_note *note) {
    if (!walk || !note)
        return 0;

    uint64_t index = walk->sample.n_notes;
    struct walk_notes *all = only_value(&notes);
    if (index >= RUNTIME_NOTES_MAX) {
        all = only_value(&more_notes);
        index -= RUNTIME_NOTES_MAX;
    }
    opaque(index);
    if (!all || index >= RUNTIME_NOTES_MAX)
        return 0;
    all->notes[index] = *note;
    if (!walk_report(walk, frame | UNWIND_FRAME_NOTED))
        return 0;
    walk->sample.n_notes++;
    return 1;
}

UNWIND_FUNCTION int runtime_report(struct walk *walk, uint64_t frame,
                                   const struct unwind_rule *rule);

#include "bpf/unwind_step.h"

#include "bpf/runtime/runtimes.h"
