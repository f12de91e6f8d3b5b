/* Single-stepping a thread from its own signal handler, which only x86-64 allows. */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

#ifdef __x86_64__
#define ARCH_CAN_STEP true
#define TRAP_FLAG 0x100

/* Once the handler has returned, each instruction raises SIGTRAP, or none does. */
static inline void arch_set_stepping(ucontext_t *interrupted, bool on) {
    greg_t *flags = &interrupted->uc_mcontext.gregs[REG_EFL];

    *flags = on ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}
#else
#define ARCH_CAN_STEP false
#define arch_set_stepping(interrupted, on) ((void)0)
#endif
