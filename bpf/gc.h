/*
 * The program behind every probe on a garbage collector. A probe's cookie says what it means. A
 * collection is put together on its thread, and goes into the ring whole when it ends.
 */
#pragma once

#include "bpf/gc_layout.h"
#include "bpf/probe.h"

/*
 * A stack costs as much as a short collection does. So a thread's first collections and its long
 * ones each get one, and the rest share one for every so much of their time.
 */
#define GC_STACKS_AT_FIRST 256
#define GC_STACK_EVERY_NS 1000000

/* The clock that Dart's statistics are checked by: they are dated just before our own start. */
#define DART_STATS_AGE_MAX_US 1000000

struct gc_thread {
    struct gc_event event; /* open while it has a start */
    uint64_t stack_pointer;
    uint64_t registers[ARCH_REGISTER_COUNT];
    uint64_t unsampled_ns;
    uint64_t count;
    uint32_t depth; /* of phases */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct gc_thread);
} gc_threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, GC_PROCESSES_MAX);
    __type(key, uint32_t);
    __type(value, struct gc_process);
} gc_processes SEC(".maps");

/* Heap::GCStats of Dart 3.12. Sizes are in words. */
struct dart_gc_stats {
    uint64_t number;
    uint32_t type, reason;
    uint64_t state;
    struct {
        uint64_t microseconds;
        struct {
            uint64_t capacity, used, external;
        } young, old;
        uint64_t store_buffer;
        uint64_t unused;
    } before, after;
};

static __always_inline uint64_t gc_operand(const struct gc_thread *thread, struct gc_site site) {
    uint64_t reg = site.operand.reg, size = site.operand.size, value = 0;

    opaque(reg);
    if (reg >= ARCH_REGISTER_COUNT || !size)
        return 0;
    value = thread->registers[reg] + site.operand.offset;
    if (site.flags & GC_MEMORY)
        bpf_probe_read_user(&value, sizeof(value), (void *)value);
    return size < sizeof(value) ? value & ((UINT64_C(1) << size * 8) - 1) : value;
}

static __always_inline void gc_set_name(struct gc_name *name, struct gc_site site, uint64_t value) {
    name->runtime = site.runtime;
    name->point = site.point;
    name->choice = value < UINT8_MAX ? value : UINT8_MAX;
    name->text[0] = 0;
    if (site.flags & GC_TEXT)
        bpf_probe_read_user_str(name->text, sizeof(name->text), (void *)value);
}

static __always_inline void gc_begin(struct gc_thread *thread, struct gc_site site,
                                     uint64_t value) {
    struct gc_event *event = &thread->event;

    gc_set_name(&event->name, site, value);
    event->before = event->after = GC_UNKNOWN;
    event->flags = site.flags;
    event->n_phases = thread->depth = 0;
    thread->stack_pointer = thread->registers[ARCH_REGISTER_SP];
    event->start = event->sample.time;
}

/* Only the outermost are kept. Past the limit, the rest count as the last. */
static __always_inline void gc_phase(struct gc_thread *thread, struct gc_site site,
                                     uint64_t value) {
    struct gc_event *event = &thread->event;
    uint64_t count = event->n_phases, last = count - 1;

    opaque(count);
    opaque(last);
    if (site.role == GC_PHASE_OUT) {
        if (thread->depth && !--thread->depth && last < GC_PHASES_MAX)
            event->phases[last].end = event->sample.time;
    } else if ((site.role == GC_PHASE || !thread->depth++) && count < GC_PHASES_MAX) {
        struct gc_event_phase *phase = &event->phases[count];

        phase->start = event->sample.time;
        phase->end = 0;
        gc_set_name(&phase->name, site, value);
        event->n_phases++;
    }
}

/* Their place is not published, so they are believed only if their times are this collection's. */
static __always_inline void gc_read_dart(struct gc_event *event, struct gc_site site,
                                         uint64_t address) {
    struct dart_gc_stats seen;

    if (bpf_probe_read_user(&seen, sizeof(seen), (void *)address) ||
        event->start / 1000 - seen.before.microseconds > DART_STATS_AGE_MAX_US ||
        event->sample.time / 1000 - seen.after.microseconds > DART_STATS_AGE_MAX_US)
        return;
    gc_set_name(&event->name, site, seen.type);
    event->before = (seen.before.young.used + seen.before.old.used) * sizeof(uint64_t);
    event->after = (seen.after.young.used + seen.after.old.used) * sizeof(uint64_t);
}

/* Returns the weight that this thread's stack is due, or 0. */
static __always_inline uint64_t gc_end(struct gc_thread *thread, struct gc_process *process) {
    struct gc_event *event = &thread->event;
    uint64_t duration = event->sample.time - event->start;
    uint64_t size =
        sizeof(*event) - sizeof(event->phases) + event->n_phases * sizeof(*event->phases);

    task_describe(bpf_get_current_task_btf(), &event->sample);
    event->sample.kind = GC_EVENT_KIND;
    event->sample.due = 1;

    uint64_t wake = sample_wake_flag(&event->sample);
    opaque(size);
    if (size > sizeof(*event) || bpf_ringbuf_output(&samples, event, size, wake))
        __sync_fetch_and_add(&process->lost, 1);
    event->start = 0;

    if (event->flags & GC_CONCURRENT)
        return 0;
    if (event->flags & GC_BY_PROXY) {
        process->unclaimed_ns += duration;
        process->paused_until = event->sample.time;
        return 0;
    }
    if (thread->count++ < GC_STACKS_AT_FIRST || duration >= GC_STACK_EVERY_NS)
        return duration;
    thread->unsampled_ns += duration;
    if (thread->unsampled_ns < GC_STACK_EVERY_NS)
        return 0;
    thread->unsampled_ns -= GC_STACK_EVERY_NS;
    return GC_STACK_EVERY_NS;
}

/* Returns as gc_end() does. */
static __always_inline uint64_t gc_go_on(struct gc_thread *thread, struct gc_process *process,
                                         struct gc_site site, uint64_t value) {
    struct gc_event *event = &thread->event;

    if (site.role == GC_PHASE || site.role == GC_PHASE_IN || site.role == GC_PHASE_OUT)
        gc_phase(thread, site, value);
    else if (site.role == GC_END_DART)
        gc_read_dart(event, site, value);
    else if (site.role == GC_AFTER ||
             (site.role == GC_SUMMARY && (uint32_t)thread->registers[ARCH_REGISTER_ARGUMENT_2]))
        event->after = value;
    else if (site.role == GC_BEFORE || site.role == GC_SUMMARY)
        event->before = value;
    else if (site.flags & GC_NAMED)
        gc_set_name(&event->name, site, value);
    return site.role == GC_END || site.role == GC_END_DART ? gc_end(thread, process) : 0;
}

/* Returns as gc_end() does. */
UNWIND_FUNCTION uint64_t gc_pass(struct gc_thread *thread, struct gc_process *process,
                                 uint64_t cookie) {
    struct gc_site site;

    if (!thread || !process)
        return 0;
    __builtin_memcpy(&site, &cookie, sizeof(site));

    uint64_t value = gc_operand(thread, site);
    /* One from before `since` was left open by the probes of an earlier recording. */
    _Bool is_open = thread->event.start >= process->since;
    if (is_open && site.flags & GC_IN_FRAME &&
        thread->registers[ARCH_REGISTER_SP] < thread->stack_pointer)
        return 0;

    if (site.role == GC_BEGIN) {
        gc_begin(thread, site, value);
    } else if (site.role == GC_ASKING) {
        if (value)
            process->unclaimed_ns = 0;
    } else if (site.role == GC_ASKED) {
        thread->event.sample.time = process->paused_until;
        return __sync_lock_test_and_set(&process->unclaimed_ns, 0);
    } else if (is_open) {
        return gc_go_on(thread, process, site, value);
    }
    return 0;
}

/* At the end, when the weight is known, and the runtime's objects have done moving. */
static __always_inline void gc_take_stack(const struct collector_sample *end, uint64_t weight) {
    struct walk *walk = probe_enter_walk();
    _Bool taken = 0;

    if (walk) {
        walk->sample.time = end->time;
        walk->sample.pid = end->pid;
        walk->sample.recordings = end->recordings;
        walk->sample.weight = weight;
        walk->sample.kind = PROFILE_KIND_GC;
        walk->sample.due = 1;
        taken = take_sample(walk);
    }
    probe_leave_walk();
    if (!taken)
        __sync_fetch_and_add(&control.collection_stacks_lost, 1);
}

SEC("?uprobe")
int on_collector(void *context) {
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = task_id(task->group_leader);
    const struct collector_target *target = bpf_map_lookup_elem(&targets, &pid);
    struct gc_process *process = bpf_map_lookup_elem(&gc_processes, &pid);
    uint64_t cookie = bpf_get_attach_cookie(context);

    if (!target || !process)
        return 0;

    struct gc_thread *thread =
        bpf_task_storage_get(&gc_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread) {
        __sync_fetch_and_add(&process->lost, ((struct gc_site *)&cookie)->role == GC_BEGIN);
        return 0;
    }

    struct collector_sample *sample = &thread->event.sample;
    sample->time = bpf_ktime_get_ns();
    sample->pid = pid;
    sample->recordings = target->recordings & control.recordings;
    if (!sample->recordings || !(target->kinds & 1 << PROFILE_KIND_GC)) {
        thread->event.start = 0;
        return 0;
    }
    arch_user_registers((const void *)bpf_task_pt_regs(task), thread->registers);

    uint64_t weight = gc_pass(thread, process, cookie);
    if (weight)
        gc_take_stack(sample, weight);
    return 0;
}
