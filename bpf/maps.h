/* The collector's maps. bpf/kernel.h, or its stand-in on the host, comes first. */
#pragma once

#include "bpf/collector.h"

/* Everything about one sample while it is taken. It is too large for the BPF stack. */
struct walk {
    struct unwind_state state;
    struct collector_process process;
    struct collector_range range; /* the last one found: the next frame is often in it too */
    uint32_t progress;
    uint64_t thread_pointer;      /* the register by which the thread finds its TLS */
    uint64_t runtime_state[16];   /* zeros at the start of each sample */
    uint64_t scope_stack_pointer; /* where the next scope further out was entered */
    uint64_t window_address;
    uint64_t window_size;
    uint8_t window[ARCH_PAGE_SIZE + sizeof(uint64_t)];
    struct collector_copy copy;
    struct collector_sample sample;
    uint64_t frames[COLLECTOR_KERNEL_DEPTH + COLLECTOR_DEPTH_MAX];
};

struct walk_notes {
    struct runtime_note notes[RUNTIME_NOTES_MAX];
};

/* Apart, since a value that is kept for each CPU may not pass 32 KiB. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct walk_notes);
} notes SEC(".maps"), more_notes SEC(".maps"); /* the second takes over when the first is full */

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct walk);
} walks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct collector_stats);
} stats SEC(".maps");

/* One huge value, so that reading a table takes no helper call. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, COLLECTOR_ARENA_SIZE);
} arena SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, COLLECTOR_PROCESSES_MAX);
    __type(key, uint32_t);
    __type(value, struct collector_process);
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, COLLECTOR_PROCESSES_MAX);
    __type(key, uint32_t);
    __type(value, struct collector_target);
} targets SEC(".maps");

/* By tid. The next tick that finds a thread here with a value of 1 samples it. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, COLLECTOR_AWAITED_MAX);
    __type(key, uint32_t);
    __type(value, uint32_t);
} awaited SEC(".maps");

/* The daemon sets its size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, ARCH_PAGE_SIZE);
} samples SEC(".maps");

/* Hides a value from the compiler, so that it uses the very register that the verifier saw checked.
 */
#define opaque(variable) __asm__ volatile("" : "+r"(variable))
