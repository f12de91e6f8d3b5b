/*
 * Times every wait of a recorded thread, from the switch that blocks it to its wakeup.
 *
 * Its memory can be read only while it is the current task, which is before anyone knows how long
 * it will wait. So a wait is drawn as it begins, with odds that go by how often the thread waits
 * at that place: rare waits are all walked, and frequent ones share a budget. The daemon
 * multiplies by the odds, and walks from outside the long waits that were not drawn.
 *
 * Where returns are slow, for the sake of security, each call of a helper costs 50 ns or more. So a
 * wait that is not drawn makes as few as can be.
 */
#pragma once

#include "bpf/off_cpu_layout.h"

#define OFF_CPU_WINDOW_BITS 27 /* of nanoseconds: 134 ms */
#define OFF_CPU_BUDGET 128     /* walks in a window, for all CPUs together */
#define OFF_CPU_QUOTA_UNIT 256
#define OFF_CPU_QUOTA_MAX (2 * OFF_CPU_BUDGET * OFF_CPU_QUOTA_UNIT)
#define OFF_CPU_FORGET_WINDOWS 8
#define OFF_CPU_ODDS_MAX 65536
#define OFF_CPU_CROWDED_ODDS 16 /* further odds while the ring is half full */

#define OFF_CPU_SITE_BITS 13
#define OFF_CPU_SITE_WORDS 32
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* Places that collide share their odds, which costs precision and adds no bias. */
struct off_cpu_site {
    uint32_t window;
    uint32_t waits; /* halved for each window that passes */
    uint32_t phase;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1U << OFF_CPU_SITE_BITS);
    __type(key, uint32_t);
    __type(value, struct off_cpu_site);
} wait_sites SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, OFF_CPU_WAITS_MAX);
    __type(key, uint32_t);
    __type(value, struct off_cpu_wait);
} waits SEC(".maps");

/* The daemon's --cgroup, if it has one. */
struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, uint32_t);
} scope SEC(".maps");

/* The quota halves each time that the budget is spent, and doubles after a quiet window. */
static __always_inline uint32_t off_cpu_quota(uint32_t window) {
    uint32_t passed = window - control.waits.window;

    if (passed && passed != UINT32_MAX) {
        if (passed >= OFF_CPU_FORGET_WINDOWS || !control.waits.quota)
            control.waits.quota = OFF_CPU_QUOTA_MAX;
        else if (control.waits.walks < OFF_CPU_BUDGET / 2 &&
                 control.waits.quota < OFF_CPU_QUOTA_MAX)
            control.waits.quota *= 2;
        control.waits.window = window;
        control.waits.walks = 0;
    }
    return control.waits.quota ?: OFF_CPU_QUOTA_MAX;
}

static __always_inline void off_cpu_spend(void) {
    if (++control.waits.walks % OFF_CPU_BUDGET == 0 && control.waits.quota > 1)
        control.waits.quota /= 2;
}

/*
 * A hash of where the current thread is. Two callers of one function often leave it the same
 * registers, so it also has what looks like a return address into the program near the stack's top.
 * Not inlined, or those words would stay on the BPF stack during a walk, which has no room for
 * them.
 */
static __noinline uint64_t off_cpu_place(struct task_struct *task) {
    const struct pt_regs *registers = (const void *)bpf_task_pt_regs(task);
    uint64_t start = task->mm->start_code, size = task->mm->end_code - start;
    uint64_t sp = arch_stack_pointer(registers);
    uint64_t place = (sp * GOLDEN_RATIO + task->pid) * GOLDEN_RATIO + arch_instruction(registers);
    uint64_t words[OFF_CPU_SITE_WORDS];

    bpf_probe_read_user(words, sizeof(words), (const void *)sp);
    for (int i = 0; i < OFF_CPU_SITE_WORDS; i++)
        place += words[i] - start < size ? words[i] : 0;
    return place * GOLDEN_RATIO;
}

/*
 * Sets the odds of a wait that has its `since`, and draws it. Steps of the golden ratio spread the
 * draws evenly over any pattern that repeats, so sums settle much sooner than with random ones.
 */
static __always_inline void off_cpu_draw(struct off_cpu_wait *wait, uint64_t place) {
    uint32_t index = place >> (64 - OFF_CPU_SITE_BITS);
    struct off_cpu_site *site = bpf_map_lookup_elem(&wait_sites, &index);

    if (!site)
        return;

    uint32_t window = wait->since >> OFF_CPU_WINDOW_BITS;
    uint32_t passed = window - site->window;
    if (passed >= OFF_CPU_FORGET_WINDOWS)
        *site = (struct off_cpu_site){.phase = bpf_get_prandom_u32()};
    else
        site->waits >>= passed;
    site->window = window;
    site->phase += GOLDEN_RATIO >> 32;

    uint64_t odds = (uint64_t)site->waits++ * OFF_CPU_QUOTA_UNIT / off_cpu_quota(window) + 1;
    wait->odds = odds < OFF_CPU_ODDS_MAX ? odds : OFF_CPU_ODDS_MAX;
    wait->drawn = (uint64_t)site->phase * wait->odds <= UINT32_MAX;
    if (wait->drawn && bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) >
                           bpf_ringbuf_query(&samples, BPF_RB_RING_SIZE) / 2) {
        wait->odds *= OFF_CPU_CROWDED_ODDS;
        wait->drawn = bpf_get_prandom_u32() % OFF_CPU_CROWDED_ODDS == 0;
    }
}

static __always_inline void off_cpu_count_ring_full(struct collector_stats *cpu) {
    if (!cpu)
        return;
    cpu->taken++;
    cpu->ring_full++;
}

static __always_inline void off_cpu_sample(const struct off_cpu_wait *wait, uint64_t recordings) {
    struct collector_stats *cpu = only_value(&stats);
    struct walk *walk = only_value(&walks);

    if (!cpu || !walk)
        return;
    off_cpu_spend();
    walk->sample.time = wait->since;
    walk->sample.pid = wait->pid;
    walk->sample.recordings = recordings;
    walk->sample.kind = PROFILE_KIND_OFF_CPU;
    walk->sample.weight = wait->odds;
    /* As a peek gets it, without the scheduler's own frames. */
    walk->sample.n_kernel = count_frames(bpf_get_task_stack(
        bpf_get_current_task_btf(), walk->frames, COLLECTOR_KERNEL_DEPTH * sizeof(uint64_t), 0));
    if (!take_sample(walk))
        off_cpu_count_ring_full(cpu);
    cpu->cpu_ns += bpf_ktime_get_ns() - wait->since;
}

/* The current thread's entry, or NULL if it is outside the daemon's cgroup or there is no room. */
static __always_inline struct off_cpu_wait *off_cpu_entry(const struct task_struct *task) {
    uint32_t tid = task_id(task);
    uint64_t cgroup = task->cgroups->dfl_cgrp->kn->id;
    struct off_cpu_wait *wait = bpf_map_lookup_elem(&waits, &tid);

    if (wait && wait->cgroup == cgroup)
        return wait;
    if (!tid || bpf_current_task_under_cgroup(&scope, 0) == 0) {
        if (wait)
            bpf_map_delete_elem(&waits, &tid);
        return NULL;
    }
    if (bpf_map_update_elem(&waits, &tid, &(struct off_cpu_wait){.cgroup = cgroup}, BPF_ANY))
        __sync_fetch_and_add(&control.waits.over_limit, 1);
    return bpf_map_lookup_elem(&waits, &tid);
}

SEC("?tp_btf/sched_switch")
int on_switch(uint64_t *arguments) {
    struct task_struct *task = (void *)arguments[1];
    uint32_t state = task->__state;
    _Bool preempted = (uint8_t)arguments[0];

    if (preempted || !state || state & KERNEL_TASK_DEAD)
        return 0;

    uint32_t pid = task_id(task->group_leader);
    const struct collector_target *target = bpf_map_lookup_elem(&targets, &pid);
    if (!target || !(target->kinds >> PROFILE_KIND_OFF_CPU & 1))
        return 0;

    struct off_cpu_wait *wait = off_cpu_entry(task);
    if (!wait)
        return 0;
    wait->pid = pid;
    wait->uid = task->real_cred->euid.val;
    wait->sweep = control.waits.sweeps;
    wait->since = bpf_ktime_get_ns();
    off_cpu_draw(wait, off_cpu_place(task));
    if (wait->drawn)
        off_cpu_sample(wait, target->recordings & control.recordings);
    return 0;
}

/* From here on the thread waits only for a CPU. This never comes before its switch. */
SEC("?tp_btf/sched_wakeup")
int on_wakeup(uint64_t *arguments) {
    uint32_t tid = task_id((const void *)arguments[0]);
    struct off_cpu_wait *wait = bpf_map_lookup_elem(&waits, &tid);

    if (!wait || !wait->since)
        return 0;
    if (wait->drawn || wait->sweep != control.waits.sweeps) {
        struct off_cpu_wakeup wakeup = {wait->since, bpf_ktime_get_ns(), tid};

        if (bpf_ringbuf_output(&samples, &wakeup, sizeof(wakeup), BPF_RB_NO_WAKEUP))
            off_cpu_count_ring_full(only_value(&stats));
    }
    wait->since = 0;
    return 0;
}
