/* arm64, as unwind rules and walks speak of it. Registers go by their DWARF numbers. */
#pragma once

#include <stdint.h>

#define ARCH_NAME "arm64"
#define ARCH_ELF_MACHINE EM_AARCH64
#define ARCH_ELF_RELATIVE R_AARCH64_RELATIVE
#define ARCH_ELF_IRELATIVE R_AARCH64_IRELATIVE

enum {
    ARCH_REGISTER_RESULT = 0,
    ARCH_REGISTER_ARGUMENT_1 = 0,
    ARCH_REGISTER_ARGUMENT_2 = 1,
    ARCH_REGISTER_ARGUMENT_3 = 2,
    ARCH_REGISTER_BASE = 19,
    ARCH_REGISTER_GOROUTINE = 28,
    ARCH_REGISTER_FP = 29,
    ARCH_REGISTER_RETURN = 30,
    ARCH_REGISTER_SP = 31,
    ARCH_REGISTER_PC = 32,
    ARCH_REGISTER_COUNT = 33,
};

typedef uint64_t arch_register_set;

/* An enum runtime_id, or RUNTIME_NONE if its reader knows only another machine's frames. */
#define ARCH_READER(id) ((id) == RUNTIME_CPYTHON ? RUNTIME_CPYTHON : RUNTIME_NONE)

/* How far below the thread pointer pthread_self() may point. */
#define ARCH_THREAD_REACH 4096

/* The ABI has none, but Go keeps its caller's frame pointer just below the stack pointer. */
#define ARCH_RED_ZONE 16

#define ARCH_LEAF_BEHIND 8
#define ARCH_LEAF_AHEAD 32

/* Machine code that tells whether an interrupted function without a rule has a frame. */
struct arch_leaf {
    uint32_t before[ARCH_LEAF_BEHIND]; /* up to the interrupted instruction */
    uint32_t after[ARCH_LEAF_AHEAD];   /* from it on */
    uint32_t call[1];                  /* what ends at the address in the link register */
};

#ifndef __bpf__
/*
 * The bits of a return address that are not its signature, which depend on the kernel's settings.
 * The instruction is xpaclri, which does nothing where nothing is signed.
 */
static inline uint64_t arch_code_bits(void) {
    register uint64_t link __asm__("x30") = (UINT64_C(1) << 55) - 1;

    __asm__("hint #7" : "+r"(link));
    return link;
}
#endif
