/*
 * The collector's surroundings in the kernel: the helpers, and the kernel's types as far as it
 * reads them. CO-RE finds each member at load time.
 */
#pragma once

#include <linux/bpf.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/collector.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct bpf_perf_event_data;

struct upid {
    int nr;
    void *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct ns_common {
    unsigned int inum;
};

struct mnt_namespace {
    struct ns_common ns;
};

struct nsproxy {
    struct mnt_namespace *mnt_ns;
};

struct inode {
    unsigned long i_ino;
};

struct dentry {
    struct inode *d_inode;
};

struct vfsmount {
    int mnt_flags;
};

struct mount {
    struct vfsmount mnt;
    int mnt_id;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct fs_struct {
    struct path root;
};

typedef struct {
    unsigned int val;
} kuid_t;

struct cred {
    kuid_t uid;
    kuid_t euid;
    kuid_t suid;
};

struct vm_area_struct {
    unsigned long vm_flags;
};

struct mm_struct {
    unsigned long start_code;
    unsigned long end_code;
    unsigned long stack_vm;
    unsigned long flags;
};

/* Whether a process is dumpable has had three homes: mm->flags, then these two. */
struct mm_struct___bitmap {
    struct {
        unsigned long __mm_flags[1];
    } flags;
};

enum task_dumpable {
    TASK_DUMPABLE_OWNER = 1
};

struct task_exec_state {
    enum task_dumpable dumpable;
};

struct kernfs_node {
    uint64_t id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct task_struct {
    unsigned int __state;
    int exit_state;
    int on_cpu;
    unsigned long nvcsw;
    unsigned long nivcsw;
    struct css_set *cgroups;
    unsigned int flags;
    int pid;
    int tgid;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct task_struct *real_parent;
    struct pid *thread_pid;
    struct nsproxy *nsproxy;
    struct fs_struct *fs;
    const struct cred *real_cred;
    struct task_exec_state *exec_state;
    uint64_t start_boottime;
    uint64_t self_exec_id;
    char comm[16];
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

#define KERNEL_PF_EXITING 0x00000004
#define KERNEL_PF_KTHREAD 0x00200000
#define KERNEL_TASK_DEAD 0x80
#define KERNEL_VM_EXEC 0x4
#define KERNEL_DUMPABLE_MASK 3

/* A function that is not static is verified once, on its own. */
#define UNWIND_FUNCTION __noinline

struct collector_control control;

static __always_inline void *only_value(void *map) {
    uint32_t key = 0;

    return bpf_map_lookup_elem(map, &key);
}

#define arena_bytes() only_value(&arena)
