/* x86-64, as unwind rules and walks speak of it. Registers go by their DWARF numbers. */
#pragma once

#include <stdint.h>

#define ARCH_NAME "x86-64"
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_ELF_RELATIVE R_X86_64_RELATIVE
#define ARCH_ELF_IRELATIVE R_X86_64_IRELATIVE

enum {
    ARCH_REGISTER_RESULT = 0,
    ARCH_REGISTER_ARGUMENT_1 = 5,
    ARCH_REGISTER_ARGUMENT_2 = 4,
    ARCH_REGISTER_ARGUMENT_3 = 1,
    ARCH_REGISTER_BASE = 3, /* rbx: the dynamic linker's resolver keeps its frame there */
    ARCH_REGISTER_FP = 6,
    ARCH_REGISTER_SP = 7,
    ARCH_REGISTER_GOROUTINE = 14,
    ARCH_REGISTER_PC = 16,
    ARCH_REGISTER_RETURN = 16,
    ARCH_REGISTER_COUNT = 17,
};

typedef uint32_t arch_register_set;

/* An enum runtime_id, or RUNTIME_NONE if its reader knows only another machine's frames. */
#define ARCH_READER(id) (id)

/* How far below the thread pointer pthread_self() may point. */
#define ARCH_THREAD_REACH 0

/* A function's epilogue may still refer to what it has popped, just below the stack pointer. */
#define ARCH_RED_ZONE 128

#define ARCH_LEAF_REACH 24

/* Machine code that tells whether an interrupted function without a rule has a frame. */
struct arch_leaf {
    uint8_t before[ARCH_LEAF_REACH]; /* up to the interrupted instruction */
    uint8_t after[ARCH_LEAF_REACH];  /* from it on */
    uint8_t call[16];                /* what ends at the address on top of the stack */
};

/* The bits of a return address that are not its signature. */
static inline uint64_t arch_code_bits(void) {
    return UINT64_MAX;
}
