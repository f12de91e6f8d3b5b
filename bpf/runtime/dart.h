/*
 * Says which Code each of the Dart JIT's frames is in, and steps out of the stubs and intrinsics
 * that have no frame. The frames and registers are those of x86-64.
 */
#pragma once

#include "bpf/runtime/dart_layout.h"

#define DART_INLINE static __always_inline

#define DART_FRAME_CODE (-8)  /* from the frame pointer */
#define DART_REGISTER_CODE 12 /* on entry */

/* call *7(%rbx) or *7(%rsi): the entry of a type, where any other call takes that of a Code. */
#define DART_CALL_TYPE 0x0753ff
#define DART_CALL_TYPE_ARGUMENT 0x0756ff
#define DART_CALL_TYPE_SIZE 3

/* How much a stub without a frame may have pushed. */
#define DART_PUSHED_WORDS_MAX 32

/* The Code that was looked at last. */
struct dart_walk {
    struct runtime_note note;
    uint64_t size; /* 0 if note.pointer is no Code */
    uint64_t word;
    uint64_t head[DART_CODE_INSTRUCTIONS / ARCH_WORD + 1];
};
_Static_assert(sizeof(struct dart_walk) <= sizeof(((struct walk *)0)->runtime_state), "too large");

DART_INLINE struct dart_walk *dart_walk(struct walk *walk) {
    return (struct dart_walk *)walk->runtime_state;
}

/* These two give 0 for what cannot be read. */
DART_INLINE uint64_t dart_field(struct walk *walk, uint64_t object, int offset) {
    bpf_probe_read_user(&dart_walk(walk)->word, ARCH_WORD, (void *)(object - DART_TAG + offset));
    return dart_walk(walk)->word;
}

DART_INLINE uint64_t dart_slot(struct walk *walk, uint64_t address) {
    return walk_read(walk, address, &dart_walk(walk)->word) ? 0 : dart_walk(walk)->word;
}

/* Returns whether `code` is a Code, and leaves it in the note. */
UNWIND_FUNCTION int dart_load(struct walk *walk, uint64_t code) {
    if (!walk || code % ARCH_WORD != DART_TAG)
        return 0;

    struct dart_walk *dart = dart_walk(walk);
    if (code == dart->note.pointer)
        return dart->size != 0;
    dart->note.pointer = code;
    dart->size = 0;
    bpf_probe_read_user(dart->head, sizeof(dart->head), (void *)(code - DART_TAG));
    if (DART_CLASS_ID(dart->head[0]) != DART_CLASS_ID_CODE)
        return 0;

    uint64_t instructions = dart->head[DART_CODE_INSTRUCTIONS / ARCH_WORD];
    dart->note.key[DART_KEY_ADDRESS] = instructions - DART_TAG + DART_INSTRUCTIONS_START;
    dart->note.key[DART_KEY_COMPILED_AT] = dart_field(walk, code, DART_CODE_COMPILED_AT);
    dart->size =
        (uint32_t)dart_field(walk, instructions, DART_INSTRUCTIONS_SIZE) >> DART_SIZE_FLAG_BITS;
    return dart->size != 0;
}

DART_INLINE _Bool dart_loaded_holds(struct walk *walk, uint64_t address) {
    return address - dart_walk(walk)->note.key[DART_KEY_ADDRESS] < dart_walk(walk)->size;
}

DART_INLINE _Bool dart_holds(struct walk *walk, uint64_t code, uint64_t address) {
    return dart_load(walk, code) && dart_loaded_holds(walk, address);
}

DART_INLINE _Bool dart_is_shared_stub(struct walk *walk, uint64_t address) {
    const struct dart_layout *layout = (const void *)&walk->process.layout;

    return address - layout->stubs_start < layout->stubs_size;
}

DART_INLINE _Bool dart_is_generated(struct walk *walk, uint64_t address) {
    return (address - walk->range.start < walk->range.end - walk->range.start ||
            walk_find_range(walk, address)) &&
           walk->range.place == UNWIND_PLACE_GENERATED;
}

/* The Code of the frame at `fp`, or 0 if that has not been pushed yet. */
DART_INLINE uint64_t dart_frame_code(struct walk *walk, uint64_t fp) {
    return walk->state.known >> ARCH_REGISTER_FP & 1 && fp > walk->state.registers[ARCH_REGISTER_SP]
               ? dart_slot(walk, fp + DART_FRAME_CODE)
               : 0;
}

/* Interrupted code may have no frame yet, or no more, or never. */
UNWIND_FUNCTION int dart_find_interrupted(struct walk *walk, uint64_t address) {
    if (!walk)
        return 0;

    const uint64_t *registers = walk->state.registers;
    uint64_t abandoned_fp = registers[ARCH_REGISTER_SP] - ARCH_WORD;
    return dart_holds(walk, registers[DART_REGISTER_CODE], address) ||
           dart_holds(walk, dart_slot(walk, abandoned_fp + DART_FRAME_CODE), address) ||
           dart_holds(walk, dart_slot(walk, registers[ARCH_REGISTER_FP] + DART_FRAME_CODE),
                      address);
}

DART_INLINE _Bool dart_report_stub(struct walk *walk, uint64_t frame, uint64_t key) {
    dart_walk(walk)->note = (struct runtime_note){.key = {key}};
    return walk_report_noted(walk, frame, &dart_walk(walk)->note) || walk_report(walk, frame);
}

UNWIND_FUNCTION int dart_report(struct walk *walk, uint64_t frame) {
    if (!walk)
        return 0;

    struct runtime_note *note = &dart_walk(walk)->note;
    uint64_t address = UNWIND_FRAME_ADDRESS(frame);
    if (dart_is_shared_stub(walk, address))
        return dart_report_stub(walk, frame, address);
    if (!dart_is_generated(walk, address) ||
        !(dart_holds(walk, dart_frame_code(walk, walk->state.registers[ARCH_REGISTER_FP]),
                     address) ||
          (walk->state.known == UNWIND_ALL_REGISTERS && dart_find_interrupted(walk, address))))
        return walk_report(walk, frame);
    note->offset = address - note->key[DART_KEY_ADDRESS];
    /* A deep stack keeps its frames when the notes have run out. */
    return walk_report_noted(walk, frame, note) || walk_report(walk, frame);
}

/* The first slot from `from` on, and under `fp`, that returns into the loaded Code; or 0. */
UNWIND_FUNCTION uint64_t dart_find_return(struct walk *walk, uint64_t from, uint64_t fp) {
    for (int i = 0; walk && i < DART_PUSHED_WORDS_MAX && from < fp; i++, from += ARCH_WORD)
        if (dart_loaded_holds(walk, dart_slot(walk, from) - 1))
            return from;
    return 0;
}

/* Nothing leads from the test for a type to its Code, but the call gives it away. */
DART_INLINE _Bool dart_report_frameless(struct walk *walk, uint64_t address, uint64_t returns_to) {
    uint64_t frame = UNWIND_FRAME(address, walk->state.walker);
    uint32_t call = dart_field(walk, returns_to + DART_TAG, -DART_CALL_TYPE_SIZE) & 0xffffff;

    if ((call != DART_CALL_TYPE && call != DART_CALL_TYPE_ARGUMENT) ||
        dart_is_shared_stub(walk, address))
        return dart_report(walk, frame);
    return dart_report_stub(walk, frame, DART_TYPE_TEST);
}

/*
 * To call a C function that cannot call back, such as sin, code builds a bare frame under its own.
 * A recursive call that has yet to push its Code looks the same, but for its return address.
 */
UNWIND_FUNCTION int dart_step_bare(struct walk *walk, uint64_t address) {
    if (!walk)
        return UNWIND_ENDED;

    struct unwind_state *state = &walk->state;
    uint64_t bare = state->registers[ARCH_REGISTER_FP];
    uint64_t fp = dart_slot(walk, bare);
    if (!dart_holds(walk, dart_frame_code(walk, fp), address) ||
        (state->known == UNWIND_ALL_REGISTERS &&
         dart_loaded_holds(walk, dart_slot(walk, bare + ARCH_WORD) - 1)))
        return UNWIND_DECLINED;
    state->registers[ARCH_REGISTER_FP] = fp;
    if (!dart_report(walk, UNWIND_FRAME(address, state->walker)))
        return unwind_end(walk, PROFILE_END_DEPTH_LIMIT);
    return unwind_by_frame_pointer(walk, UNWIND_PLACE_GENERATED);
}

/* If the frame is that of other code, this was called from there and has none of its own. */
UNWIND_FUNCTION int dart_step(struct walk *walk) {
    if (!walk)
        return UNWIND_ENDED;

    struct unwind_state *state = &walk->state;
    uint64_t address = unwind_address(state);
    uint64_t fp = state->registers[ARCH_REGISTER_FP];
    uint64_t from = state->registers[ARCH_REGISTER_SP];
    if (!(state->known >> ARCH_REGISTER_FP & 1) || !dart_is_generated(walk, address))
        return UNWIND_DECLINED;
    if (!dart_load(walk, dart_frame_code(walk, fp))) {
        /* To call C, a stub builds a bare frame, under whatever it has pushed. */
        if (!dart_is_shared_stub(walk, address))
            return dart_step_bare(walk, address);
        from = fp + ARCH_WORD;
        fp = dart_slot(walk, fp);
        if (!dart_load(walk, dart_frame_code(walk, fp)))
            return UNWIND_DECLINED;
    }

    if (dart_loaded_holds(walk, address))
        return UNWIND_DECLINED;

    uint64_t slot = dart_find_return(walk, from, fp);
    if (!slot)
        return dart_step_bare(walk, address); /* which may lie over an old Code */

    uint64_t returns_to = dart_slot(walk, slot);
    if (!dart_report_frameless(walk, address, returns_to))
        return unwind_end(walk, PROFILE_END_DEPTH_LIMIT);
    state->registers[ARCH_REGISTER_PC] = returns_to;
    state->registers[ARCH_REGISTER_SP] = slot + ARCH_WORD;
    state->registers[ARCH_REGISTER_FP] = fp;
    state->known =
        UNWIND_BIT(ARCH_REGISTER_PC) | UNWIND_BIT(ARCH_REGISTER_SP) | UNWIND_BIT(ARCH_REGISTER_FP);
    state->walker = PROFILE_WALKER_RUNTIME;
    return UNWIND_GO_ON;
}
