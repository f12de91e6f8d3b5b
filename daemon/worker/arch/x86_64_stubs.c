/* The small pieces of x86-64 code that linkers and C libraries make. */
#include <string.h>

#include "daemon/worker/arch/x86_64_decode.h"
#include "daemon/worker/span.h"
#include "lib/base/cursor.h"

#define ENTRY_STUB_MAX 256

enum {
    BYTE_NOP = 0x90,
    BYTE_INT3 = 0xcc,
    PREFIX_OPERAND_SIZE = 0x66,
    PREFIX_CS = 0x2e,
    BYTE_ESCAPE = 0x0f,
    BYTE_LONG_NOP = 0x1f,
    MODRM_HAS_SIB = 0x04,
    MODRM_DISPLACEMENT_8 = 0x40,
    MODRM_DISPLACEMENT_32 = 0x80,
    MODRM_RM_RELATIVE = 5,
};

/* By hand, because this runs after every function and the decoder would triple its cost. */
static bool skip_filler(struct cursor *bytes) {
    uint8_t byte = cursor_u8(bytes);

    while (byte == PREFIX_OPERAND_SIZE || byte == PREFIX_CS)
        byte = cursor_u8(bytes);
    if (byte != BYTE_ESCAPE)
        return !bytes->failed && (byte == BYTE_NOP || byte == BYTE_INT3 || byte == 0);
    if (cursor_u8(bytes) != BYTE_LONG_NOP)
        return false;

    uint8_t modrm = cursor_u8(bytes);
    cursor_bytes(bytes, (modrm & MODRM_HAS_SIB ? sizeof(uint8_t) : 0) +
                            (modrm & MODRM_DISPLACEMENT_8 ? sizeof(uint8_t) : 0) +
                            (modrm & MODRM_DISPLACEMENT_32 ? sizeof(uint32_t) : 0));
    return !bytes->failed;
}

uint32_t code_padding_size(struct machine_code code) {
    struct cursor bytes = cursor_over(code.bytes, code.size);
    size_t size = 0;

    while (skip_filler(&bytes))
        size = bytes.offset;
    return (uint32_t)size;
}

struct machine_code code_find_sigreturn(struct machine_code code) {
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t trampoline[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    const uint8_t *found = memmem(code.bytes, code.size, trampoline, sizeof(trampoline));

    if (!found)
        return (struct machine_code){0};
    return code_head(code_from(code, (uint32_t)(found - code.bytes)), sizeof(trampoline));
}

/*
 * A stub runs straight to a call and never returns. The test matters because linkers have pointed
 * the entry of a library at whatever code came first.
 */
uint32_t code_entry_stub_size(struct machine_code code) {
    struct machine_code rest = code_head(code, ENTRY_STUB_MAX);
    bool has_called = false;

    for (struct instruction next; decode_next(&rest, &next);) {
        has_called |= next.is.mnemonic == ZYDIS_MNEMONIC_CALL;
        if (next.is.mnemonic == ZYDIS_MNEMONIC_RET ||
            (!has_called && decode_target(&next) != UINT64_MAX))
            return 0;
        if (!decode_falls_through(&next))
            break;
    }
    return has_called ? rest.start - code.start : 0;
}

uint64_t code_jump_target(struct machine_code code) {
    for (struct instruction next; decode_next(&code, &next);)
        if (next.is.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            return next.is.mnemonic == ZYDIS_MNEMONIC_JMP ? decode_target(&next) : UINT64_MAX;
    return UINT64_MAX;
}

static bool uses_got(const struct instruction *instruction) {
    return (instruction->is.attributes & ZYDIS_ATTRIB_HAS_MODRM) &&
           instruction->is.raw.modrm.mod == 0 && instruction->is.raw.modrm.rm == MODRM_RM_RELATIVE;
}

/* A stub starts with its jump through the GOT, or an endbr64 before that, and runs to the next. */
void code_list_plt_stubs(struct machine_code code, GArray *stubs) {
    uint32_t end = code.start + code.size, start = code.start;
    size_t first = stubs->len;

    for (struct instruction next; decode_next(&code, &next);) {
        if (next.is.mnemonic == ZYDIS_MNEMONIC_JMP && uses_got(&next)) {
            struct span stub = {(uint32_t)(next.end + (uint64_t)next.is.raw.disp.value),
                                end - start, start};

            if (stubs->len > first)
                g_array_index(stubs, struct span, stubs->len - 1).size -= stub.size;
            g_array_append_val(stubs, stub);
        }
        if (next.is.mnemonic != ZYDIS_MNEMONIC_ENDBR64)
            start = code.start;
    }
}

/* A lazy stub pushes its number and jumps to the header, which pushes a word from the GOT. */
void code_add_plt_rows(struct machine_code code, struct table_builder *builder) {
    struct unwind_rule rule = {
        .kind = UNWIND_CFA, .cfa_register = ARCH_REGISTER_SP, .ra = -WORD_SIZE};
    uint32_t start = code.start;
    int32_t words = 1;

    for (struct instruction next; decode_next(&code, &next); start = code.start) {
        bool pushes = next.is.mnemonic == ZYDIS_MNEMONIC_PUSH;

        if (pushes && uses_got(&next))
            words = 2;
        rule.cfa_offset = words * WORD_SIZE;
        table_builder_add(builder, start, &rule);
        words = decode_falls_through(&next) ? words + pushes : 1;
    }
    if (code.size)
        table_builder_add(builder, code.start, &(struct unwind_rule){.kind = UNWIND_NONE});
}
