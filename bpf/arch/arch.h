/* Picks the architecture. The build defines __TARGET_ARCH_x86 when it compiles for BPF. */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "bpf/arch/x86_64.h"
#define ARCH_WALK_HEADER "bpf/arch/x86_64_walk.h"
#define ARCH_REGISTERS_HEADER "bpf/arch/x86_64_registers.h"
#else
#error "unsupported architecture"
#endif
