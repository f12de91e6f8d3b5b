/*
 * Walks a thread's user stack and makes a record of it. Where a table is missing it adds a copy of
 * the rest of the stack, and the daemon finishes the walk.
 *
 * All that this includes is also compiled for the host (daemon/unwind/remote.c), to walk threads
 * that are blocked. So it knows a thread only by `struct walk`, never by the current task, and may
 * call only the helpers that daemon/unwind/helpers.h has.
 */
#pragma once

#include "bpf/context.h"
#include "bpf/walk.h"

/* The includer defines these two. */
static __always_inline _Bool sample_may_be_code(uint64_t address);
static __always_inline uint64_t sample_wake_flag(const struct collector_sample *sample);

static long step(uint32_t index, void *unused) {
    struct walk *walk = only_value(&walks);

    if (!walk)
        return 1;
    context_step(walk);
    walk->progress = runtime_step(walk);
    if (walk->progress == UNWIND_DECLINED)
        walk->progress = unwind_step(walk);
    return walk->progress != UNWIND_GO_ON;
}

/* Walks from the registers in walk->state, for the thread that walk->sample describes. */
static __always_inline void sample_walk(struct walk *walk) {
    struct collector_sample *sample = &walk->sample;
    struct unwind_state *state = &walk->state;

    context_take(walk);
    state->known = UNWIND_ALL_REGISTERS;
    state->walker = PROFILE_WALKER_REGISTERS;
    sample->end = state->end = PROFILE_END_NO_TABLE;
    state->frameless = 0;
    walk->window_size = 0;
    walk->range.end = walk->range.start;
    walk->process.n_ranges = 0;

    const struct collector_process *process = bpf_map_lookup_elem(&processes, &sample->pid);
    if (!process || process->start_ns != sample->start_ns ||
        process->exec_count != sample->exec_count) {
        sample->unfinished = 1;
        return;
    }

    /* The layout is most of it, and most processes have none. */
    bpf_probe_read_kernel(&walk->process,
                          process->runtime ? sizeof(*process)
                                           : __builtin_offsetof(struct collector_process, layout),
                          process);
    sample->runtime = (uint8_t)walk->process.runtime;
    __builtin_memset(walk->runtime_state, 0, sizeof(walk->runtime_state));
    bpf_loop(COLLECTOR_DEPTH_MAX + 1, step, NULL, 0);
    sample->end = state->end;
    sample->unfinished = walk->progress == UNWIND_STALLED ||
                         (state->end == PROFILE_END_NOT_CODE &&
                          (!sample->n_user || sample_may_be_code(unwind_address(state))));
    if (!sample->unfinished && sample->end != PROFILE_END_ROOT)
        runtime_salvage(walk);
}

/* Settles which whole pages of the stack to copy, from the walk's present frame on. */
UNWIND_FUNCTION int sample_plan_copy(struct walk *walk) {
    if (!walk)
        return 0;

    uint64_t sp = walk->state.registers[ARCH_REGISTER_SP];
    uint64_t start = (sp - ARCH_RED_ZONE) & -(uint64_t)ARCH_PAGE_SIZE;
    uint32_t missing = 0;
    uint32_t size = 0;
    uint8_t byte;

    if (walk->state.walker == PROFILE_WALKER_REGISTERS)
        walk_load_leaf(walk);
    /* A large buffer that was never touched leaves a hole, so a failure need not be the end. */
    for (uint32_t page = 0; page < COLLECTOR_COPY_PAGES; page++) {
        uint64_t failed =
            bpf_probe_read_user(&byte, 1, (void *)(start + (uint64_t)page * ARCH_PAGE_SIZE));

        /* Without a branch, which the verifier would follow both ways for every page. */
        opaque(failed);
        failed >>= 63;
        opaque(failed);
        missing |= failed << page;
        size += (1 - failed) * ((page + 1) * ARCH_PAGE_SIZE - size);
    }

    walk->copy.state = walk->state;
    walk->copy.address = start;
    walk->copy.size = size;
    walk->copy.missing = missing;
    return 0;
}

/* Writes as many of the `size` bytes as one map of notes holds. */
static __always_inline void sample_write_notes(struct bpf_dynptr *record, uint32_t at,
                                               struct walk_notes *from, uint64_t size) {
    size = size < sizeof(*from) ? size : sizeof(*from);
    opaque(size);
    if (from && size <= sizeof(*from))
        bpf_dynptr_write(record, at, from, size, 0);
}

/* Returns whether the ring had room. */
UNWIND_FUNCTION int sample_submit(struct walk *walk) {
    const uint64_t full = sizeof(struct walk_notes);
    struct bpf_dynptr record;

    if (!walk)
        return 0;

    uint64_t size = sizeof(walk->sample) +
                    ((uint64_t)walk->sample.n_kernel + walk->sample.n_user) * sizeof(uint64_t);
    uint64_t notes_size = walk->sample.n_notes * sizeof(struct runtime_note);
    opaque(size);
    opaque(notes_size);
    if (size > sizeof(walk->sample) + sizeof(walk->frames) || notes_size > 2 * full)
        return 0;

    uint32_t copy = size + notes_size + walk->sample.context_size;
    uint32_t stack = copy;
    walk->copy.size = 0;
    if (walk->sample.unfinished) {
        sample_plan_copy(walk);
        stack += sizeof(walk->copy);
    }
    if (bpf_ringbuf_reserve_dynptr(&samples, stack + walk->copy.size, 0, &record)) {
        bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
        return 0;
    }
    bpf_dynptr_write(&record, 0, &walk->sample, size, 0);
    sample_write_notes(&record, size, only_value(&notes), notes_size);
    if (notes_size > full)
        sample_write_notes(&record, size + full, only_value(&more_notes), notes_size - full);
    context_submit(walk, &record, size + notes_size);
    if (walk->sample.unfinished)
        bpf_dynptr_write(&record, copy, &walk->copy, sizeof(walk->copy), 0);
    for (uint32_t done = 0; done < COLLECTOR_COPY_PAGES * ARCH_PAGE_SIZE && done < walk->copy.size;
         done += ARCH_PAGE_SIZE) {
        bpf_probe_read_user(walk->window, ARCH_PAGE_SIZE, (void *)(walk->copy.address + done));
        bpf_dynptr_write(&record, stack + done, walk->window, ARCH_PAGE_SIZE, 0);
    }
    bpf_ringbuf_submit_dynptr(&record, sample_wake_flag(&walk->sample));
    return 1;
}
