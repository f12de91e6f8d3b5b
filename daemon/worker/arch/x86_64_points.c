#include "daemon/worker/arch/points.h"
#include "daemon/worker/arch/x86_64_decode.h"

bool code_next_transfer(struct machine_code *code, uint64_t origin, struct transfer *transfer) {
    for (const struct outline *next; (next = decode_outline(*code));) {
        struct transfer found = {.start = code->start,
                                 .end = code->start + next->length,
                                 .target = next->relative_size ? decode_relative(*code, next)
                                                               : UINT64_MAX,
                                 .indirect = next->reads_relative};

        *code = code_from(*code, next->length);
        if (next->mnemonic == ZYDIS_MNEMONIC_JMP)
            found.kind = TRANSFER_JUMP;
        else if (next->mnemonic == ZYDIS_MNEMONIC_RET)
            found.kind = TRANSFER_RETURN;
        else if (next->mnemonic != ZYDIS_MNEMONIC_CALL)
            continue;
        *transfer = found;
        return true;
    }
    return false;
}

/* The DWARF number of the register whose name, of four or eight bytes, starts `text`; or -1. */
static int parse_register(const char *text) {
    static const char legacy[][3] = {"ax", "dx", "cx", "bx", "si", "di", "bp", "sp"};

    if (!g_str_has_prefix(text, "%r") && !g_str_has_prefix(text, "%e"))
        return -1;
    for (size_t i = 0; i < G_N_ELEMENTS(legacy); i++)
        if (g_str_has_prefix(text + 2, legacy[i]))
            return (int)i;

    uint64_t number = g_ascii_strtoull(text + 2, NULL, 10);
    return number >= G_N_ELEMENTS(legacy) && number < ARCH_REGISTER_PC ? (int)number : -1;
}

bool code_parse_argument(const char *text, struct gc_site *site) {
    char *rest;
    uint64_t size = g_ascii_strtoull(text + (*text == '-'), &rest, 10);

    if (*rest != '@' || size > WORD_SIZE)
        return false;

    int64_t offset = g_ascii_strtoll(rest + 1, &rest, 10);
    bool in_memory = *rest == '(';
    int reg = parse_register(rest + in_memory);
    if (reg < 0 || offset != (int16_t)offset || (in_memory && rest[strcspn(rest, ",)")] != ')'))
        return false;
    site->operand = (struct gc_operand){(uint8_t)reg, (uint8_t)size, (int16_t)offset};
    site->flags |= in_memory ? GC_MEMORY : 0;
    return true;
}
