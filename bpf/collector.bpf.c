/*
 * The sample collector. On each tick of a CPU's perf event it decides whether the running thread
 * is due a sample, walks its stacks, and puts the result in the ring. Where a table is missing it
 * adds a copy of the rest of the stack, and the daemon finishes the walk.
 */
#include "bpf/task.h"
#include "bpf/walk.h"

#include ARCH_REGISTERS_HEADER

/* A new process must be looked at while it lives, but a storm of them must not keep us awake. */
#define WAKE_INTERVAL_NS 4000000
/* A walk that goes astray may mean that the code has changed, or just that it cannot be walked. */
#define WAKE_LOST_INTERVAL_NS 50000000
#define RING_WAKE_FRACTION 4

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static long step(uint32_t index, void *unused) {
    struct walk *walk = only_value(&walks);

    if (!walk)
        return 1;
    walk->progress = runtime_step(walk);
    if (walk->progress == UNWIND_DECLINED)
        walk->progress = unwind_step(walk);
    return walk->progress != UNWIND_GO_ON;
}

static long note_executable(struct task_struct *task, struct vm_area_struct *area,
                            uint64_t *executable) {
    *executable = area->vm_flags & KERNEL_VM_EXEC;
    return 0;
}

/* Tells code that the daemon has yet to hear of from a wild address, which is worth no copy. */
static __always_inline _Bool may_be_code(struct task_struct *task, uint64_t address) {
    uint64_t executable = 1;
    const long not_mapped = -2;

    return bpf_find_vma(task, address, note_executable, &executable, 0) != not_mapped && executable;
}

static __always_inline void walk_user_stack(struct task_struct *task, struct walk *walk) {
    struct collector_sample *sample = &walk->sample;
    struct unwind_state *state = &walk->state;

    sample->end = PROFILE_END_KERNEL_ONLY;
    if (!task_has_user_stack(task))
        return;
    if (!arch_user_registers((const void *)bpf_task_pt_regs(task), state->registers)) {
        sample->end = PROFILE_END_UNSUPPORTED_ABI;
        return;
    }
    /* The kernel's own workers inside a process, such as io_uring's. */
    if (!state->registers[ARCH_REGISTER_PC])
        return;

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
    __builtin_memset(walk->runtime_state, 0, sizeof(walk->runtime_state));
    bpf_loop(COLLECTOR_DEPTH_MAX + 1, step, NULL, 0);
    sample->end = state->end;
    sample->unfinished = walk->progress == UNWIND_STALLED ||
                         (state->end == PROFILE_END_NOT_CODE &&
                          (!sample->n_user || may_be_code(task, unwind_address(state))));
    if (!sample->unfinished && sample->end != PROFILE_END_ROOT)
        runtime_salvage(walk);
}

static __always_inline uint64_t wake_flag(const struct collector_sample *sample) {
    _Bool lost = !profile_end_is_complete(sample->end) && sample->end != PROFILE_END_DEPTH_LIMIT;

    if (sample->time - control.woken >
            (sample->unfinished ? WAKE_INTERVAL_NS : WAKE_LOST_INTERVAL_NS) &&
        (sample->unfinished || lost))
        control.woken = sample->time;
    else if (!control.asleep &&
             bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) <
                 bpf_ringbuf_query(&samples, BPF_RB_RING_SIZE) / RING_WAKE_FRACTION)
        return BPF_RB_NO_WAKEUP;
    control.asleep = 0;
    return BPF_RB_FORCE_WAKEUP;
}

/* Settles which whole pages of the stack to copy, from the walk's present frame on. */
UNWIND_FUNCTION int plan_copy(struct walk *walk) {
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

/* Returns whether the ring had room. */
UNWIND_FUNCTION int submit(struct walk *walk) {
    struct walk_notes *all = only_value(&notes);
    struct bpf_dynptr record;

    if (!walk || !all)
        return 0;

    uint64_t size = sizeof(walk->sample) +
                    ((uint64_t)walk->sample.n_kernel + walk->sample.n_user) * sizeof(uint64_t);
    uint64_t notes_size = walk->sample.n_notes * sizeof(struct runtime_note);
    opaque(size);
    opaque(notes_size);
    if (size > sizeof(walk->sample) + sizeof(walk->frames) || notes_size > sizeof(*all))
        return 0;

    uint32_t stack = size + notes_size;
    walk->copy.size = 0;
    if (walk->sample.unfinished) {
        plan_copy(walk);
        stack += sizeof(walk->copy);
    }
    if (bpf_ringbuf_reserve_dynptr(&samples, stack + walk->copy.size, 0, &record)) {
        bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
        return 0;
    }
    bpf_dynptr_write(&record, 0, &walk->sample, size, 0);
    bpf_dynptr_write(&record, size, all, notes_size, 0);
    if (walk->sample.unfinished)
        bpf_dynptr_write(&record, size + notes_size, &walk->copy, sizeof(walk->copy), 0);
    for (uint32_t done = 0; done < COLLECTOR_COPY_PAGES * ARCH_PAGE_SIZE && done < walk->copy.size;
         done += ARCH_PAGE_SIZE) {
        bpf_probe_read_user(walk->window, ARCH_PAGE_SIZE, (void *)(walk->copy.address + done));
        bpf_dynptr_write(&record, stack + done, walk->window, ARCH_PAGE_SIZE, 0);
    }
    bpf_ringbuf_submit_dynptr(&record, wake_flag(&walk->sample));
    return 1;
}

/*
 * The events tick at the highest rate that anyone wants. A thread at a lower rate is sampled on
 * the ticks at which the CPU's clock passes a multiple of its own period.
 */
static __always_inline _Bool is_due(struct collector_stats *cpu, struct collector_sample *sample) {
    const struct collector_target *target =
        control.recordings ? bpf_map_lookup_elem(&targets, &sample->pid) : NULL;
    uint64_t tick = control.tick_ns;
    uint64_t period = control.period_ns;

    sample->recordings = target ? target->recordings & control.recordings : 0;
    if (target && sample->recordings)
        period = target->period_ns;
    cpu->clock_ns += tick;
    sample->cpu_ns = period > tick ? period : tick;
    return period && cpu->clock_ns % period < tick;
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
    if (is_due(cpu, sample)) {
        cpu->taken++;
        sample->n_kernel = sample->n_user = sample->n_notes = sample->unfinished = 0;
        if (arch_interrupted_kernel(context)) {
            long size =
                bpf_get_stack(context, walk->frames, COLLECTOR_KERNEL_DEPTH * sizeof(uint64_t), 0);

            sample->n_kernel = size > 0 ? (uint64_t)size / sizeof(uint64_t) : 0;
        }
        if (sample->pid) {
            task_describe(task, sample);
            walk_user_stack(task, walk);
            cpu->ring_full += !submit(walk);
        } else {
            cpu->no_pid++;
        }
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
    if (target)
        bpf_map_update_elem(&targets, &child_pid, target, BPF_ANY);
    else /* what an earlier process with this pid left */
        bpf_map_delete_elem(&targets, &child_pid);
    return 0;
}

/* The two programs below are attached to nothing. The daemon runs them itself. */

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
