/* A probe's program can be preempted by another thread that runs it, and they share `walks`. */
#pragma once

/* How many threads are at this CPU's. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, uint64_t);
} walkers SEC(".maps");

/* NULL if another thread has it. Either way, probe_leave_walk() must follow. */
static __always_inline struct walk *probe_enter_walk(void) {
    uint64_t *count = only_value(&walkers);

    return count && !__sync_fetch_and_add(count, 1) ? only_value(&walks) : NULL;
}

static __always_inline void probe_leave_walk(void) {
    uint64_t *count = only_value(&walkers);

    if (count)
        __sync_fetch_and_add(count, -1);
}
