/*
 * Samples allocations: those that a process reports by a wait4() for a pid that cannot be, and
 * those that a probe sees. Each is kept with a probability that goes with its bytes, falls as its
 * process runs ahead of its share of samples, and is settled before the draw. The daemon divides
 * by it, so every sum is unbiased.
 */
#pragma once

#include "bpf/alloc_layout.h"
#include "bpf/probe.h"

/* The mean bytes between samples at first, for a source that reports every allocation. */
#define ALLOC_INTERVAL_MIN (16U << 10)
/* And while each sample carries a copy of the stack. */
#define ALLOC_INTERVAL_COPIED (128U << 10)
#define ALLOC_INTERVAL_MAX (16U << 20)
#define ALLOC_SIZE_MAX (UINT64_C(1) << 40)

/* A process's share is one sample for this many of CPU time, so the cost goes with that time. */
#define ALLOC_PRICE 4
/* The interval doubles for each so many that it is ahead. */
#define ALLOC_LEAD_STEP 1024
#define ALLOC_DOUBLINGS_MAX 30

/* It also doubles for each of these parts of the ring that is full, after the first few. */
#define ALLOC_RING_PARTS 16
#define ALLOC_RING_PARTS_FREE 4

/* glibc leaves alignments up to this to malloc(). */
#define ALLOC_MALLOC_ALIGNMENT 16

struct alloc_draw {
    uint64_t size;
    uint64_t interval;
    uint64_t chance;
    uint64_t out_of;
    uint64_t recordings;
};

static __always_inline uint64_t alloc_clamp(uint64_t value, uint64_t least, uint64_t most) {
    return value < least ? least : value > most ? most : value;
}

static __always_inline uint64_t alloc_ring_doublings(void) {
    uint64_t full = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) * ALLOC_RING_PARTS /
                    bpf_ringbuf_query(&samples, BPF_RB_RING_SIZE);

    return alloc_clamp(full, ALLOC_RING_PARTS_FREE, ALLOC_RING_PARTS) - ALLOC_RING_PARTS_FREE;
}

static __always_inline _Bool alloc_is_walked_here(uint32_t pid) {
    const struct collector_process *process = bpf_map_lookup_elem(&processes, &pid);

    return process && process->exec_count == (uint32_t)bpf_get_current_task_btf()->self_exec_id;
}

/* Takes the size and the interval, and fills in the rest. Returns whether to keep it. */
UNWIND_FUNCTION int alloc_is_drawn(struct alloc_draw *draw) {
    uint32_t pid = task_id(bpf_get_current_task_btf()->group_leader);
    struct collector_target *target = bpf_map_lookup_elem(&targets, &pid);

    if (!draw || !draw->size || !target || !(target->kinds >> PROFILE_KIND_ALLOC & 1))
        return 0;

    int64_t owed = target->owed;
    uint64_t lead = owed > 0 ? (uint64_t)owed / ALLOC_PRICE : 0;
    uint64_t doublings = lead / ALLOC_LEAD_STEP + alloc_ring_doublings();
    uint64_t random = (uint64_t)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();

    draw->recordings = target->recordings & control.recordings;
    draw->out_of =
        alloc_clamp(draw->interval,
                    alloc_is_walked_here(pid) ? ALLOC_INTERVAL_MIN : ALLOC_INTERVAL_COPIED,
                    ALLOC_INTERVAL_MAX)
        << alloc_clamp(doublings, 0, ALLOC_DOUBLINGS_MAX);
    draw->chance = alloc_clamp(draw->size, draw->interval, ALLOC_SIZE_MAX);
    if (!draw->recordings || random % draw->out_of >= draw->chance)
        return 0;
    __sync_fetch_and_add(&target->owed, ALLOC_PRICE);
    return 1;
}

/* `reported` is the address of the process's own account of it, or 0. */
static __always_inline void alloc_sample(struct alloc_draw *draw, uint64_t probe,
                                         uint64_t reported) {
    if (!alloc_is_drawn(draw))
        return;

    struct walk *walk = probe_enter_walk();
    _Bool taken = 0;
    if (walk) {
        struct alloc_detail *detail = (void *)walk->frames;

        bpf_probe_read_user(&detail->allocation, reported ? sizeof(detail->allocation) : 0,
                            (const void *)reported);
        detail->allocation.size = draw->size;
        detail->allocation.interval = draw->interval;
        if (!reported)
            detail->allocation.in_runtime = probe == ALLOC_PROBE_V8;
        detail->chance = draw->chance;
        detail->out_of = draw->out_of;
        detail->probe = probe;
        walk->sample.time = bpf_ktime_get_ns();
        walk->sample.pid = task_id(bpf_get_current_task_btf()->group_leader);
        walk->sample.recordings = draw->recordings;
        walk->sample.kind = PROFILE_KIND_ALLOC;
        walk->sample.due = 1;
        walk->sample.n_kernel = sizeof(*detail) / sizeof(*walk->frames);
        barrier();
        taken = take_sample(walk);
    }
    probe_leave_walk();
    if (!taken)
        __sync_fetch_and_add(&control.allocations_lost, 1);
}

SEC("?tp_btf/sched_process_wait")
int on_alloc_report(uint64_t *arguments) {
    const struct pt_regs *registers = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    struct {
        uint64_t size;
        uint32_t interval;
    } head;

    if (arch_call_argument(registers, 0) != JITPROF_WIRE_NO_PID)
        return 0;

    uint64_t reported = arch_call_argument(registers, 4);
    if (!bpf_probe_read_user(&head, sizeof(head), (const void *)reported))
        alloc_sample(&(struct alloc_draw){.size = head.size, .interval = head.interval},
                     ALLOC_PROBE_NONE, reported);
    return 0;
}

/* 0 if the probe on malloc() is going to see it. */
static __always_inline uint64_t alloc_size(const struct pt_regs *registers, uint64_t cookie) {
    uint64_t first = arch_call_argument(registers, 0);
    uint64_t second = arch_call_argument(registers, 1);
    uint64_t third = arch_call_argument(registers, 2);
    _Bool defers = cookie & ALLOC_PROBE_DEFERS;

    switch (cookie & ~ALLOC_PROBE_DEFERS) {
    case ALLOC_PROBE_MALLOC:
        return first;
    case ALLOC_PROBE_CALLOC:
        return first * second;
    case ALLOC_PROBE_REALLOC:
        return defers && !first ? 0 : second;
    case ALLOC_PROBE_ALIGNED_ALLOC:
    case ALLOC_PROBE_MEMALIGN:
        return defers && first <= ALLOC_MALLOC_ALIGNMENT ? 0 : second;
    case ALLOC_PROBE_POSIX_MEMALIGN:
        return defers && second <= ALLOC_MALLOC_ALIGNMENT ? 0 : third;
    default: /* SampleObject(this, address, size) */
        return third;
    }
}

SEC("?uprobe")
int on_alloc_probe(struct pt_regs *context) {
    const struct pt_regs *registers = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    uint64_t cookie = bpf_get_attach_cookie(context);
    struct alloc_draw draw = {.size = alloc_size(registers, cookie),
                              .interval = cookie == ALLOC_PROBE_V8 ? ALLOC_V8_INTERVAL : 0};

    /* No machine has that much: the request is going to fail. */
    if (draw.size < ALLOC_SIZE_MAX)
        alloc_sample(&draw, cookie & ~ALLOC_PROBE_DEFERS, 0);
    return 0;
}
