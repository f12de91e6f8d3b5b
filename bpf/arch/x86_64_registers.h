/* Gets an x86-64 thread's user registers in the collector. */
#pragma once

#include <asm/unistd.h>

#include "bpf/arch/x86_64.h"

struct pt_regs {
    unsigned long ax, dx, cx, bx, si, di, bp, sp, r8, r9, r10, r11, r12, r13, r14, r15, ip;
    unsigned long orig_ax;
} __attribute__((preserve_access_index));

struct task_struct___x86 {
    struct {
        unsigned long fsbase;
    } __attribute__((preserve_access_index)) thread;
} __attribute__((preserve_access_index));

/* What pthread_self() returns in that task. */
static __always_inline uint64_t arch_thread_pointer(const void *task) {
    return ((const struct task_struct___x86 *)task)->thread.fsbase;
}

static __always_inline uint64_t arch_stack_pointer(const struct pt_regs *registers) {
    return registers->sp;
}

static __always_inline uint64_t arch_instruction(const struct pt_regs *registers) {
    return registers->ip;
}

/* CONTEXT_FLAG_SIZE in pages, which have one size. */
static __always_inline uint64_t arch_context_pages(void) {
    return CONTEXT_FLAG_SIZE / ARCH_PAGE_SIZE;
}

/* The kernel's type for it has changed, but its place is fixed by the hardware. */
#define ARCH_CS_OFFSET 136
#define ARCH_CS_USER_32 0x23
#define ARCH_SYSCALL_SIZE 2

static __always_inline _Bool arch_interrupted_kernel(const void *context) {
    return (*(const uint64_t *)((const char *)context + ARCH_CS_OFFSET) & 3) == 0;
}

/* Of a function at its entry or of a system call, which differ only in the one at index 3. */
static __always_inline uint64_t arch_call_argument(const struct pt_regs *registers, int index) {
    return index == 0   ? registers->di
           : index == 1 ? registers->si
           : index == 2 ? registers->dx
                        : registers->r8;
}

/* Returns false for a 32-bit thread. */
static __always_inline _Bool arch_user_registers(const struct pt_regs *from, uint64_t *to) {
    uint16_t cs = 0;

    to[0] = from->ax;
    to[1] = from->dx;
    to[2] = from->cx;
    to[3] = from->bx;
    to[4] = from->si;
    to[5] = from->di;
    to[6] = from->bp;
    to[7] = from->sp;
    to[8] = from->r8;
    to[9] = from->r9;
    to[10] = from->r10;
    to[11] = from->r11;
    to[12] = from->r12;
    to[13] = from->r13;
    to[14] = from->r14;
    to[15] = from->r15;
    to[ARCH_REGISTER_PC] = from->ip;
    /* That call does not return, so nothing describes the instruction after it. */
    if (from->orig_ax == __NR_rt_sigreturn)
        to[ARCH_REGISTER_PC] -= ARCH_SYSCALL_SIZE;

    bpf_probe_read_kernel(&cs, sizeof(cs), (const char *)from + ARCH_CS_OFFSET);
    return cs != ARCH_CS_USER_32;
}
