/*
 * LuaJIT gives all of its assembly the interpreter's one rule. That is wrong near the end, where
 * the handler of trace exits is followed by helpers that have no frame: floor, modulo and `next`.
 */
#include <string.h>

#include "daemon/worker/arch/x86_64_decode.h"

#define TAIL_SIZE 2048
#define INTERPRETER_FRAME 80
/* A trace with no spill slots adds 2 words, and its exit 16 for each of the two sets of registers.
 */
#define EXIT_FRAME (INTERPRETER_FRAME + (2 + 16 + 16) * WORD_SIZE)

/* push %rdi; push %rsi; push %rbp; lea 88(%rsp),%rbp; push %rbp; push %rbx */
static const uint8_t exit_handler[] = {0x57, 0x56, 0x55, 0x48, 0x8d, 0x6c, 0x24, 0x58, 0x55, 0x53};
/* movabs $0x7fffffffffffffff,%rax */
static const uint8_t first_helper[] = {0x48, 0xb8, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f};

static struct machine_code find(struct machine_code code, const uint8_t *bytes, size_t size) {
    const uint8_t *found = code.size ? memmem(code.bytes, code.size, bytes, size) : NULL;

    return code_from(code, found ? (uint32_t)(found - code.bytes) : code.size);
}

/* What follows the next such instruction, or empty code. */
static struct machine_code after(struct machine_code code, ZydisMnemonic mnemonic) {
    for (const struct outline *next; (next = decode_outline(code));) {
        code = code_from(code, next->length);
        if (next->mnemonic == mnemonic)
            return code;
    }
    return (struct machine_code){0};
}

static void add_frame(struct table_builder *builder, uint32_t offset, int32_t size) {
    table_builder_add(
        builder, offset,
        &(struct unwind_rule){.kind = UNWIND_CFA,
                              .cfa_register = ARCH_REGISTER_SP,
                              .cfa_offset = size,
                              .ra = -WORD_SIZE,
                              .fp = size > WORD_SIZE ? -2 * WORD_SIZE : UNWIND_SAME,
                              .base = size > WORD_SIZE ? -3 * WORD_SIZE : UNWIND_SAME});
}

void code_mend_luajit_rows(struct machine_code code, struct table_builder *builder) {
    struct machine_code tail = code_from(code, code.size - MIN(code.size, TAIL_SIZE));
    struct machine_code called =
        after(find(tail, exit_handler, sizeof(exit_handler)), ZYDIS_MNEMONIC_CALL);
    struct machine_code helpers = find(called, first_helper, sizeof(first_helper));
    if (!helpers.size)
        return;

    uint32_t end = helpers.start;
    for (struct machine_code rest = helpers; (rest = after(rest, ZYDIS_MNEMONIC_RET)).size;)
        end = rest.start;
    add_frame(builder, called.start - 1, EXIT_FRAME);
    add_frame(builder, called.start, INTERPRETER_FRAME);
    add_frame(builder, helpers.start, WORD_SIZE);
    add_frame(builder, end, INTERPRETER_FRAME);
}
