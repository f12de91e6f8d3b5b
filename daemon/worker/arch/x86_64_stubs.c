/* The small pieces of x86-64 code that linkers and C libraries make. */
#include <string.h>

#include "daemon/worker/arch/x86_64_decode.h"
#include "daemon/worker/span.h"

#define ENTRY_STUB_MAX 256

uint32_t code_padding_size(struct machine_code code) {
    struct machine_code rest = code;

    while (rest.size) {
        const struct outline *next = decode_outline(rest);

        if (rest.bytes[0] == 0) /* linkers fill between sections with zeros */
            rest = code_from(rest, 1);
        else if (next &&
                 (next->mnemonic == ZYDIS_MNEMONIC_NOP || next->mnemonic == ZYDIS_MNEMONIC_INT3))
            rest = code_from(rest, next->length);
        else
            break;
    }
    return code.size - rest.size;
}

bool code_is_marker(const char *name) {
    return false;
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
 * A stub runs straight to a call, and has not made room on the stack as a function would have. The
 * test matters because linkers have pointed the entry of a library at whatever code came first.
 */
uint32_t code_entry_stub_size(struct machine_code code) {
    struct machine_code rest = code_head(code, ENTRY_STUB_MAX);
    uint32_t to_first_call = 0;
    bool makes_room = false;

    for (const struct outline *next; (next = decode_outline(rest));) {
        rest = code_from(rest, next->length);
        if (!to_first_call) {
            if (next->is_jump)
                return 0;
            makes_room |=
                next->mnemonic == ZYDIS_MNEMONIC_PUSH || next->mnemonic == ZYDIS_MNEMONIC_SUB;
            to_first_call = next->mnemonic == ZYDIS_MNEMONIC_CALL ? rest.start - code.start : 0;
        }
        /* Either this is a function, or the stub ended with its call and another follows. */
        if (next->mnemonic == ZYDIS_MNEMONIC_RET)
            return makes_room ? 0 : to_first_call;
        if (!next->falls_through)
            break;
    }
    return to_first_call ? rest.start - code.start : 0;
}

uint64_t code_jump_target(struct machine_code code) {
    for (const struct outline *next; (next = decode_outline(code));
         code = code_from(code, next->length))
        if (next->is_jump || !next->falls_through || next->mnemonic == ZYDIS_MNEMONIC_CALL)
            return next->falls_through ? UINT64_MAX : decode_target(code, next);
    return UINT64_MAX;
}

uint64_t code_first_reference(struct machine_code code, uint64_t origin) {
    for (const struct outline *next; (next = decode_outline(code));
         code = code_from(code, next->length))
        if (next->reads_relative)
            return decode_relative(code, next);
    return UINT64_MAX;
}

/* A stub starts with its jump through the GOT, or an endbr64 before that, and runs to the next. */
void code_list_plt_stubs(struct machine_code code, uint64_t origin, GArray *stubs) {
    uint32_t end = code.start + code.size, start = code.start;
    size_t first = stubs->len;

    for (const struct outline *next; (next = decode_outline(code));
         code = code_from(code, next->length)) {
        if (next->is_jump && next->reads_relative) {
            struct span stub = {(uint32_t)decode_relative(code, next), end - start, start};

            if (stubs->len > first)
                g_array_index(stubs, struct span, stubs->len - 1).size -= stub.size;
            g_array_append_val(stubs, stub);
        }
        if (next->mnemonic != ZYDIS_MNEMONIC_ENDBR64)
            start = code.start + next->length;
    }
}

/* A lazy stub pushes its number and jumps to the header, which pushes a word from the GOT. */
void code_add_plt_rows(struct machine_code code, struct table_builder *builder) {
    struct unwind_rule rule = {
        .kind = UNWIND_CFA, .cfa_register = ARCH_REGISTER_SP, .ra = -WORD_SIZE};
    int32_t words = 1;

    for (const struct outline *next; (next = decode_outline(code));
         code = code_from(code, next->length)) {
        bool pushes = next->mnemonic == ZYDIS_MNEMONIC_PUSH;

        if (pushes && next->reads_relative)
            words = 2;
        rule.cfa_offset = words * WORD_SIZE;
        table_builder_add(builder, code.start, &rule);
        words = next->falls_through ? words + pushes : 1;
    }
    if (code.size)
        table_builder_add(builder, code.start, &(struct unwind_rule){.kind = UNWIND_NONE});
}
