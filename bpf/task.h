/* Who a sample belongs to. */
#pragma once

#include "bpf/kernel.h"

#include ARCH_REGISTERS_HEADER

/* A pid's number at one level of namespaces. Read it with BPF_CORE_READ(). */
static __always_inline const struct upid *task_upid(const struct pid *pid, uint64_t level) {
    uint64_t address = 0;

    /* The verifier allows no variable offset on a typed pointer, so take the type off. */
    bpf_probe_read_kernel(&address, sizeof(address), &pid);
    return (const void *)(address + bpf_core_field_offset(pid->numbers) +
                          level * bpf_core_type_size(struct upid));
}

/* A thread's id in the daemon's namespace, or 0 if it has none there. */
static __always_inline uint32_t task_id(const struct task_struct *task) {
    if (control.pid_level == 0)
        return task->pid;

    const struct pid *pid = task->thread_pid;
    if (pid->level < control.pid_level)
        return 0;

    const struct upid *upid = task_upid(pid, control.pid_level);
    return (uint64_t)BPF_CORE_READ(upid, ns) == control.pid_namespace ? BPF_CORE_READ(upid, nr) : 0;
}

static __always_inline _Bool task_is_dumpable(const struct task_struct *task) {
    const struct mm_struct *mm = task->mm;

    if (bpf_core_field_exists(task->exec_state))
        return task->exec_state->dumpable == TASK_DUMPABLE_OWNER;
    if (!mm)
        return 1;
    if (bpf_core_field_exists(mm->flags))
        return (mm->flags & KERNEL_DUMPABLE_MASK) == TASK_DUMPABLE_OWNER;

    const struct mm_struct___bitmap *bitmap = (const void *)mm;
    return bpf_core_field_exists(bitmap->flags.__mm_flags) &&
           (bitmap->flags.__mm_flags[0] & KERNEL_DUMPABLE_MASK) == TASK_DUMPABLE_OWNER;
}

/* From the moment exec replaces the memory until the new program is loaded, there is none. */
static __always_inline _Bool task_has_user_stack(const struct task_struct *task) {
    return !(task->flags & KERNEL_PF_KTHREAD) && task->mm && task->mm->end_code;
}

/* Empties the sample's user stack. Returns false, and sets its end, if there is none to walk. */
static __always_inline _Bool task_user_registers(struct task_struct *task,
                                                 struct collector_sample *sample,
                                                 uint64_t *registers) {
    sample->n_user = sample->n_notes = sample->unfinished = sample->runtime = 0;
    sample->context_size = 0;
    sample->end = PROFILE_END_KERNEL_ONLY;
    if (!task_has_user_stack(task))
        return 0;
    /* The TLS of a thread that is exiting may be another's by now. */
    sample->may_have_context =
        task->mm->stack_vm >= arch_context_pages() && !(task->flags & KERNEL_PF_EXITING);
    if (!arch_user_registers((const void *)bpf_task_pt_regs(task), registers)) {
        sample->end = PROFILE_END_UNSUPPORTED_ABI;
        return 0;
    }
    /* The kernel's own workers inside a process, such as io_uring's, have none. */
    return registers[ARCH_REGISTER_PC];
}

/* A kernel for one CPU has no such member, and its size has changed. */
static __always_inline _Bool task_is_on_cpu(const struct task_struct *task) {
    return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline uint32_t task_root(const struct task_struct *task, uint32_t mounts) {
    const struct fs_struct *fs = task->fs;
    const char *visible = (const char *)BPF_CORE_READ(fs, root.mnt);
    const struct mount *mount = (const void *)(visible - bpf_core_field_offset(struct mount, mnt));

    return profile_root(mounts, BPF_CORE_READ(mount, mnt_id), fs->root.dentry->d_inode->i_ino);
}

static __always_inline void task_describe(const struct task_struct *task,
                                          struct collector_sample *sample) {
    const struct task_struct *leader = task->group_leader;
    const struct pid *pid = leader->thread_pid;
    const struct cred *cred = task->real_cred;

    sample->start_ns = leader->start_boottime;
    sample->cgroup = task->cgroups->dfl_cgrp->kn->id;
    sample->tid = task_id(task);
    sample->inner_pid = leader->pid;
    if (pid->level) {
        const struct upid *innermost = task_upid(pid, pid->level);

        sample->inner_pid = BPF_CORE_READ(innermost, nr);
    }
    sample->parent_pid = task_id(leader->real_parent->group_leader);
    sample->exec_count = (uint32_t)task->self_exec_id;
    sample->uid = cred->euid.val;
    sample->mount_namespace = task->nsproxy->mnt_ns->ns.inum;
    sample->root = task_root(task, sample->mount_namespace);
    sample->guarded =
        ((cred->uid.val ^ sample->uid) | (cred->suid.val ^ sample->uid)) || !task_is_dumpable(task);
    bpf_probe_read_kernel(sample->comm, sizeof(sample->comm), leader->comm);
    bpf_probe_read_kernel_str(sample->thread, sizeof(sample->thread), task->comm);
}
