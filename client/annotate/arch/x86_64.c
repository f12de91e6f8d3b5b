#include <Zydis/Zydis.h>
#include <elf.h>
#include <glib.h>

#include "client/annotate/arch/instruction.h"

#define MNEMONIC_WIDTH 7
#define CASES_MAX 65536
#define NO_REGISTER (-1)

const uint16_t arch_machine = EM_X86_64;
const int arch_stub_length = 2;

struct full {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t address;
};

static bool decode(const uint8_t *bytes, size_t size, struct full *full) {
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &full->is, full->operands));
}

static int number_of(ZydisRegister part) {
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? (int)(whole - ZYDIS_REGISTER_RAX)
                                                                : NO_REGISTER;
}

static uint64_t value_in(const uint64_t *values, ZydisRegister part) {
    int number = number_of(part);

    return number == NO_REGISTER ? 0 : values[number];
}

static enum flow flow_of(const ZydisDecodedInstruction *is) {
    switch (is->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return FLOW_PADDING;
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_TRAP;
    default:
        return is->meta.category == ZYDIS_CATEGORY_COND_BR ? FLOW_BRANCH : FLOW_NEXT;
    }
}

/* Zeros and small numbers, which most data is, decode as `add [rax], al` and its neighbours. */
static bool is_unlikely(const struct full *full) {
    const ZydisDecodedInstruction *is = &full->is;
    bool is_zero = is->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
                   is->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && is->length == 2 &&
                   is->opcode <= 2 && !is->raw.modrm.mod && !is->raw.modrm.reg && !is->raw.modrm.rm;

    return is_zero || is->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
           is->meta.category == ZYDIS_CATEGORY_IO ||
           is->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
           (is->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED && is->mnemonic != ZYDIS_MNEMONIC_HLT);
}

static bool is_rare(const ZydisDecodedInstruction *is) {
    bool is_arithmetic_on_bytes =
        is->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && is->opcode < 0x38 && is->opcode % 2 == 0;

    return is_arithmetic_on_bytes || is->mnemonic == ZYDIS_MNEMONIC_ADC ||
           is->mnemonic == ZYDIS_MNEMONIC_SBB || is->mnemonic == ZYDIS_MNEMONIC_ENTER ||
           is->meta.category == ZYDIS_CATEGORY_X87_ALU ||
           is->meta.category == ZYDIS_CATEGORY_ROTATE || is->meta.category == ZYDIS_CATEGORY_FLAGOP;
}

static uint64_t absolute(const struct full *full, const ZydisDecodedOperand *operand) {
    ZyanU64 address = 0;

    ZydisCalcAbsoluteAddress(&full->is, operand, full->address, &address);
    return address;
}

static struct jump_table table_at(const struct arch_memory *memory,
                                  const ZydisDecodedOperand *operand) {
    uint64_t base = value_in(memory->addresses, operand->mem.base);

    if (!operand->mem.index || operand->size != 8 * operand->mem.scale ||
        operand->mem.scale < sizeof(int32_t) || (operand->mem.base && !base))
        return (struct jump_table){0};
    return (struct jump_table){base + (uint64_t)operand->mem.disp.value, memory->n_cases,
                               operand->mem.scale};
}

static void read_operands(const struct full *full, struct arch_memory *memory,
                          struct decoded *decoded) {
    for (const ZydisDecodedOperand *operand = full->operands;
         operand < full->operands + full->is.operand_count_visible; operand++) {
        bool is_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;

        if (is_memory && operand->mem.base == ZYDIS_REGISTER_RIP) {
            decoded->mentions = absolute(full, operand);
            decoded->accessed = operand->mem.type == ZYDIS_MEMOP_TYPE_MEM ? operand->size / 8 : 0;
        } else if (is_memory && table_at(memory, operand).address) {
            memory->table = table_at(memory, operand);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            if (operand->imm.is_relative)
                decoded->target = absolute(full, operand);
            else if (full->is.raw.imm[0].size == 64)
                decoded->mentions = operand->imm.value.u;
            else if (full->is.mnemonic == ZYDIS_MNEMONIC_CMP)
                memory->compared = operand->imm.value.u;
        }
    }
}

static void note_writes(const struct full *full, uint64_t loaded, struct arch_memory *memory) {
    for (size_t i = 0; i < full->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &full->operands[i];
        int number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                             operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE
                         ? number_of(operand->reg.value)
                         : NO_REGISTER;

        if (number == NO_REGISTER)
            continue;
        memory->constants[number] = loaded;
        memory->addresses[number] = loaded ?: memory->addresses[number];
    }
}

static void follow_indirect(const struct full *full, const struct arch_memory *memory,
                            struct decoded *decoded) {
    const ZydisDecodedOperand *operand = &full->operands[0];

    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        decoded->target = value_in(memory->constants, operand->reg.value);
    decoded->slot = decoded->mentions;
    if (decoded->flow == FLOW_JUMP && !decoded->target && !decoded->slot)
        decoded->table = memory->table;
}

/* A switch checks its range, and leaves by `ja` or `jae` if the index is past its table. */
static uint32_t cases_after(ZydisMnemonic jump, uint64_t compared) {
    if (compared >= CASES_MAX || (jump != ZYDIS_MNEMONIC_JNBE && jump != ZYDIS_MNEMONIC_JNB))
        return 0;
    return (uint32_t)compared + (jump == ZYDIS_MNEMONIC_JNBE);
}

bool arch_decode(const uint8_t *bytes, size_t size, uint64_t address, struct arch_memory *memory,
                 struct decoded *decoded) {
    struct full full;

    full.address = address;
    if (!decode(bytes, size, &full))
        return false;
    *decoded =
        (struct decoded){full.is.length, flow_of(&full.is), is_unlikely(&full), is_rare(&full.is)};
    if (decoded->flow == FLOW_PADDING)
        return true;
    read_operands(&full, memory, decoded);
    if (decoded->flow == FLOW_NEXT) {
        note_writes(&full, decoded->accessed ? 0 : decoded->mentions, memory);
        return true;
    }
    if (!decoded->target && (decoded->flow == FLOW_CALL || decoded->flow == FLOW_JUMP))
        follow_indirect(&full, memory, decoded);
    memset(memory->constants, 0, sizeof(memory->constants));
    memory->n_cases = cases_after(full.is.mnemonic, memory->compared);
    memory->compared = CASES_MAX;
    memory->table = (struct jump_table){0};
    return true;
}

/* Zydis 4.0 leaves out the size of a lone operand, though nothing else tells it: `inc [rcx]`. */
static bool needs_size(const ZydisDecodedInstruction *is) {
    return is->operand_count_visible == 1 && is->meta.branch_type == ZYDIS_BRANCH_TYPE_NONE;
}

static const ZydisFormatter *formatter_for(const ZydisDecodedInstruction *is) {
    static const ZydisFormatterProperty off[] = {
        ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
        ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
        ZYDIS_FORMATTER_PROP_DISP_PADDING,
        ZYDIS_FORMATTER_PROP_IMM_PADDING,
    };
    static ZydisFormatter intel;
    static bool ready;

    if (!ready) {
        ZydisFormatterInit(&intel, ZYDIS_FORMATTER_STYLE_INTEL);
        for (size_t i = 0; i < G_N_ELEMENTS(off); i++)
            ZydisFormatterSetProperty(&intel, off[i], 0);
        ready = true;
    }
    ZydisFormatterSetProperty(&intel, ZYDIS_FORMATTER_PROP_FORCE_SIZE, needs_size(is));
    return &intel;
}

/* Zydis says `jnbe` where objdump and the compilers say `ja`. */
static const char *usual_name(const char *mnemonic, char *buffer, size_t size) {
    static const char *const stems[] = {"j", "set", "cmov"};
    static const char *const conditions[][2] = {
        {"z", "e"}, {"nz", "ne"}, {"nb", "ae"}, {"nbe", "a"}, {"nl", "ge"}, {"nle", "g"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(stems); i++)
        for (size_t j = 0; g_str_has_prefix(mnemonic, stems[i]) && j < G_N_ELEMENTS(conditions);
             j++)
            if (g_str_equal(mnemonic + strlen(stems[i]), conditions[j][0])) {
                g_snprintf(buffer, size, "%s%s", stems[i], conditions[j][1]);
                return buffer;
            }
    return mnemonic;
}

void arch_format(const uint8_t *bytes, size_t size, uint64_t address, const char *label,
                 char text[ARCH_TEXT_MAX]) {
    char plain[ARCH_TEXT_MAX] = "", renamed[sizeof("cmovae")];
    struct full full;

    if (decode(bytes, size, &full))
        ZydisFormatterFormatInstruction(formatter_for(&full.is), &full.is, full.operands,
                                        full.is.operand_count_visible, plain, sizeof(plain),
                                        address, NULL);

    char *operands = strchr(plain, ' ');
    if (!operands) {
        g_strlcpy(text, plain, ARCH_TEXT_MAX);
        return;
    }
    *operands++ = '\0';
    if (label && full.is.raw.imm[0].is_relative)
        g_snprintf(text, ARCH_TEXT_MAX, "%-*s %s", MNEMONIC_WIDTH,
                   usual_name(ZydisMnemonicGetString(full.is.mnemonic), renamed, sizeof(renamed)),
                   label);
    else
        g_snprintf(text, ARCH_TEXT_MAX, "%-*s %s", MNEMONIC_WIDTH,
                   usual_name(plain, renamed, sizeof(renamed)), operands);
}
