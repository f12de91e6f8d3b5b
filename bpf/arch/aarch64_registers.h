/* Gets an arm64 thread's user registers in the collector. */
#pragma once

#include <asm/unistd.h>

#include "bpf/arch/aarch64.h"
#include "lib/base/arch/aarch64.h"

/* How the kernel's structure starts is part of its ABI. The registers are in DWARF's order. */
struct arch_saved {
    uint64_t registers[ARCH_REGISTER_COUNT];
    uint64_t state;
};

#define ARCH_STATE_LEVEL 0x0f
#define ARCH_STATE_32_BIT 0x10

struct pt_regs {
    int syscallno;
} __attribute__((preserve_access_index));

struct task_struct___arm64 {
    struct {
        struct {
            unsigned long tp_value;
        } __attribute__((preserve_access_index)) uw;
    } __attribute__((preserve_access_index)) thread;
} __attribute__((preserve_access_index));

/* A new program sets its own, which the kernel only notes when the thread first leaves its CPU. */
static __always_inline uint64_t arch_thread_pointer(const void *task) {
    return ((const struct task_struct___arm64 *)task)->thread.uw.tp_value;
}

static __always_inline uint64_t arch_saved_register(const struct pt_regs *registers, int number) {
    return ((const struct arch_saved *)registers)->registers[number];
}

static __always_inline uint64_t arch_stack_pointer(const struct pt_regs *registers) {
    return arch_saved_register(registers, ARCH_REGISTER_SP);
}

static __always_inline uint64_t arch_instruction(const struct pt_regs *registers) {
    return arch_saved_register(registers, ARCH_REGISTER_PC);
}

/* CONTEXT_FLAG_SIZE in pages, whose size the daemon knows. */
static __always_inline uint64_t arch_context_pages(void) {
    return control.context_pages;
}

static __always_inline _Bool arch_interrupted_kernel(const void *context) {
    uint64_t state = ((const struct arch_saved *)context)->state;

    return state & ARCH_STATE_LEVEL && !(state & ARCH_STATE_32_BIT);
}

/* Of a function at its entry or of a system call. */
static __always_inline uint64_t arch_call_argument(const struct pt_regs *registers, int index) {
    return arch_saved_register(registers, index);
}

/* Returns false for a 32-bit thread. */
static __always_inline _Bool arch_user_registers(const struct pt_regs *from, uint64_t *to) {
    bpf_probe_read_kernel(to, ARCH_REGISTER_COUNT * sizeof(*to), from);
    /* That call does not return, so nothing describes the instruction after it. */
    if (from->syscallno == __NR_rt_sigreturn)
        to[ARCH_REGISTER_PC] -= A64_SIZE;
    return !(((const struct arch_saved *)from)->state & ARCH_STATE_32_BIT);
}
