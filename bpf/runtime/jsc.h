/*
 * Says which function each of JavaScriptCore's frames is in. All of its tiers keep a frame pointer,
 * so the walker steps them; this only adds the notes.
 */
#pragma once

#include "bpf/runtime/jsc_layout.h"

#define JSC_FUNCTION UNWIND_FUNCTION

/* Where a read lands. With no tag, Linux 6.1 would take it for a tracepoint's context. */
typedef struct jsc_memory {
    uint64_t word;
} jsc_memory;

JSC_INLINE uint64_t jsc_peek(jsc_memory *memory, uint64_t address, uint32_t size) {
    memory->word = 0;
    bpf_probe_read_user(&memory->word, size, (const void *)address);
    return memory->word;
}

#include "bpf/runtime/jsc_block.h"

/* From the frame pointer. The caller fills in all of them. */
#define JSC_FRAME_RETURN 8
#define JSC_FRAME_BLOCK 16 /* 0 in a host function's frame */
#define JSC_FRAME_CALLEE 24
#define JSC_FRAME_CALL_INDEX 32 /* in the high half */

/* A callee that is no cell: WebAssembly's. */
#define JSC_CALLEE_TAG_MASK 7
#define JSC_CALLEE_NATIVE 3

/* The routines by which C++ enters the engine lie just before the interpreter's handlers. */
#define JSC_ENTRY_REACH 32768

#define JSC_KNOWN_BITS 10
/* Longer than a tick of the kernel's: no later CodeBlock can have the same time of birth. */
#define JSC_SETTLED_NS 50000000

/* Saves following the pointers of a CodeBlock each time. */
struct jsc_known {
    uint64_t fingerprint;
    uint64_t digest;
    uint64_t start;
    uint32_t size;
    uint32_t tier;
};

struct jsc_cache {
    struct jsc_known slots[1U << JSC_KNOWN_BITS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct jsc_cache);
} jsc_caches SEC(".maps");

struct jsc_walk {
    struct runtime_note note;
    struct jsc_block block;
    jsc_memory memory;
    uint64_t fp; /* what it is, or will be once the frame is built */
    uint64_t words[JSC_BLOCK_SIZE_MAX / JSC_WORD];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct jsc_walk);
} jsc_walks SEC(".maps");

/* The number of frames up to the latest that a call of the engine's own has made. */
#define JSC_CALLED(walk) ((walk)->runtime_state[0])

JSC_INLINE const struct jsc_layout *jsc_layout(const struct walk *walk) {
    return (const struct jsc_layout *)&walk->process.layout;
}

JSC_INLINE uint64_t jsc_stack(struct walk *walk, struct jsc_walk *jsc, uint64_t address) {
    return walk_read(walk, address, &jsc->memory.word) ? 0 : jsc->memory.word;
}

JSC_INLINE uint64_t jsc_copied(const struct jsc_walk *jsc, uint64_t offset) {
    uint64_t index = offset / JSC_WORD;

    opaque(index);
    return jsc->words[index % (JSC_BLOCK_SIZE_MAX / JSC_WORD)];
}

/* From the bits of a double that counts seconds, to about a millisecond. */
JSC_INLINE uint64_t jsc_nanoseconds(uint64_t bits) {
    const uint64_t one = UINT64_C(1) << 52;
    const uint64_t integer_exponent = 1023 + 52;
    const int fraction_bits = 10;
    uint64_t shift = integer_exponent - fraction_bits - bits / one;

    return ((bits % one | one) >> shift % 64) * (1000000000 >> fraction_bits);
}

/* Sets the digest, tier and range in jsc->block, if the frame has a CodeBlock. */
UNWIND_FUNCTION int jsc_load_block(struct walk *walk, struct jsc_walk *jsc) {
    struct jsc_cache *cache = only_value(&jsc_caches);

    if (!walk || !jsc || !cache)
        return 0;

    const struct jsc_layout *layout = jsc_layout(walk);
    struct jsc_block *block = &jsc->block;
    block->address = jsc_stack(walk, jsc, jsc->fp + JSC_FRAME_BLOCK);
    if (!jsc_is_pointer(block->address) ||
        bpf_probe_read_user(jsc->words, (layout->block_last & -JSC_WORD) + JSC_WORD,
                            (const void *)block->address) ||
        !jsc_has_type(jsc->words[0], layout->block_type))
        return 0;
    block->code = jsc_copied(jsc, layout->block_code);

    uint64_t born = jsc_copied(jsc, layout->block_born);
    uint64_t fingerprint =
        jsc_mix(jsc_mix(jsc_mix(jsc_mix(0, walk->sample.pid), block->address), born), block->code);
    struct jsc_known *known = &cache->slots[fingerprint >> (64 - JSC_KNOWN_BITS)];
    if (known->fingerprint == fingerprint) {
        block->digest = known->digest;
        block->range = (struct jsc_range){known->start, known->size};
        block->tier = known->tier;
        return 1;
    }
    if (!jsc_identify(&jsc->memory, layout, block) || !jsc_locate(&jsc->memory, block))
        return 0;
    if (jsc_nanoseconds(born) + JSC_SETTLED_NS < walk->sample.time)
        *known = (struct jsc_known){fingerprint, block->digest, block->range.start,
                                    block->range.size, block->tier};
    return 1;
}

/* Code that belongs to no function. */
JSC_INLINE int jsc_report_other(struct walk *walk, struct jsc_walk *jsc, uint64_t frame,
                                uint32_t kind) {
    if (!jsc_in(jsc_layout(walk)->pool, UNWIND_FRAME_ADDRESS(frame)))
        return walk_report(walk, frame);
    jsc->note = (struct runtime_note){0};
    jsc_set_key(&jsc->note, 0, kind);
    return walk_report_noted(walk, frame, &jsc->note);
}

/* `calling` says that the frame's index of its present call is up to date. */
UNWIND_FUNCTION int jsc_report_function(struct walk *walk, struct jsc_walk *jsc, uint64_t frame,
                                        uint32_t tier, int calling) {
    if (!walk || !jsc)
        return 0;

    uint64_t address = UNWIND_FRAME_ADDRESS(frame);
    jsc->note = (struct runtime_note){.pointer = jsc->block.address};
    if (jsc_in(jsc->block.range, address))
        jsc->note.offset = address - jsc->block.range.start;
    if (calling && tier >= JSC_DFG)
        jsc->note.detail = (jsc_stack(walk, jsc, jsc->fp + JSC_FRAME_CALL_INDEX) >> 32) + 1;
    jsc_set_key(&jsc->note, jsc->block.digest, tier);
    if (!walk_report_noted(walk, frame, &jsc->note))
        return 0;
    JSC_CALLED(walk) = walk->sample.n_user;
    return 1;
}

/*
 * Thunks and inline caches work in the frame of their function, which the next step passes by. If
 * they were called, the return address is on top of the stack, or under a frame pointer.
 */
JSC_INLINE uint64_t jsc_frame_under_stub(struct walk *walk, struct jsc_walk *jsc) {
    uint64_t sp = walk->state.registers[ARCH_REGISTER_SP];
    uint64_t address = jsc_stack(walk, jsc, sp);

    if (address == jsc->fp)
        address = jsc_stack(walk, jsc, sp + JSC_WORD);
    return UNWIND_FRAME(jsc_in(jsc->block.range, address - 1) ? address - 1 : 0,
                        PROFILE_WALKER_INTERPRETER);
}

JSC_INLINE _Bool jsc_is_engine(const struct jsc_layout *layout, uint64_t address) {
    return jsc_in(layout->pool, address) || address + JSC_ENTRY_REACH - layout->interpreter.start <
                                                layout->interpreter.size + 2 * JSC_ENTRY_REACH;
}

/* `framed` says that the walker will leave this frame by the frame pointer. */
UNWIND_FUNCTION int jsc_report_frame(struct walk *walk, struct jsc_walk *jsc, uint64_t frame,
                                     int framed) {
    if (!walk || !jsc)
        return 0;

    const struct jsc_layout *layout = jsc_layout(walk);
    uint64_t address = UNWIND_FRAME_ADDRESS(frame);
    uint64_t caller = jsc_stack(walk, jsc, jsc->fp + JSC_FRAME_RETURN);
    _Bool calling = walk->sample.n_user && JSC_CALLED(walk) == walk->sample.n_user;

    /* Of generated code, C++ calls only regular expressions itself. */
    if (!jsc_is_engine(layout, caller))
        return jsc_report_other(walk, jsc, frame, framed && caller ? JSC_REGEXP : JSC_STUB);
    if (!jsc_load_block(walk, jsc)) {
        if (framed && (jsc_stack(walk, jsc, jsc->fp + JSC_FRAME_CALLEE) & JSC_CALLEE_TAG_MASK) ==
                          JSC_CALLEE_NATIVE)
            return walk_report(walk, frame);
        if (framed && !jsc->block.address)
            JSC_CALLED(walk) = walk->sample.n_user + 1;
        return jsc_report_other(walk, jsc, frame, JSC_STUB);
    }
    if (jsc_in(jsc->block.range, address))
        return jsc_report_function(walk, jsc, frame, jsc->block.tier, calling);
    /* Without a frame, the slot may hold what an earlier call left. */
    if (!framed)
        return jsc_report_other(walk, jsc, frame, JSC_STUB);
    /* A frame stays in the interpreter for a while after its baseline code has been made. */
    if (jsc_in(layout->interpreter, address) && jsc->block.tier <= JSC_BASELINE)
        return jsc_report_function(walk, jsc, frame, JSC_LLINT, 0);
    return jsc_report_other(walk, jsc, frame, JSC_STUB) &&
           jsc_report_function(walk, jsc, jsc_frame_under_stub(walk, jsc), jsc->block.tier,
                               calling);
}

JSC_INLINE int jsc_report(struct walk *walk, uint64_t frame, const struct unwind_rule *rule) {
    const struct jsc_layout *layout = jsc_layout(walk);
    const struct unwind_state *state = &walk->state;
    uint64_t address = UNWIND_FRAME_ADDRESS(frame);
    _Bool framed = rule->kind == UNWIND_NONE || rule->cfa_register == ARCH_REGISTER_FP;

    if ((!jsc_in(layout->pool, address) && !jsc_in(layout->interpreter, address)) ||
        (framed && !(state->known >> ARCH_REGISTER_FP & 1)))
        return walk_report(walk, frame);

    struct jsc_walk *jsc = only_value(&jsc_walks);
    if (!jsc)
        return 0;
    jsc->fp = state->registers[ARCH_REGISTER_FP];
    if (!framed)
        jsc->fp = state->registers[ARCH_REGISTER_SP] + rule->cfa_offset - JSC_FRAME_BLOCK;
    return jsc_report_frame(walk, jsc, frame, framed);
}
