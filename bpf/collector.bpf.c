/*
 * The sample collector. On each tick of a CPU's perf event it decides whether the running thread
 * is due a sample, walks its stacks, and puts the result in the ring.
 */
#include "bpf/kernel.h"

#include "bpf/sample.h"
#include "bpf/task.h"

/* A new process must be looked at while it lives, but a storm of them must not keep us awake. */
#define WAKE_INTERVAL_NS 4000000
/* A walk that goes astray may mean that the code has changed, or just that it cannot be walked. */
#define WAKE_LOST_INTERVAL_NS 50000000
/* Most that are younger will have gone before we come. They are dealt with together, on a tick. */
#define WAKE_AGE_NS 10000000
#define RING_WAKE_FRACTION 4

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static long note_executable(struct task_struct *task, struct vm_area_struct *area,
                            uint64_t *executable) {
    *executable = area->vm_flags & KERNEL_VM_EXEC;
    return 0;
}

/* Tells code that the daemon has yet to hear of from a wild address, which is worth no copy. */
static __always_inline _Bool sample_may_be_code(uint64_t address) {
    struct task_struct *task = bpf_get_current_task_btf();
    uint64_t executable = 1;
    const long not_mapped = -2;

    return bpf_find_vma(task, address, note_executable, &executable, 0) != not_mapped && executable;
}

static __always_inline uint64_t sample_wake_flag(const struct collector_sample *sample) {
    _Bool lost = !profile_end_is_complete(sample->end) && sample->end != PROFILE_END_DEPTH_LIMIT;

    if (sample->time - control.woken >
            (sample->unfinished ? WAKE_INTERVAL_NS : WAKE_LOST_INTERVAL_NS) &&
        (sample->unfinished || lost) &&
        (sample->recordings || bpf_ktime_get_boot_ns() - sample->start_ns > WAKE_AGE_NS))
        control.woken = sample->time;
    else if (!control.asleep &&
             bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) <
                 bpf_ringbuf_query(&samples, BPF_RB_RING_SIZE) / RING_WAKE_FRACTION)
        return BPF_RB_NO_WAKEUP;
    control.asleep = 0;
    return BPF_RB_FORCE_WAKEUP;
}

/*
 * The events tick at the highest rate that anyone wants. A thread at a lower rate is sampled on
 * the ticks at which the CPU's clock passes a multiple of its own period.
 */
static __always_inline _Bool is_due(struct collector_stats *cpu, struct collector_sample *sample) {
    struct collector_target *target =
        control.recordings ? bpf_map_lookup_elem(&targets, &sample->pid) : NULL;
    uint64_t tick = control.tick_ns;
    uint64_t period = control.period_ns;

    sample->recordings = target ? target->recordings & control.recordings : 0;
    if (target && sample->recordings)
        period = target->period_ns;
    cpu->clock_ns += tick;
    sample->weight = period > tick ? period : tick;

    _Bool due = period && cpu->clock_ns % period < tick;
    if (due && target && target->owed > 0)
        __sync_fetch_and_add(&target->owed, -1);
    return due;
}

/* Whether the daemon waits to see this thread, which it cannot read while it runs. */
static __always_inline _Bool is_awaited(const struct task_struct *task) {
    if (!control.awaiting)
        return 0;

    uint32_t tid = task_id(task);
    uint32_t *waits = bpf_map_lookup_elem(&awaited, &tid);
    if (!waits || !*waits)
        return 0;
    *waits = 0;
    return 1;
}

/*
 * Samples the current thread, for any program that has decided to and has put the time, the pid,
 * the weight and the kernel's frames in `walk`. Returns whether the ring had room.
 */
static __always_inline _Bool take_sample(struct walk *walk) {
    struct task_struct *task = bpf_get_current_task_btf();

    task_describe(task, &walk->sample);
    walk->thread_pointer = arch_thread_pointer(task);
    if (task_user_registers(task, &walk->sample, walk->state.registers))
        sample_walk(walk);
    return sample_submit(walk);
}

static __always_inline uint16_t count_frames(long size) {
    return size > 0 ? (uint64_t)size / sizeof(uint64_t) : 0;
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *context) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct collector_stats *cpu = only_value(&stats);
    struct walk *walk = only_value(&walks);

    if (!cpu || !walk || !task->pid)
        return 0;

    struct collector_sample *sample = &walk->sample;
    sample->time = bpf_ktime_get_ns();
    sample->pid = task_id(task->group_leader);
    sample->due = is_due(cpu, sample);
    sample->awaited = is_awaited(task);
    /* Through memory, so that the verifier follows one path into the walk and not three. */
    barrier();
    if (sample->due | sample->awaited) {
        cpu->taken += sample->due;
        sample->n_kernel = 0;
        if (arch_interrupted_kernel(context))
            sample->n_kernel = count_frames(
                bpf_get_stack(context, walk->frames, COLLECTOR_KERNEL_DEPTH * sizeof(uint64_t), 0));
        if (!sample->pid)
            cpu->no_pid += sample->due;
        else if (!take_sample(walk))
            cpu->ring_full += sample->due;
    }
    cpu->cpu_ns += bpf_ktime_get_ns() - sample->time;
    return 0;
}

/* Runs before the child does, so a recording misses none of it. */
SEC("tp_btf/sched_process_fork")
int on_fork(uint64_t *arguments) {
    const struct task_struct *parent = (const void *)arguments[0];
    const struct task_struct *child = (const void *)arguments[1];

    if (!control.recordings || child->pid != child->tgid)
        return 0;

    uint32_t parent_pid = task_id(parent->group_leader);
    uint32_t child_pid = task_id(child);
    const struct collector_target *target = bpf_map_lookup_elem(&targets, &parent_pid);
    if (target) {
        struct collector_target inherited = *target;

        inherited.owed = 0;
        if (bpf_map_update_elem(&targets, &child_pid, &inherited, BPF_ANY))
            __sync_fetch_and_add(&control.children_not_recorded, 1);
    } else { /* what an earlier process with this pid left */
        bpf_map_delete_elem(&targets, &child_pid);
    }
    return 0;
}

#include "bpf/alloc.h"
#include "bpf/gc.h"
#include "bpf/off_cpu.h"

/* The programs below are attached to nothing. The daemon runs them itself. */

/* Too large for the stack. The daemon runs one peek at a time. */
static struct collector_peek peek;

SEC("iter/task")
int peek_at_thread(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;

    if (!task)
        return 0;
    /* In this order: a thread counts a switch before it leaves its CPU. */
    peek.on_cpu = task_is_on_cpu(task);
    barrier();
    peek.switches = task->nvcsw + task->nivcsw;
    barrier();
    peek.state = task->__state | task->exit_state;
    peek.sample.time = bpf_ktime_get_ns();
    peek.sample.pid = task_id(task->group_leader);
    task_describe(task, &peek.sample);
    peek.thread_pointer = arch_thread_pointer(task);
    peek.has_registers = task_user_registers(task, &peek.sample, peek.registers);
    peek.sample.n_kernel =
        count_frames(bpf_get_task_stack(task, peek.kernel_frames, sizeof(peek.kernel_frames), 0));
    bpf_seq_write(context->meta->seq, &peek, sizeof(peek));
    return 0;
}

SEC("raw_tp")
int learn_namespace(void *context) {
    const struct pid *pid = bpf_get_current_task_btf()->thread_pid;
    const struct upid *upid = task_upid(pid, pid->level);

    control.pid_level = pid->level;
    control.pid_namespace = (uint64_t)BPF_CORE_READ(upid, ns);
    return 0;
}

/* Unlike a copy of kallsyms, this costs no memory and is never out of date. */
SEC("raw_tp")
int name_kernel_address(struct bpf_raw_tracepoint_args *context) {
    static const char format[] = "%ps";
    uint64_t address = context->args[0];

    bpf_snprintf(control.symbol, sizeof(control.symbol), format, (void *)&address, sizeof(address));
    return 0;
}
