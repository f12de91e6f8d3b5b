/* Picks the architecture. The build defines __TARGET_ARCH_ with its name when it compiles for BPF.
 */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "bpf/arch/x86_64.h"
#define ARCH_WALK_HEADER "bpf/arch/x86_64_walk.h"
#define ARCH_REGISTERS_HEADER "bpf/arch/x86_64_registers.h"
#elif defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "bpf/arch/aarch64.h"
#define ARCH_WALK_HEADER "bpf/arch/aarch64_walk.h"
#define ARCH_REGISTERS_HEADER "bpf/arch/aarch64_registers.h"
#else
#error "unsupported architecture"
#endif

/* The smallest page: what may be mapped apart from its neighbours. The real size may be larger. */
#define ARCH_PAGE_SIZE 4096

/* Whether a call leaves the return address in a register, ARCH_REGISTER_RETURN. */
#define ARCH_HAS_LINK_REGISTER (ARCH_REGISTER_RETURN != ARCH_REGISTER_PC)
