#include "daemon/worker/arch/x86_64_decode.h"

#include "lib/base/cursor.h"

#define MEMO_BITS 13
#define HEAD_MAX 6
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)
#define OPCODE_PUSH_RBP 0x55
#define OPCODE_POP_RBP 0x5d
#define MODRM_RM_RELATIVE 5

/*
 * An instruction's head, its bytes before any displacement or immediate, decides its outline, and
 * half a million instructions have only a few thousand heads.
 */
static struct memo {
    uint64_t key; /* a 1 followed by the bytes of the head */
    struct outline outline;
} memos[1 << MEMO_BITS];

static struct memo *memo_for(uint64_t key) {
    return &memos[key * HASH_MULTIPLIER >> (sizeof(key) * CHAR_BIT - MEMO_BITS)];
}

static bool decode(struct machine_code code, ZydisDecoder *decoder, ZydisDecoderContext *context,
                   ZydisDecodedInstruction *is) {
    ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(decoder, context, code.bytes, code.size, is));
}

bool decode_operands(struct machine_code code, ZydisDecodedInstruction *instruction,
                     ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT]) {
    ZydisDecoder decoder;
    ZydisDecoderContext context;

    return decode(code, &decoder, &context, instruction) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, instruction, operands,
                                                   instruction->operand_count));
}

static struct outline outline_of(const ZydisDecodedInstruction *is) {
    ZydisMnemonic mnemonic = is->mnemonic;
    bool is_direct = is->raw.imm[0].is_relative;
    bool reads_relative = (is->attributes & ZYDIS_ATTRIB_HAS_MODRM) && is->raw.modrm.mod == 0 &&
                          is->raw.modrm.rm == MODRM_RM_RELATIVE && !is->raw.imm[0].size;
    size_t relative_bits = is_direct ? is->raw.imm[0].size : reads_relative * is->raw.disp.size;

    return (struct outline){
        .mnemonic = (uint16_t)mnemonic,
        .length = is->length,
        .relative_size = (uint8_t)(relative_bits / CHAR_BIT),
        .is_jump = mnemonic == ZYDIS_MNEMONIC_JMP || (is_direct && mnemonic != ZYDIS_MNEMONIC_CALL),
        .reads_relative = reads_relative,
        .falls_through = mnemonic != ZYDIS_MNEMONIC_JMP && mnemonic != ZYDIS_MNEMONIC_RET &&
                         mnemonic != ZYDIS_MNEMONIC_INT3 && mnemonic != ZYDIS_MNEMONIC_UD2 &&
                         mnemonic != ZYDIS_MNEMONIC_HLT,
        .pushes_fp =
            mnemonic == ZYDIS_MNEMONIC_PUSH && is->opcode == OPCODE_PUSH_RBP && !is->raw.rex.B,
        .leaves_frame =
            mnemonic == ZYDIS_MNEMONIC_LEAVE ||
            (mnemonic == ZYDIS_MNEMONIC_POP && is->opcode == OPCODE_POP_RBP && !is->raw.rex.B),
    };
}

static const struct outline *learn(struct machine_code code) {
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction is;

    if (!decode(code, &decoder, &context, &is))
        return NULL;

    size_t head = is.raw.disp.size     ? is.raw.disp.offset
                  : is.raw.imm[0].size ? is.raw.imm[0].offset
                                       : is.length;
    uint64_t key = head <= HEAD_MAX; /* a longer head gets key 0, which nothing looks up */
    for (size_t i = 0; key && i < head; i++)
        key = key << CHAR_BIT | code.bytes[i];

    struct memo *memo = memo_for(key);
    *memo = (struct memo){key, outline_of(&is)};
    return &memo->outline;
}

const struct outline *decode_outline(struct machine_code code) {
    uint64_t key = 1;

    for (size_t i = 0; i < MIN(code.size, HEAD_MAX); i++) {
        key = key << CHAR_BIT | code.bytes[i];

        const struct memo *memo = memo_for(key);
        if (memo->key == key)
            return memo->outline.length <= code.size ? &memo->outline : NULL;
    }
    return learn(code);
}

uint64_t decode_relative(struct machine_code code, const struct outline *outline) {
    struct cursor bytes = cursor_over(code.bytes, outline->length);

    cursor_seek(&bytes, outline->length - outline->relative_size);
    int64_t distance =
        outline->relative_size == 1 ? (int8_t)cursor_u8(&bytes) : (int32_t)cursor_u32(&bytes);
    return (uint64_t)code.start + outline->length + (uint64_t)distance;
}

uint64_t decode_target(struct machine_code code, const struct outline *outline) {
    bool is_direct = outline->is_jump && outline->relative_size && !outline->reads_relative;

    return is_direct ? decode_relative(code, outline) : UINT64_MAX;
}
