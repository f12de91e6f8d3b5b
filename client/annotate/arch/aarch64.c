/* Control flow is read off the words. Capstone only prints them, since it lacks the newer ones. */
#include <capstone.h>
#include <elf.h>
#include <glib.h>
#include <inttypes.h>

#include "client/annotate/arch/instruction.h"
#include "lib/base/arch/aarch64.h"
#include "lib/base/cursor.h"

#define MNEMONIC_WIDTH 7

const uint16_t arch_machine = EM_AARCH64;
const int arch_stub_length = 6;

static uint32_t word_at(const uint8_t *bytes, size_t size) {
    struct cursor cursor = cursor_over(bytes, size);

    return cursor_u32(&cursor);
}

static enum flow flow_of(uint32_t word) {
    if (word == A64_NOP)
        return FLOW_PADDING;
    if (a64_is_call(word))
        return FLOW_CALL;
    if (a64_is_branch(word))
        return FLOW_BRANCH;
    if (a64_is_return(word))
        return FLOW_RETURN;
    if (a64_is_trap(word))
        return FLOW_TRAP;
    return a64_falls_through(word) ? FLOW_NEXT : FLOW_JUMP;
}

/* Encodings that are reserved, or hold only extensions. Small numbers and pointers fall there. */
static bool is_unlikely(uint32_t word) {
    uint32_t group = a64_field(word, 25, 4);

    return group == 0 || group == 1 || group == 3;
}

/* Here `addresses` holds, for each register, the slot that it was loaded from. */
static void follow_values(uint32_t word, uint64_t address, struct arch_memory *memory,
                          struct decoded *decoded) {
    uint64_t base = memory->constants[a64_base(word)], value = 0;
    bool is_vector = a64_field(word, 26, 1);

    if (a64_is_address(word)) {
        value = a64_address(word, address);
    } else if (a64_is_wide_move(word)) {
        value = a64_moved(word, memory->constants[a64_first(word)]);
    } else if (a64_is_add(word) && base) {
        decoded->mentions = value = base + a64_addend(word);
    } else if (a64_is_word_load(word) && base) {
        decoded->mentions = base + a64_word_offset(word);
        decoded->accessed = sizeof(uint64_t);
    } else if (a64_is_literal_load(word)) {
        decoded->mentions = address + a64_distance(word);
        decoded->accessed = (uint8_t)(4 << a64_field(word, 30, is_vector ? 2 : 1));
        if (is_vector)
            return;
    }
    /* Whatever else it is, it may change the registers that it names first and third. */
    if (!a64_computes(word) && !decoded->accessed)
        memory->constants[a64_third(word)] = memory->addresses[a64_third(word)] = 0;
    if (a64_first(word) != A64_SP) {
        memory->constants[a64_first(word)] = value;
        memory->addresses[a64_first(word)] = decoded->accessed ? decoded->mentions : 0;
    }
}

bool arch_decode(const uint8_t *bytes, size_t size, uint64_t address, struct arch_memory *memory,
                 struct decoded *decoded) {
    uint32_t word = word_at(bytes, size);

    if (size < A64_SIZE || address % A64_SIZE)
        return false;
    *decoded = (struct decoded){A64_SIZE, flow_of(word), is_unlikely(word)};
    if (decoded->flow == FLOW_NEXT)
        follow_values(word, address, memory, decoded);
    if (decoded->flow == FLOW_NEXT || decoded->flow == FLOW_PADDING)
        return true;

    if (a64_is_indirect_call(word) || a64_is_indirect_jump(word)) {
        decoded->target = memory->constants[a64_base(word)];
        decoded->mentions = decoded->slot = memory->addresses[a64_base(word)];
        decoded->accessed = decoded->slot ? sizeof(uint64_t) : 0;
    } else if (decoded->flow != FLOW_RETURN && decoded->flow != FLOW_TRAP) {
        decoded->target = address + a64_distance(word);
    }
    *memory = (struct arch_memory){0};
    return true;
}

void arch_format(const uint8_t *bytes, size_t size, uint64_t address, const char *label,
                 char text[ARCH_TEXT_MAX]) {
    static csh capstone;
    uint32_t word = word_at(bytes, size);
    cs_insn *is;

    if ((!capstone && cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone) != CS_ERR_OK) ||
        !cs_disasm(capstone, bytes, size, address, 1, &is)) {
        g_snprintf(text, ARCH_TEXT_MAX, "%-*s 0x%08" PRIx32, MNEMONIC_WIDTH, ".inst", word);
        return;
    }

    /* A target is the last operand. */
    char *target = strrchr(is->op_str, '#');
    bool is_direct = a64_is_direct_call(word) || a64_is_direct_jump(word) || a64_is_branch(word);
    bool is_labelled = label && target && is_direct;
    if (is_labelled)
        *target = '\0';
    g_snprintf(text, ARCH_TEXT_MAX, "%-*s %s%s", MNEMONIC_WIDTH, is->mnemonic, is->op_str,
               is_labelled ? label : "");
    g_strchomp(text);
    cs_free(is, 1);
}
