/*
 * Says which function each of V8's frames is in. The walker steps them; this only adds the notes.
 * The frames and registers are those of x86-64.
 */
#pragma once

#include "bpf/runtime/v8_memo.h"

/* From the frame pointer. */
#define V8_FRAME_CONTEXT (-8) /* or twice the frame's type, if it is no function's */
#define V8_FRAME_FUNCTION (-16)
#define V8_FRAME_BYTECODE (-32)
#define V8_FRAME_OFFSET (-40)
#define V8_FRAME_REGEXP 32

#define V8_FRAME_TYPES 64

#define V8_REGISTER_FUNCTION 5 /* rdi, on entry */
#define V8_REGISTER_OFFSET 9
#define V8_REGISTER_BYTECODE 12

/* What follows the interpreter's call of a handler: mov -32(%rbp),%r12; mov -36(%rbp),%r9d. */
#define V8_AFTER_DISPATCH 0xdc4d8b44e0658b4c

/* A word of the frame at the frame pointer, or 0 if it has not been pushed yet. */
V8_INLINE uint64_t v8_slot(struct walk *walk, struct v8_walk *v8, int offset) {
    uint64_t address = walk->state.registers[ARCH_REGISTER_FP] + offset;

    if (!(walk->state.known >> ARCH_REGISTER_FP & 1) ||
        address < walk->state.registers[ARCH_REGISTER_SP] || walk_read(walk, address, &v8->slot))
        return 0;
    return v8->slot;
}

V8_INLINE void v8_set_tier(struct walk *walk, struct v8_walk *v8, uint32_t tier, uint32_t offset) {
    v8_key(v8)->tier_and_thread = walk->sample.tid << V8_KEY_TIER_BITS | tier;
    v8->note.offset = offset;
}

V8_INLINE _Bool v8_meet_script(struct walk *walk, struct v8_walk *v8, uint64_t script) {
    struct v8_seen *seen = v8_seen(walk);

    if (script && script == seen->script)
        return 1;
    /* A builtin has none. In older builds, a function that is being debugged has it elsewhere. */
    if (!v8_load(walk, v8, script, V8_SCRIPT, V8_SCRIPT_ID) &&
        !(v8_load(walk, v8, script, V8_DEBUG_INFO, V8_DEBUG_INFO_SCRIPT) &&
          v8_load(walk, v8, v8_word(v8, V8_DEBUG_INFO_SCRIPT), V8_SCRIPT, V8_SCRIPT_ID)))
        return 0;

    uint32_t id = v8_smi(v8_word(v8, V8_SCRIPT_ID));
    if (!v8_copy(v8, v8_word(v8, V8_SCRIPT_SOURCE), V8_STRING_LENGTH))
        return 0;
    seen->script = script;
    seen->script_id = id;
    seen->script_size = v8_u32(v8, V8_STRING_LENGTH);
    return 1;
}

/* Notes a function that has a script, and whose baseline code is `code` unless that is 0. */
UNWIND_FUNCTION int v8_note_shared(struct walk *walk, struct v8_walk *v8, uint64_t shared,
                                   uint64_t code) {
    if (!walk || !v8)
        return 0;

    const struct v8_layout *layout = v8_layout(walk);
    if (!v8_load(walk, v8, shared, V8_SHARED, layout->shared_literal_id) ||
        (code && v8_word(v8, V8_SHARED_DATA) != code))
        return 0;
    v8->note.pointer = v8->loaded;
    v8->note.detail = V8_REASON(v8_u32(v8, layout->shared_literal_id - V8_FLAGS_TO_LITERAL_ID))
                          ? V8_MARK_NOT_OPTIMIZABLE
                          : 0;
    v8_key(v8)->part = v8_u32(v8, layout->shared_literal_id);
    if (!v8_meet_script(walk, v8, v8_word(v8, layout->shared_script)))
        return 0;
    v8_key(v8)->id = v8_seen(walk)->script_id;
    v8_key(v8)->size = v8_seen(walk)->script_size;
    return 1;
}

V8_INLINE _Bool v8_note_function(struct walk *walk, struct v8_walk *v8, uint64_t function,
                                 uint64_t code) {
    uint64_t shared = v8_layout(walk)->function_shared;

    if (!v8_load(walk, v8, function, V8_FUNCTION, shared + V8_SHARED_TO_CELL))
        return 0;
    v8->cell = v8_word(v8, shared + V8_SHARED_TO_CELL);
    return v8_note_shared(walk, v8, v8_word(v8, shared), code);
}

V8_INLINE _Bool v8_note_optimized(struct walk *walk, struct v8_walk *v8) {
    const struct v8_layout *layout = v8_layout(walk);

    v8->note.pointer = v8->loaded;
    v8->note.detail = 0;
    v8_key(v8)->size = v8_u32(v8, layout->code_size);
    if (!v8_load(walk, v8, v8_word(v8, layout->code_deopt_data), V8_DEOPT_DATA, layout->deopt_id))
        return 0;
    v8_key(v8)->id = v8_smi(v8_word(v8, layout->deopt_id));
    v8_key(v8)->part = v8_smi(v8_word(v8, V8_ARRAY_LENGTH));
    /* Code that can never deoptimize has an empty array. */
    return v8_key(v8)->part;
}

#define V8_HASH_NOT_COMPUTED 1

/*
 * The pattern outlives the object: a literal makes a new one each time that it is reached. The
 * object's own source is an escaped copy; the data has the one that V8 hashed to look it up.
 */
V8_INLINE _Bool v8_note_regexp(struct walk *walk, struct v8_walk *v8, _Bool framed) {
    const struct v8_layout *layout = v8_layout(walk);
    uint64_t flags = layout->regexp_source + V8_WORD;

    if (!framed ||
        !v8_load(walk, v8, v8_slot(walk, v8, V8_FRAME_REGEXP), V8_REGEXP,
                 layout->regexp_data ?: flags) ||
        (layout->regexp_data && !v8_copy(v8, v8_word(v8, layout->regexp_data), flags)))
        return 0;
    v8_key(v8)->part = v8_smi(v8_word(v8, flags)) | v8->start >> 32 << V8_REGEXP_FLAG_BITS;
    v8_key(v8)->size = v8->start;
    if (!v8_copy(v8, v8_word(v8, layout->regexp_source), V8_STRING_LENGTH))
        return 0;
    v8->note.pointer = v8->loaded;
    v8->note.detail = 0;
    v8_key(v8)->id = v8_pattern_digest(v8_u32(v8, V8_STRING_HASH), v8_u32(v8, V8_STRING_LENGTH));
    v8_set_tier(walk, v8, V8_TIER_REGEXP, v8->address - v8->start);
    /* Without its hash, only its length would tell one pattern from another. */
    return !(v8_u32(v8, V8_STRING_HASH) & V8_HASH_NOT_COMPUTED);
}

/* Notes the Code that is loaded. */
UNWIND_FUNCTION int v8_note_code(struct walk *walk, struct v8_walk *v8, int framed) {
    if (!walk || !v8)
        return 0;

    const struct v8_layout *layout = v8_layout(walk);
    uint32_t kind = v8_u32(v8, layout->code_flags) & V8_CODE_KIND_MASK;
    uint32_t tier = kind - layout->baseline_kind;
    uint64_t code = v8->loaded;

    if (kind == layout->regexp_kind)
        return v8_note_regexp(walk, v8, framed);
    if (tier > V8_TIER_TURBOFAN)
        return 0;
    v8_set_tier(walk, v8, tier, v8->address - v8->start);
    if (tier != V8_TIER_SPARKPLUG)
        return v8_note_optimized(walk, v8);
    /* Baseline code does not know its function. Until the frame is built, a register has it. */
    return (framed && v8_note_function(walk, v8, v8_slot(walk, v8, V8_FRAME_FUNCTION), code)) ||
           v8_note_function(walk, v8, walk->state.registers[V8_REGISTER_FUNCTION], code);
}

/* Takes an offset from the tagged pointer to the bytecode, and gives a note's. */
V8_INLINE uint64_t v8_bytecode_offset(const struct walk *walk, uint64_t offset) {
    return offset - (v8_layout(walk)->bytecode_start - V8_TAG) + 1;
}

/* Notes the function whose frame is at the frame pointer, and where it is if it is interpreted. */
UNWIND_FUNCTION int v8_note_frame(struct walk *walk, struct v8_walk *v8) {
    if (!walk || !v8 || !v8_note_function(walk, v8, v8_slot(walk, v8, V8_FRAME_FUNCTION), 0))
        return 0;

    uint64_t bytecode = v8_slot(walk, v8, V8_FRAME_BYTECODE);
    uint64_t saved = v8_slot(walk, v8, V8_FRAME_OFFSET);
    if (!saved || !v8_is_smi(saved) || !v8_load(walk, v8, bytecode, V8_BYTECODE, V8_ARRAY_LENGTH)) {
        v8_set_tier(walk, v8, V8_TIER_UNKNOWN, 0);
        return 1;
    }

    /* A handler saves its offset only when it calls. */
    uint64_t offset = v8_bytecode_offset(walk, walk->state.registers[V8_REGISTER_OFFSET]);
    if (walk->sample.n_user > 1 || walk->state.registers[V8_REGISTER_BYTECODE] != bytecode ||
        offset - 1 >= (uint64_t)v8_smi(v8_word(v8, V8_ARRAY_LENGTH)))
        offset = v8_bytecode_offset(walk, v8_smi(saved));
    v8_set_tier(walk, v8, V8_TIER_IGNITION, offset);
    return 1;
}

V8_INLINE _Bool v8_is_dispatch(struct walk *walk, uint64_t address) {
    if (address != v8_seen(walk)->dispatch &&
        walk_read_code(walk, address + 1) != V8_AFTER_DISPATCH)
        return 0;
    v8_seen(walk)->dispatch = address;
    return 1;
}

V8_INLINE _Bool v8_is_generated(struct walk *walk, uint64_t address) {
    return (address - walk->range.start < walk->range.end - walk->range.start ||
            walk_find_range(walk, address)) &&
           walk->range.place == UNWIND_PLACE_GENERATED;
}

/* Stubs and WebAssembly say what they are, which saves a search for their code. */
V8_INLINE _Bool v8_is_other_frame(struct walk *walk, struct v8_walk *v8) {
    uint64_t marker = v8_slot(walk, v8, V8_FRAME_CONTEXT);

    return marker && marker < 2 * V8_FRAME_TYPES &&
           marker != 2 * v8_layout(walk)->regexp_frame_type;
}

V8_INLINE _Bool v8_is_waiting(struct walk *walk, struct v8_walk *v8) {
    return v8_copy(v8, v8->cell, V8_CELL_VALUE) &&
           v8_load(walk, v8, v8_word(v8, V8_CELL_VALUE), V8_FEEDBACK, V8_FEEDBACK_FLAGS) &&
           v8_u32(v8, V8_FEEDBACK_FLAGS) & v8_layout(walk)->feedback_waiting;
}

V8_INLINE uint64_t v8_interpreted_subject(struct walk *walk, struct v8_walk *v8) {
    return v8_mix(v8->subject, v8_slot(walk, v8, V8_FRAME_BYTECODE));
}

/* Reports a note that was just made. Only the innermost is asked whether it waits. */
UNWIND_FUNCTION int v8_report_new(struct walk *walk, struct v8_walk *v8, uint64_t frame) {
    if (!walk || !v8)
        return 0;

    uint32_t tier = V8_KEY_TIER(*v8_key(v8));
    if (!walk->sample.n_notes) {
        v8_find_epoch(walk, v8, tier == V8_TIER_REGEXP ? v8->start : v8->note.pointer);
        if ((tier == V8_TIER_IGNITION || tier == V8_TIER_SPARKPLUG) && v8_is_waiting(walk, v8))
            v8->note.detail |= V8_MARK_WAITING;
    }
    v8->note.detail |= v8_seen(walk)->epoch;
    if (v8->subject && tier <= V8_TIER_IGNITION)
        v8_remember(v8, tier == V8_TIER_IGNITION ? v8_interpreted_subject(walk, v8) : v8->subject);
    return walk_report_noted(walk, frame, &v8->note);
}

/* The frame's function tells apart heaps that a thread has had at one address, one after another.
 */
UNWIND_FUNCTION int v8_recall_frame(struct walk *walk, struct v8_walk *v8) {
    if (!walk || !v8)
        return 0;
    v8->subject =
        v8_mix(v8_mix(v8_seen(walk)->era, v8->address), v8_slot(walk, v8, V8_FRAME_FUNCTION));
    if (v8_recall(walk, v8, v8->subject))
        return 1;
    if (!v8_recall(walk, v8, v8_interpreted_subject(walk, v8)))
        return 0;
    v8->note.offset = v8_bytecode_offset(walk, v8_smi(v8_slot(walk, v8, V8_FRAME_OFFSET)));
    return 1;
}

/* `framed` says that the walker will leave this frame by the frame pointer. */
UNWIND_FUNCTION int v8_report_frame(struct walk *walk, uint64_t frame, int framed) {
    struct v8_walk *v8 = only_value(&v8_walks);

    if (!walk || !v8)
        return 0;
    if (framed && v8_is_other_frame(walk, v8))
        return walk_report(walk, frame);
    v8->address = UNWIND_FRAME_ADDRESS(frame);
    v8->subject = 0;
    if (framed && v8_seen(walk)->era && v8_recall_frame(walk, v8))
        return walk_report_noted(walk, frame, &v8->note);

    _Bool generated = v8_is_generated(walk, v8->address);
    if (generated && v8_find_code(walk, v8) && v8_note_code(walk, v8, framed))
        return v8_report_new(walk, v8, frame);
    /* Where generated code was interrupted, the frame pointer may still be its caller's. */
    if (!framed || (generated && !walk->sample.n_user) || !v8_note_frame(walk, v8))
        return walk_report(walk, frame);
    if (generated || v8_is_dispatch(walk, v8->address))
        return v8_report_new(walk, v8, frame);
    /* A builtin is at work in the function's frame, and the next step would pass that by. */
    v8->subject = 0;
    return walk_report(walk, frame) &&
           v8_report_new(walk, v8, UNWIND_FRAME(0, PROFILE_WALKER_INTERPRETER));
}

V8_INLINE int v8_report(struct walk *walk, uint64_t frame, const struct unwind_rule *rule) {
    /* None of V8's own code has CFI. */
    if (rule->kind != UNWIND_NONE && !(rule->flags & UNWIND_INFERRED))
        return walk_report(walk, frame);
    return v8_report_frame(walk, frame, rule->kind == UNWIND_NONE);
}
