/* What a stack walk needs to know about x86-64 code and its kernel's signal frame. */
#pragma once

#include "bpf/unwind_state.h"

#define ARCH_WORD 8

/* push %rbp; mov %rsp,%rbp has been run. */
#define ARCH_RULE_FRAMED                                                                           \
    ((struct unwind_rule){.kind = UNWIND_CFA,                                                      \
                          .cfa_register = ARCH_REGISTER_FP,                                        \
                          .cfa_offset = 2 * ARCH_WORD,                                             \
                          .ra = -ARCH_WORD,                                                        \
                          .fp = -2 * ARCH_WORD,                                                    \
                          .base = UNWIND_LOST})

/* The return address lies under `words` pushed words, and the frame pointer is the caller's. */
#define ARCH_RULE_FRAMELESS(words)                                                                 \
    ((struct unwind_rule){.kind = UNWIND_CFA,                                                      \
                          .cfa_register = ARCH_REGISTER_SP,                                        \
                          .cfa_offset = ((words) + 1) * ARCH_WORD,                                 \
                          .ra = -ARCH_WORD,                                                        \
                          .flags = UNWIND_INFERRED})

/* Return addresses are not signed. */
static inline __attribute__((always_inline)) uint64_t arch_strip(uint64_t address) {
    return address;
}

/* Every step gives the caller's exact stack pointer, so every rule can be taken as it is. */
static inline __attribute__((always_inline)) void arch_adapt_rule(const struct unwind_state *state,
                                                                  struct unwind_rule *rule) {
}

/*
 * From the eight bytes at a return address: if they are add $n,%rsp; ret, as in CPython's
 * trampolines, how many words lie above the next return address. Otherwise -1.
 */
static inline __attribute__((always_inline)) int arch_words_before_return(uint64_t code) {
    return (code & 0xff87ffffff) == 0xc300c48348 ? (int)((code >> 24 & 0xff) / ARCH_WORD) : -1;
}

/* Whether they are pop %rbp; ret, as in those of a build that keeps frame pointers. */
static inline __attribute__((always_inline)) _Bool arch_leaves_frame(uint64_t code) {
    return (code & 0xffff) == 0xc35d;
}

/* How far into a function a direct call to it still counts as evidence. */
#define ARCH_CALL_REACH 1024

/* Where the signal frame keeps a register, from the stack pointer of the handler's caller. */
static inline __attribute__((always_inline)) uint64_t arch_signal_offset(uint32_t number) {
    const uint64_t mcontext = 40;
    /* One hex digit each, from the right: rax rdx rcx rbx rsi rdi rbp rsp r8 ... r15. */
    const uint64_t slots = 0x76543210fa89becd;

    return mcontext + ARCH_WORD * (number < ARCH_REGISTER_PC ? (slots >> (4 * number)) & 15 : 16);
}

/* Where the word is that helps to judge a leaf: on top of the stack. */
static inline __attribute__((always_inline)) uint64_t arch_leaf_word(const uint64_t *registers) {
    return registers[ARCH_REGISTER_SP];
}

/* Where a leaf returns to if it has no frame. */
static inline __attribute__((always_inline)) uint64_t arch_leaf_return(const uint64_t *registers,
                                                                       uint64_t word) {
    return word;
}

static inline __attribute__((always_inline)) uint32_t arch_bytes(const uint8_t *code, int count) {
    uint32_t bytes = 0;

    for (int i = 0; i < count; i++)
        bytes = bytes << 8 | code[i];
    return bytes;
}

static inline __attribute__((always_inline)) _Bool arch_is_indirect_call(const uint8_t *code) {
    return (arch_bytes(code, 2) & 0xff38) == 0xff10;
}

/* movabs $target,%reg; call *%reg: a JIT's direct call. The `high` registers take a prefix. */
static inline __attribute__((always_inline)) _Bool arch_is_far_call(const uint8_t *code, int high) {
    uint32_t number = code[1] & 7;

    return arch_bytes(code, 2) == (high ? 0x49b8 : 0x48b8) + number &&
           arch_bytes(code + 10, 2 + high) == (high ? 0x41ffd0 : 0xffd0) + number;
}

/* From its number in an instruction to DWARF's. */
static inline __attribute__((always_inline)) uint64_t arch_register_number(uint64_t low,
                                                                           _Bool high) {
    /* One hex digit each, from the right: rax rcx rdx rbx rsp rbp rsi rdi. */
    const uint64_t numbers = 0x54673120;

    return (high ? 8 + low : numbers >> 4 * low) & 15;
}

/* Whether a frame is built just ahead, or was taken down just behind. */
static inline __attribute__((always_inline)) _Bool arch_at_edge(const struct arch_leaf *leaf) {
    const uint32_t prologue = 0x554889e5; /* push %rbp; mov %rsp,%rbp */
    const uint32_t epilogue = 0x488be55d; /* mov %rbp,%rsp; pop %rbp */
    uint32_t ahead = 0;
    uint32_t behind = 0;

    for (int i = 0; i < ARCH_LEAF_REACH; i++) {
        ahead = ahead << 8 | leaf->after[i];
        behind = behind << 8 | leaf->before[i];
        if (ahead == prologue || behind == epilogue)
            return 1;
    }
    return 0;
}

/* `top` is the word on top of the stack. */
static inline __attribute__((always_inline)) enum unwind_leaf
arch_classify_leaf(const struct arch_leaf *leaf, const uint64_t *registers, uint64_t top) {
    uint64_t pc = registers[ARCH_REGISTER_PC];
    const uint8_t *end = leaf->call + sizeof(leaf->call);
    uint32_t next = arch_bytes(leaf->after, 4);

    if (next >> 8 == 0x4889e5 || next >> 8 == 0x488bec) /* mov %rsp,%rbp, either way round */
        return UNWIND_LEAF_PUSHED_FP;
    if (next >> 24 == 0xc3 || next >> 24 == 0xc2 || next >> 24 == 0x55 || next == 0xf30f1efa)
        return UNWIND_LEAF_FRAMELESS; /* ret, ret $n, push %rbp, endbr64 */

    _Bool direct = end[-5] == 0xe8;
    _Bool indirect = arch_is_indirect_call(end - 2) || arch_is_indirect_call(end - 3) ||
                     arch_is_indirect_call(end - 4) || arch_is_indirect_call(end - 6) ||
                     arch_is_indirect_call(end - 7);
    if (!direct && !indirect)
        return UNWIND_LEAF_FRAMED;

    uint64_t target = 0;
    if (direct)
        target = top + (int32_t)__builtin_bswap32(arch_bytes(end - 4, 4));
    else if (arch_is_far_call(end - 12, 0))
        __builtin_memcpy(&target, end - 10, sizeof(target));
    else if (arch_is_far_call(end - 13, 1))
        __builtin_memcpy(&target, end - 11, sizeof(target));
    else if ((arch_bytes(end - 2, 2) & 0xfff8) == 0xffd0) /* call *%reg, which it may still hold */
        target = registers[arch_register_number(end[-1] & 7, end[-3] == 0x41)];
    if (pc - target < ARCH_CALL_REACH || arch_at_edge(leaf))
        return UNWIND_LEAF_FRAMELESS;
    return UNWIND_LEAF_AFTER_CALL;
}
