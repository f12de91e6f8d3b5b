/* SPDX-License-Identifier: MIT */
/* tinyjit's instructions on arm64. Rounds come in x0 and x in x1. */
#pragma once

/* The stack is untouched, and the return address is in x30. */
#define FRAMELESS_ROW ((struct jitprof_unwind){.cfa = JITPROF_CFA_SP})

static void emit_word(struct assembly *out, uint32_t word, const char *text) {
    emit(out, (const char *)&word, sizeof(word), text);
}

static void emit_constant(struct assembly *out, uint64_t value) {
    emit_word(out, 0xd2800002 | (value & 0xffff) << 5, "mov x2, constant");
    for (uint32_t part = 1; value >>= 16; part++)
        emit_word(out, 0xf2800002 | part << 21 | (value & 0xffff) << 5, "movk x2, more of it");
}

static void emit_count(struct assembly *out, const uint64_t *counter) {
    emit_constant(out, (uintptr_t)counter);
    emit_word(out, 0xf9400043, "ldr x3, [x2]");
    emit_word(out, 0x91000463, "add x3, x3, 1");
    emit_word(out, 0xf9000043, "str x3, [x2]");
}

static void emit_enter(struct assembly *out, bool has_frame) {
    if (!has_frame)
        return;
    emit_word(out, 0xa9bf7bfd, "stp x29, x30, [sp, -16]!");
    emit_word(out, 0x910003fd, "mov x29, sp");
    emit_word(out, 0xf81f0fe1, "str x1, [sp, -16]!");
}

static void emit_statement(struct assembly *out, const struct statement *statement,
                           bool has_frame) {
    if (has_frame)
        emit_word(out, 0xf94003e1, "ldr x1, [sp]");
    emit_constant(out, (uint64_t)statement->operand);
    if (statement->operation == MULTIPLY)
        emit_word(out, 0x9b027c21, "mul x1, x1, x2");
    else if (statement->operation == ADD)
        emit_word(out, 0x8b020021, "add x1, x1, x2");
    else
        emit_word(out, 0xca020021, "eor x1, x1, x2");
    if (has_frame)
        emit_word(out, 0xf90003e1, "str x1, [sp]");
}

static void emit_repeat(struct assembly *out, uint32_t loop, bool has_frame) {
    emit_word(out, 0xf1000400, "subs x0, x0, 1");
    emit_word(out, 0x54000001 | ((loop - out->size) / 4 & 0x7ffff) << 5, "b.ne loop");
}

static void emit_return(struct assembly *out, bool has_frame) {
    emit_word(out, 0xaa0103e0, "mov x0, x1");
    if (has_frame) {
        emit_word(out, 0x910003bf, "mov sp, x29");
        emit_word(out, 0xa8c17bfd, "ldp x29, x30, [sp], 16");
    }
    emit_word(out, 0xd65f03c0, "ret");
}
