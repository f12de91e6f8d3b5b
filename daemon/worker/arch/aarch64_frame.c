#include "daemon/worker/arch/aarch64_frame.h"

#include <string.h>

#include "bpf/arch/aarch64_walk.h"

#define NO_REGISTER UINT32_MAX

/* A load or a store. */
struct access {
    bool loads;
    bool is_plain;         /* of whole general registers, at a constant offset */
    uint32_t registers[2]; /* the general ones that it moves */
    int32_t offset;
    int32_t step; /* what it adds to its base */
};

static struct access decode_pair(uint32_t word) {
    bool is_vector = a64_field(word, 26, 1);
    uint32_t width = a64_field(word, 30, 2), mode = a64_field(word, 23, 2);
    int32_t amount =
        (int32_t)a64_signed_field(word, 15, 7) * (4 << (is_vector ? width : width / 2));

    return (struct access){
        a64_field(word, 22, 1),
        !is_vector && width == 2,
        {is_vector ? NO_REGISTER : a64_first(word), is_vector ? NO_REGISTER : a64_third(word)},
        mode == 1 ? 0 : amount,
        mode % 2 ? amount : 0};
}

static struct access decode_single(uint32_t word) {
    bool is_vector = a64_field(word, 26, 1), is_scaled = a64_field(word, 24, 1);
    bool is_constant = is_scaled || !a64_field(word, 21, 1);
    uint32_t mode = is_scaled || !is_constant ? 0 : a64_field(word, 10, 2);
    int32_t amount =
        is_scaled ? (int32_t)a64_word_offset(word) : (int32_t)a64_signed_field(word, 12, 9);

    return (struct access){a64_field(word, 22, 2),
                           !is_vector && is_constant && word >> 30 == 3,
                           {is_vector ? NO_REGISTER : a64_first(word), NO_REGISTER},
                           mode == 1 ? 0 : amount,
                           mode % 2 ? amount : 0};
}

static void set_depth(struct frame *frame, int32_t depth) {
    frame->depth = (int16_t)(depth >= 0 && depth <= INT16_MAX ? depth : FRAME_ADRIFT);
}

static void move_stack(struct frame *frame, int32_t amount) {
    if (frame->depth != FRAME_ADRIFT)
        set_depth(frame, frame->depth - amount);
}

static void overwrite(struct frame *frame, uint32_t reg) {
    frame->link_changed |= reg == A64_LINK;
    frame->fp_changed |= reg == A64_FP;
    frame->is_anchored &= reg != A64_FP;
}

/* `place` counts from the CFA, and is 0 if it is not known to be in the frame. */
static void move_register(struct frame *frame, uint32_t reg, bool loads, int16_t place) {
    if (reg != A64_LINK && reg != A64_FP)
        return;

    int16_t *saved = reg == A64_LINK ? &frame->ra : &frame->fp;
    bool *changed = reg == A64_LINK ? &frame->link_changed : &frame->fp_changed;
    if (!loads) {
        *saved = (int16_t)(*saved || *changed ? *saved : place);
        return;
    }
    /* Code that leaves a frame which it did not make was jumped to, from inside that frame. */
    if (reg == A64_FP && !*saved)
        frame->kind = FRAME_FOREIGN;
    overwrite(frame, reg);
    if (place && place == *saved) {
        *changed = false;
        *saved = 0;
    }
}

static void step_access(struct frame *frame, uint32_t base, struct access access) {
    bool in_frame = base == A64_SP && frame->depth != FRAME_ADRIFT && access.is_plain;

    for (int i = 0; i < 2; i++) {
        int32_t place = access.offset + i * ARCH_WORD - frame->depth;

        move_register(frame, access.registers[i], access.loads,
                      (int16_t)(in_frame && place < 0 && place > INT16_MIN ? place : 0));
    }
    if (base == A64_SP)
        move_stack(frame, access.step);
}

static void step_add(struct frame *frame, uint32_t to, uint32_t from, int32_t amount) {
    overwrite(frame, to);
    if (to == A64_FP && from == A64_SP && frame->depth != FRAME_ADRIFT)
        frame->is_anchored = frame->fp && frame->fp == amount - frame->depth;
    else if (to == A64_SP && from == A64_SP)
        move_stack(frame, amount);
    else if (to == A64_SP)
        set_depth(frame, from == A64_FP && frame->is_anchored ? -frame->fp - amount : FRAME_ADRIFT);
}

/* In any other computation, register 31 is the zero register. */
static bool may_write_sp(uint32_t word) {
    bool adds_extended = (word & 0x3fe00000) == 0x0b200000;
    bool masks = (word & 0x1f800000) == 0x12000000 && a64_field(word, 29, 2) != 3;

    return adds_extended || masks;
}

void frame_step(struct frame *frame, uint32_t word) {
    if (frame->kind != FRAME_KNOWN)
        return;
    if (a64_is_call(word))
        overwrite(frame, A64_LINK);
    else if (a64_is_add(word))
        step_add(frame, a64_first(word), a64_base(word), a64_addend(word));
    else if (a64_computes(word) && a64_first(word) == A64_SP && may_write_sp(word))
        frame->depth = FRAME_ADRIFT;
    else if (a64_computes(word) || (a64_is_literal_load(word) && !a64_field(word, 26, 1)))
        overwrite(frame, a64_first(word));
    else if ((word & 0x3a000000) == 0x28000000)
        step_access(frame, a64_base(word), decode_pair(word));
    else if ((word & 0x3a000000) == 0x38000000)
        step_access(frame, a64_base(word), decode_single(word));
}

bool frame_merge(struct frame *frame, const struct frame *other) {
    struct frame merged = *other;

    if (frame->kind != FRAME_UNREACHED) {
        merged =
            (struct frame){MAX(frame->kind, other->kind),
                           frame->link_changed || other->link_changed,
                           frame->fp_changed || other->fp_changed,
                           frame->is_anchored && other->is_anchored && frame->fp == other->fp,
                           (int16_t)(frame->depth == other->depth ? frame->depth : FRAME_ADRIFT),
                           (int16_t)(frame->ra == other->ra ? frame->ra : 0),
                           (int16_t)(frame->fp == other->fp ? frame->fp : 0)};
    }

    bool changed = memcmp(frame, &merged, sizeof(merged)) != 0;
    *frame = merged;
    return changed;
}

struct unwind_rule frame_rule(const struct frame *frame) {
    struct unwind_rule rule = ARCH_RULE_FRAMELESS(0);

    if (frame->kind != FRAME_KNOWN || (frame->link_changed && !frame->ra))
        return (struct unwind_rule){.kind = UNWIND_NONE};
    if (frame->is_anchored) {
        if (frame->fp == ARCH_RULE_FRAMED.fp && frame->ra == ARCH_RULE_FRAMED.ra)
            return (struct unwind_rule){.kind = UNWIND_NONE};
        rule.cfa_register = ARCH_REGISTER_FP;
        rule.cfa_offset = -frame->fp;
    } else if (frame->depth != FRAME_ADRIFT) {
        rule.cfa_offset = frame->depth;
    } else if (frame->link_changed || frame->fp_changed) {
        return (struct unwind_rule){.kind = UNWIND_NONE};
    }
    if (frame->link_changed) {
        rule.ra = frame->ra;
        rule.flags &= ~UNWIND_RA_IN_REGISTER;
    }
    if (frame->fp_changed)
        rule.fp = (int16_t)(frame->fp ?: UNWIND_LOST);
    rule.base = UNWIND_LOST;
    return rule;
}
