/* SPDX-License-Identifier: MIT */
/* tinyjit's instructions on x86-64. Rounds come in rdi and x in rsi; x is worked on in rax. */
#pragma once

#define FRAMELESS_ROW                                                                              \
    ((struct jitprof_unwind){.cfa = JITPROF_CFA_SP, .cfa_offset = 8, .return_address = -8})

#define EMIT(out, literal, text) emit(out, literal, sizeof(literal) - 1, text)

static void emit_count(struct assembly *out, const uint64_t *counter) {
    EMIT(out, "\x48\xb9", "mov rcx, counter");
    emit_bytes(out, &counter, sizeof(counter));
    EMIT(out, "\x48\xff\x01", "inc qword [rcx]");
}

static void emit_enter(struct assembly *out, bool has_frame) {
    if (has_frame) {
        EMIT(out, "\x55", "push rbp");
        EMIT(out, "\x48\x89\xe5", "mov rbp, rsp");
        EMIT(out, "\x57\x56", "push rdi; push rsi");
    } else {
        EMIT(out, "\x48\x89\xf0", "mov rax, rsi");
    }
}

static void emit_statement(struct assembly *out, const struct statement *statement,
                           bool has_frame) {
    if (has_frame)
        EMIT(out, "\x48\x8b\x45\xf0", "mov rax, [rbp-16]");
    if (statement->operation == MULTIPLY)
        EMIT(out, "\x48\x69\xc0", "imul rax, rax, operand");
    else if (statement->operation == ADD)
        EMIT(out, "\x48\x05", "add rax, operand");
    else
        EMIT(out, "\x48\x35", "xor rax, operand");
    emit_bytes(out, &statement->operand, sizeof(statement->operand));
    if (has_frame)
        EMIT(out, "\x48\x89\x45\xf0", "mov [rbp-16], rax");
}

static void emit_repeat(struct assembly *out, uint32_t loop, bool has_frame) {
    if (has_frame)
        EMIT(out, "\x48\xff\x4d\xf8", "dec qword [rbp-8]");
    else
        EMIT(out, "\x48\xff\xcf", "dec rdi");
    EMIT(out, "\x0f\x85", "jnz loop");

    int32_t distance = (int32_t)(loop - out->size - sizeof(distance));
    emit_bytes(out, &distance, sizeof(distance));
}

static void emit_return(struct assembly *out, bool has_frame) {
    if (has_frame)
        EMIT(out, "\xc9\xc3", "leave; ret");
    else
        EMIT(out, "\xc3", "ret");
}
