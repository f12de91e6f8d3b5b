/* Finds the addresses that machine code may call or jump to. The code is a target's. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The first place from `offset` on where such an instruction may start, or `size` or more. */
size_t arch_next_referrer(const uint8_t *code, size_t size, uint64_t start, size_t offset);

/* What an instruction at `offset` of the code at `start` would refer to, if one started there. */
uint64_t arch_possible_target(const uint8_t *code, size_t size, uint64_t start, size_t offset);
