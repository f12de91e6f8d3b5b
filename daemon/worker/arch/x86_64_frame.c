#include "daemon/worker/arch/x86_64_frame.h"

#include <string.h>

#define DEPTH_MAX 30000
#define NO_REGISTER (-1)

static const struct frame unknown = {FRAME_UNKNOWN};
static const struct frame adrift = {FRAME_ADRIFT, .base = UNWIND_LOST};

static bool keeps_callers_fp(const struct frame *frame) {
    return frame->kind != FRAME_POINTER && frame->kind != FRAME_NESTED &&
           frame->kind != FRAME_UNKNOWN && frame->fp == UNWIND_SAME;
}

/* The DWARF number of the general register that an operand is, or is a part of. */
static int register_of(const ZydisDecodedOperand *operand) {
    static const int8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return NO_REGISTER;

    ZydisRegister whole =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? numbers[whole - ZYDIS_REGISTER_RAX]
               : NO_REGISTER;
}

static int16_t *slot_of(struct frame *frame, int reg) {
    if (reg == ARCH_REGISTER_FP)
        return &frame->fp;
    return reg == ARCH_REGISTER_BASE ? &frame->base : NULL;
}

/* The word at the stack pointer, counted from the CFA. */
static int16_t top_slot(const struct frame *frame) {
    return (int16_t)(-WORD_SIZE - frame->depth);
}

static void overwrite(struct frame *frame, int reg) {
    int16_t *slot = slot_of(frame, reg);

    if (slot && *slot == UNWIND_SAME)
        *slot = UNWIND_LOST;
    if (reg == ARCH_REGISTER_SP || frame->kind == FRAME_ADRIFT ||
        (frame->kind == FRAME_POPPED && reg == frame->ra_register))
        *frame = keeps_callers_fp(frame) ? adrift : unknown;
}

/* While the return address is in a register the depth means nothing: arguments are being moved. */
static void grow(struct frame *frame, int64_t size) {
    if (frame->kind != FRAME_LESS)
        return;
    if (size < -frame->depth || size > DEPTH_MAX - frame->depth) {
        *frame = unknown;
        return;
    }
    frame->depth = (int16_t)(frame->depth + size);
    if (frame->fp < top_slot(frame))
        frame->fp = UNWIND_LOST;
    if (frame->base < top_slot(frame))
        frame->base = UNWIND_LOST;
}

static void push(struct frame *frame, int reg) {
    int16_t *slot = slot_of(frame, reg);

    if (frame->kind == FRAME_POPPED && reg == frame->ra_register) {
        *frame = (struct frame){FRAME_LESS, .fp = frame->fp, .base = frame->base};
        return;
    }
    grow(frame, WORD_SIZE);
    if (frame->kind == FRAME_LESS && slot && *slot == UNWIND_SAME)
        *slot = top_slot(frame);
}

static void pop(struct frame *frame, int reg) {
    int16_t *slot = slot_of(frame, reg);
    bool restores = slot && *slot == top_slot(frame);
    bool takes_ra = frame->kind == FRAME_LESS && frame->depth == 0 && reg != NO_REGISTER;

    overwrite(frame, reg);
    if (restores)
        *slot = UNWIND_SAME;
    if (!takes_ra) {
        grow(frame, -WORD_SIZE);
    } else if (frame->kind == FRAME_LESS) {
        frame->kind = FRAME_POPPED;
        frame->ra_register = (uint8_t)reg;
    }
}

/* Returns false if it cannot tell how the instruction, whose target is rsp, moves it. */
static bool move_stack(struct frame *frame, ZydisMnemonic mnemonic,
                       const ZydisDecodedOperand *source) {
    bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

    if (mnemonic == ZYDIS_MNEMONIC_SUB && is_constant)
        grow(frame, source->imm.value.s);
    else if (mnemonic == ZYDIS_MNEMONIC_ADD && is_constant)
        grow(frame, -source->imm.value.s);
    else if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.base == ZYDIS_REGISTER_RSP &&
             source->mem.index == ZYDIS_REGISTER_NONE)
        grow(frame, -source->mem.disp.value);
    else
        return frame->kind == FRAME_POPPED;
    return true;
}

/* Returns false if the instruction is none of those that work on the stack. */
static bool step_stack(struct frame *frame, const ZydisDecodedInstruction *is,
                       const ZydisDecodedOperand *operands) {
    int first = is->operand_count_visible ? register_of(&operands[0]) : NO_REGISTER;

    if (is->operand_width != WORD_SIZE * CHAR_BIT)
        return false;
    switch (is->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(frame, first);
        return true;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        pop(frame, first);
        return true;
    case ZYDIS_MNEMONIC_CALL:
        if (frame->kind == FRAME_POPPED)
            *frame = unknown;
        return true;
    case ZYDIS_MNEMONIC_RET:
        if (frame->kind == FRAME_POPPED || frame->depth)
            frame->kind = FRAME_FOREIGN;
        return true;
    case ZYDIS_MNEMONIC_MOV:
        if (first != ARCH_REGISTER_FP || register_of(&operands[1]) != ARCH_REGISTER_SP)
            return false;
        /* A prologue that is called, as Sparkplug's is, builds the frame of its caller. */
        if (frame->kind == FRAME_POPPED)
            return true;
        if (frame->kind != FRAME_LESS || frame->fp != top_slot(frame))
            return false;
        *frame = (struct frame){FRAME_POINTER, .depth = (int16_t)(frame->depth - WORD_SIZE),
                                .base = frame->base};
        return true;
    default:
        return first == ARCH_REGISTER_SP && is->operand_count_visible == 2 &&
               move_stack(frame, is->mnemonic, &operands[1]);
    }
}

static void step_frameless(struct frame *frame, struct machine_code code) {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

    if (!decode_operands(code, &is, operands)) {
        *frame = unknown;
        return;
    }
    if (step_stack(frame, &is, operands))
        return;
    for (size_t i = 0; i < is.operand_count && frame->kind != FRAME_UNKNOWN; i++)
        if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            overwrite(frame, register_of(&operands[i]));
}

/* To call a C function such as sin, Dart builds a second, bare frame, and aligns the stack. */
static bool nests_frame(struct machine_code code) {
    /* mov %rsp, %rbp; and $-16, %rsp */
    static const uint8_t start[] = {0x48, 0x89, 0xe5, 0x48, 0x83, 0xe4, 0xf0};

    return code.size >= sizeof(start) && memcmp(code.bytes, start, sizeof(start)) == 0;
}

void frame_step(struct frame *frame, struct machine_code code, const struct outline *outline) {
    /* Inside a frame the depth is not followed, since V8's callees pop their own arguments. */
    if (frame->kind == FRAME_NESTED)
        frame->kind = outline->leaves_frame ? FRAME_POINTER : FRAME_NESTED;
    else if (frame->kind == FRAME_POINTER && nests_frame(code))
        frame->kind = FRAME_NESTED;
    else if (frame->kind == FRAME_POINTER && outline->leaves_frame)
        *frame = (struct frame){FRAME_LESS, .depth = frame->depth, .base = frame->base};
    else if (frame->kind == FRAME_ADRIFT && outline->pushes_fp)
        *frame = unknown;
    else if (frame->kind != FRAME_POINTER && frame->kind != FRAME_UNKNOWN && !outline->is_jump)
        step_frameless(frame, code);
}

bool frame_merge(struct frame *frame, const struct frame *other) {
    struct frame before = *frame;

    if (frame->kind == FRAME_UNREACHED)
        *frame = *other;
    else if (frame->kind != other->kind || frame->depth != other->depth ||
             frame->ra_register != other->ra_register || frame->fp != other->fp)
        *frame = keeps_callers_fp(frame) && keeps_callers_fp(other) ? adrift : unknown;
    else if (frame->base != other->base)
        frame->base = UNWIND_LOST;
    return memcmp(frame, &before, sizeof(before)) != 0;
}

struct unwind_rule frame_rule(const struct frame *frame, bool jumps_away) {
    struct unwind_rule rule = {.kind = UNWIND_CFA,
                               .cfa_register = ARCH_REGISTER_SP,
                               .fp = frame->fp,
                               .base = frame->base,
                               .flags = UNWIND_INFERRED};

    /* However the arguments were moved, a tail call has the return address on top. */
    if (frame->kind == FRAME_LESS || (frame->kind == FRAME_ADRIFT && jumps_away)) {
        rule.cfa_offset = frame->depth + WORD_SIZE;
        rule.ra = -WORD_SIZE;
    } else if (frame->kind == FRAME_POPPED) {
        rule.flags |= UNWIND_RA_IN_REGISTER;
        rule.ra = frame->ra_register;
    } else if (frame->kind == FRAME_POINTER && frame->depth) { /* as in Dart's write barrier */
        rule.cfa_register = ARCH_REGISTER_FP;
        rule.cfa_offset = frame->depth + 2 * WORD_SIZE;
        rule.ra = -WORD_SIZE;
        rule.fp = (int16_t)-rule.cfa_offset;
        rule.base = UNWIND_LOST;
    } else if (frame->kind == FRAME_NESTED) {
        rule.kind = UNWIND_CFA_LOADED;
        rule.cfa_register = ARCH_REGISTER_FP;
        rule.cfa_extra = (int16_t)(frame->depth + 2 * WORD_SIZE);
        rule.ra = -WORD_SIZE;
        rule.fp = (int16_t)-rule.cfa_extra;
        rule.base = UNWIND_LOST;
    } else {
        return (struct unwind_rule){.kind = UNWIND_NONE};
    }
    return rule;
}
