/* One x86-64 instruction, through Zydis, and what it does to the flow of control. */
#pragma once

#include <Zydis/Zydis.h>

#include "daemon/worker/arch/code.h"

#define WORD_SIZE 8

struct instruction {
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction is;
    uint64_t end; /* as an offset in the table */
};

/* Decodes the instruction that starts the code. Operands are left for those who need them. */
static inline bool decode(struct machine_code code, struct instruction *instruction) {
    ZydisDecoderInit(&instruction->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&instruction->decoder, &instruction->context,
                                                    code.bytes, code.size, &instruction->is)))
        return false;
    instruction->end = (uint64_t)code.start + instruction->is.length;
    return true;
}

/* Decodes an instruction and steps over it. */
static inline bool decode_next(struct machine_code *code, struct instruction *instruction) {
    if (!decode(*code, instruction))
        return false;
    *code = code_from(*code, instruction->is.length);
    return true;
}

/* Where a direct jump, conditional or not, goes; UINT64_MAX for any other instruction. */
static inline uint64_t decode_target(const struct instruction *instruction) {
    const ZydisDecodedInstruction *is = &instruction->is;

    if (!is->raw.imm[0].is_relative || is->mnemonic == ZYDIS_MNEMONIC_CALL)
        return UINT64_MAX;
    return instruction->end + (uint64_t)is->raw.imm[0].value.s;
}

static inline bool decode_falls_through(const struct instruction *instruction) {
    ZydisMnemonic mnemonic = instruction->is.mnemonic;

    return mnemonic != ZYDIS_MNEMONIC_JMP && mnemonic != ZYDIS_MNEMONIC_RET &&
           mnemonic != ZYDIS_MNEMONIC_INT3 && mnemonic != ZYDIS_MNEMONIC_UD2 &&
           mnemonic != ZYDIS_MNEMONIC_HLT;
}
