/* Decodes the x86-64 instruction that starts some code, through Zydis. For one thread only. */
#pragma once

#include <Zydis/Zydis.h>

#include "daemon/worker/arch/code.h"

#define WORD_SIZE 8

/* What is the same whatever the instruction's displacement and immediate values are. */
struct outline {
    uint16_t mnemonic;
    uint8_t length;
    uint8_t relative_size; /* of the distance, from the instruction's end, that ends it */
    bool is_jump;          /* conditional or not, direct or not */
    bool reads_relative;   /* that distance leads to data, not to code */
    bool falls_through;
    bool pushes_fp;
    bool leaves_frame;
};

/* NULL if there is no whole instruction. Valid until the next call. */
const struct outline *decode_outline(struct machine_code code);

/* Where the distance that ends the instruction leads. */
uint64_t decode_relative(struct machine_code code, const struct outline *outline);

/* Where a direct jump goes; UINT64_MAX for any other instruction. */
uint64_t decode_target(struct machine_code code, const struct outline *outline);

/* All of the instruction, at many times the cost. */
bool decode_operands(struct machine_code code, ZydisDecodedInstruction *instruction,
                     ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT]);
