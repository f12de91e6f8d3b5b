/* The x86-64 registers that unwind rules speak of, by their DWARF numbers. */
#pragma once

enum {
    ARCH_REGISTER_BASE = 3, /* rbx: the dynamic linker's resolver keeps its frame there */
    ARCH_REGISTER_FP = 6,
    ARCH_REGISTER_SP = 7,
    ARCH_REGISTER_PC = 16,
    ARCH_REGISTER_COUNT = 17,
};
