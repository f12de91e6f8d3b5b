#include "daemon/worker/arch/aarch64_decode.h"
#include "daemon/worker/arch/points.h"

#define STUB_JUMP_OFFSET (3 * A64_SIZE) /* after adrp, ldr and add */

bool code_next_transfer(struct machine_code *code, uint64_t origin, struct transfer *transfer) {
    struct machine_code first = *code;

    while (code->size >= A64_SIZE) {
        uint32_t word = decode_word(*code);
        struct transfer found = {
            .start = code->start, .end = code->start + A64_SIZE, .target = decode_target(*code)};

        if (a64_is_indirect_jump(word) && code->start == first.start + STUB_JUMP_OFFSET) {
            found.target = decode_slot(first, origin);
            found.indirect = found.target != UINT64_MAX;
        }
        *code = code_from(*code, A64_SIZE);
        if (a64_is_direct_jump(word) || a64_is_indirect_jump(word))
            found.kind = TRANSFER_JUMP;
        else if (a64_is_return(word))
            found.kind = TRANSFER_RETURN;
        else if (!a64_is_call(word))
            continue;
        *transfer = found;
        return true;
    }
    return false;
}

/* The number of the register whose name starts `text`, or -1. Sets *rest to what follows it. */
static int parse_register(char *text, char **rest) {
    *rest = text + strlen("sp");
    if (g_str_has_prefix(text, "sp"))
        return ARCH_REGISTER_SP;
    if ((*text != 'x' && *text != 'w') || !g_ascii_isdigit(text[1]))
        return -1;

    uint64_t number = g_ascii_strtoull(text + 1, rest, 10);
    return number < ARCH_REGISTER_SP ? (int)number : -1;
}

/* "-8@x28", "4@[x0]" or "-4@[sp, 152]" */
bool code_parse_argument(const char *text, struct gc_site *site) {
    char *rest;
    uint64_t size = g_ascii_strtoull(text + (*text == '-'), &rest, 10);

    if (*rest != '@' || size > sizeof(uint64_t))
        return false;

    bool in_memory = rest[1] == '[';
    int reg = parse_register(rest + 1 + in_memory, &rest);
    if (reg < 0)
        return false;

    int64_t offset = in_memory && *rest == ',' ? g_ascii_strtoll(rest + 1, &rest, 10) : 0;
    if (offset != (int16_t)offset || (in_memory && *rest != ']'))
        return false;
    site->operand = (struct gc_operand){(uint8_t)reg, (uint8_t)size, (int16_t)offset};
    site->flags |= in_memory ? GC_MEMORY : 0;
    return true;
}
