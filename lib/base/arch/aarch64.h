/*
 * Tells arm64 instructions apart, for the collector, the daemon and the client. Each is one
 * little-endian word, and any word may be passed. Distances count from the instruction, in bytes.
 */
#pragma once

#include <stdint.h>

#define A64_INLINE static inline __attribute__((always_inline))

#define A64_SIZE 4U
#define A64_FP 29U
#define A64_LINK 30U
#define A64_SP 31U /* or the zero register, depending on the instruction */
#define A64_NOP 0xd503201fU

A64_INLINE uint32_t a64_field(uint32_t word, int low, int bits) {
    return word >> low & ((1U << bits) - 1);
}

A64_INLINE int64_t a64_signed_field(uint32_t word, int low, int bits) {
    return (int64_t)((uint64_t)word << (64 - low - bits)) >> (64 - bits);
}

/* The registers that most instructions name. A load or store moves the first, and the third. */
A64_INLINE uint32_t a64_first(uint32_t word) {
    return a64_field(word, 0, 5);
}

A64_INLINE uint32_t a64_base(uint32_t word) {
    return a64_field(word, 5, 5);
}

A64_INLINE uint32_t a64_third(uint32_t word) {
    return a64_field(word, 10, 5);
}

/* bl */
A64_INLINE _Bool a64_is_direct_call(uint32_t word) {
    return word >> 26 == 0x25;
}

/* b */
A64_INLINE _Bool a64_is_direct_jump(uint32_t word) {
    return word >> 26 == 0x05;
}

/* blr. This and the next two include the forms that authenticate their target. */
A64_INLINE _Bool a64_is_indirect_call(uint32_t word) {
    return (word & 0xfefff000) == 0xd63f0000;
}

/* br */
A64_INLINE _Bool a64_is_indirect_jump(uint32_t word) {
    return (word & 0xfefff000) == 0xd61f0000;
}

A64_INLINE _Bool a64_is_return(uint32_t word) {
    return (word & 0xfffff000) == 0xd65f0000;
}

A64_INLINE _Bool a64_is_call(uint32_t word) {
    return a64_is_direct_call(word) || a64_is_indirect_call(word);
}

/* tbz, tbnz */
A64_INLINE _Bool a64_is_bit_branch(uint32_t word) {
    return (word & 0x7e000000) == 0x36000000;
}

/* Those, b.cond, cbz and cbnz. */
A64_INLINE _Bool a64_is_branch(uint32_t word) {
    return word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000 || a64_is_bit_branch(word);
}

/* udf, brk, hlt */
A64_INLINE _Bool a64_is_trap(uint32_t word) {
    return word >> 16 == 0 || (word & 0xffe0001f) == 0xd4200000 ||
           (word & 0xffe0001f) == 0xd4400000;
}

A64_INLINE _Bool a64_falls_through(uint32_t word) {
    return !(a64_is_direct_jump(word) || a64_is_indirect_jump(word) || a64_is_return(word) ||
             a64_is_trap(word));
}

/* Of a direct call, a direct jump, a branch, or a load of a literal. */
A64_INLINE int64_t a64_distance(uint32_t word) {
    if (a64_is_direct_call(word) || a64_is_direct_jump(word))
        return A64_SIZE * a64_signed_field(word, 0, 26);
    return A64_SIZE * a64_signed_field(word, 5, a64_is_bit_branch(word) ? 14 : 19);
}

/* ldr of a general register or a vector, from a place in the code. */
A64_INLINE _Bool a64_is_literal_load(uint32_t word) {
    return (word & 0x3b000000) == 0x18000000;
}

/* adr, adrp */
A64_INLINE _Bool a64_is_address(uint32_t word) {
    return (word & 0x1f000000) == 0x10000000;
}

/* What one of those at `address` gives. */
A64_INLINE uint64_t a64_address(uint32_t word, uint64_t address) {
    uint64_t distance = (uint64_t)a64_signed_field(word, 5, 19) << 2 | a64_field(word, 29, 2);

    return word >> 31 ? ((address >> 12) + distance) << 12 : address + distance;
}

/* add or sub of a constant, on 64 bits and without flags. `mov` from or to sp is one. */
A64_INLINE _Bool a64_is_add(uint32_t word) {
    return (word & 0xbf800000) == 0x91000000;
}

A64_INLINE int32_t a64_addend(uint32_t word) {
    int32_t amount = (int32_t)(a64_field(word, 10, 12) << 12 * a64_field(word, 22, 1));

    return a64_field(word, 30, 1) ? -amount : amount;
}

/* ldr xN, [xM, #offset] */
A64_INLINE _Bool a64_is_word_load(uint32_t word) {
    return (word & 0xffc00000) == 0xf9400000;
}

A64_INLINE uint32_t a64_word_offset(uint32_t word) {
    return a64_field(word, 10, 12) * 8;
}

/* movz, movk, on 64 bits */
A64_INLINE _Bool a64_is_wide_move(uint32_t word) {
    return (word & 0xdf800000) == 0xd2800000;
}

/* What one of those makes of a register that holds `value`. */
A64_INLINE uint64_t a64_moved(uint32_t word, uint64_t value) {
    uint32_t shift = 16 * a64_field(word, 21, 2);
    uint64_t kept = a64_field(word, 29, 1) ? value & ~(UINT64_C(0xffff) << shift) : 0;

    return kept | (uint64_t)a64_field(word, 5, 16) << shift;
}

/* Arithmetic, logic or a move, whose result goes to its first register. */
A64_INLINE _Bool a64_computes(uint32_t word) {
    return (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
}
