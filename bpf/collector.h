/* What the BPF collector and the daemon exchange. Pids are those of the daemon's namespace. */
#pragma once

#include "agents/libjitprof/context_layout.h"
#include "bpf/off_cpu_layout.h"
#include "bpf/runtime/note.h"
#include "bpf/unwind_state.h"

#define COLLECTOR_DEPTH_MAX 2048
#define COLLECTOR_KERNEL_DEPTH 127
#define COLLECTOR_COPY_PAGES 16
#define COLLECTOR_ARENA_SIZE (8U << 20)
#define COLLECTOR_RANGE_BITS 16
#define COLLECTOR_PROCESSES_MAX 16384
#define COLLECTOR_AWAITED_MAX 4096
#define COLLECTOR_COMM_SIZE 16
#define COLLECTOR_SYMBOL_SIZE 576

/* Mapped into the daemon. */
struct collector_control {
    uint64_t tick_ns;    /* the period of the perf events */
    uint64_t period_ns;  /* of always-on sampling, or 0 for none */
    uint64_t recordings; /* a bit for each that is live */
    uint64_t woken;      /* when the daemon was last woken for an unfinished stack */
    uint64_t children_not_recorded;
    uint64_t allocations_lost;
    uint64_t collection_stacks_lost;
    struct off_cpu_control waits;
    uint64_t code_bits;     /* arch_code_bits() */
    uint64_t context_pages; /* CONTEXT_FLAG_SIZE, in the kernel's pages */
    uint64_t pid_namespace;
    uint32_t pid_level;
    uint32_t depth;
    uint32_t asleep;   /* the daemon has no timer running, so the next sample must wake it */
    uint32_t awaiting; /* the map of awaited threads is worth a look */
    char symbol[COLLECTOR_SYMBOL_SIZE];
};

/* Kept for each CPU. */
struct collector_stats {
    uint64_t clock_ns; /* ticks so far */
    uint64_t taken;
    uint64_t ring_full;
    uint64_t no_pid;
    uint64_t cpu_ns;
};

/* A process that is being recorded. Its children get a copy. */
struct collector_target {
    uint64_t recordings;
    uint64_t period_ns;
    uint64_t kinds;    /* a bit for each enum profile_kind that they want beside CPU samples */
    uint64_t withheld; /* recordings that it is left out of while it is not their user's */
    int64_t owed;      /* the CPU samples that have yet to pay for its samples of allocations */
};

/* A process image whose executable ranges lie, in order, in the arena. */
struct collector_process {
    uint64_t start_ns;
    uint32_t exec_count;
    uint32_t ranges;
    uint32_t n_ranges;
    uint32_t runtime; /* enum runtime_id */
    struct runtime_layout layout;
};

struct collector_range {
    uint64_t start;
    uint64_t end;
    uint64_t base;  /* the address of the table's offset 0 */
    uint32_t table; /* where it is in the arena, or 0 for none */
    uint32_t place; /* enum unwind_place */
};

/*
 * A record in the ring. Kernel frames follow, then user frames, both innermost first, then a note
 * for each frame that is marked so, then any struct collector_context. If the walk is unfinished, a
 * struct collector_copy comes last.
 */
struct collector_sample {
    uint64_t time;
    uint64_t start_ns; /* of the process, since boot */
    uint64_t cgroup;
    uint64_t recordings;
    uint64_t weight; /* in the unit of its kind */
    uint32_t pid;
    uint32_t tid;
    uint32_t inner_pid; /* as the process sees itself */
    uint32_t parent_pid;
    uint32_t exec_count;
    uint32_t uid;
    uint32_t mount_namespace;
    uint16_t n_kernel;
    uint16_t n_user;
    uint16_t n_notes;
    uint16_t context_size;
    uint8_t end;
    uint8_t unfinished;
    uint8_t guarded; /* setuid or not dumpable: its user may not look into it */
    uint8_t runtime; /* the enum runtime_id whose frames the walk looked for */
    uint8_t due;     /* it is for the store */
    uint8_t awaited; /* it is for someone who asked where the thread is */
    uint8_t may_have_context;
    uint8_t kind;  /* enum profile_kind */
    uint32_t root; /* a profile_root() */
    char comm[COLLECTOR_COMM_SIZE];
    char thread[COLLECTOR_COMM_SIZE];
};

/* A thread's scopes and labels. Their texts follow, with nothing between them. */
struct collector_context {
    /* The user frame, from 1, that entered each scope, or 0 if the walk did not get that far. */
    uint16_t entered_by[CONTEXT_SCOPES];
    uint8_t lengths[CONTEXT_ENTRIES]; /* 0 for an entry that is not in use */
    uint8_t too_deep;
    uint8_t refused; /* a label */
    uint8_t unreadable;
    uint8_t reserved[5];
};

#define COLLECTOR_CONTEXT_TEXTS_MAX ((uint64_t)CONTEXT_ENTRIES * CONTEXT_TEXT_MAX)

/* `size` bytes of stack follow. */
struct collector_copy {
    struct unwind_state state;
    uint64_t address;
    uint32_t size;
    uint32_t missing; /* a bit for each page from `address` on that could not be read */
};

/* Any thread, seen from outside. Its registers and frames hold only while it stays off the CPUs. */
struct collector_peek {
    struct collector_sample sample;
    uint64_t switches;
    uint64_t thread_pointer;
    uint32_t state; /* the kernel's TASK_ and EXIT_ bits */
    uint8_t on_cpu;
    uint8_t has_registers;
    uint64_t registers[ARCH_REGISTER_COUNT];
    uint64_t kernel_frames[COLLECTOR_KERNEL_DEPTH];
};
