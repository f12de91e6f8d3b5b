/*
 * An OSR method takes over in the middle of a loop, and keeps the frame of the unoptimised method
 * under its own. Its frame pointer leads to that method again, and from there past their caller.
 * So it gets a rule, from its own prologue and from the epilogue that takes down both frames:
 *
 *   mov (%rbp),%rax; push %rax; ... lea OWN(%rsp),%rbp  ...  add $BOTH,%rsp; pop ...; pop %rbp; ret
 */
#include "bpf/arch/x86_64_walk.h"
#include "daemon/runtime/dotnet/dotnet.h"
#include "daemon/unwind/table.h"

#define PROLOGUE_MAX 96
#define ENTRY "\x48\x8b\x45\x00\x50"
#define MOV_RSP_RBP "\x48\x8b\xec"
#define LEA_RBP_8 "\x48\x8d\x6c\x24"
#define LEA_RBP_32 "\x48\x8d\xac\x24"
#define ADD_RSP_8 "\x48\x83\xc4"
#define ADD_RSP_32 "\x48\x81\xc4"
#define POP_RBP_RET "\x5d\xc3"

/* The unoptimised frame has room for five registers, its frame pointer and a return address. */
#define INHERITED_MIN (7 * ARCH_WORD)

#define take(code, bytes) take_bytes(code, bytes, sizeof(bytes) - 1)

static bool take_bytes(struct cursor *code, const char *bytes, size_t size) {
    return cursor_left(code) >= size && memcmp(code->data + code->offset, bytes, size) == 0 &&
           cursor_bytes(code, size);
}

/* Moves past where the frame pointer is set. Returns how far up the stack it points, or -1. */
static int64_t pass_prologue(struct cursor *code) {
    if (!take(code, ENTRY))
        return -1;
    for (; code->offset < PROLOGUE_MAX && cursor_left(code); cursor_u8(code)) {
        if (take(code, MOV_RSP_RBP))
            return 0;
        if (take(code, LEA_RBP_8))
            return cursor_u8(code);
        if (take(code, LEA_RBP_32))
            return cursor_u32(code);
    }
    return -1;
}

/* How much of the stack an epilogue here gives back, or 0 if this is not one. */
static int64_t measure_epilogue(struct cursor code) {
    int64_t size;

    if (take(&code, ADD_RSP_8))
        size = cursor_u8(&code);
    else if (take(&code, ADD_RSP_32))
        size = cursor_u32(&code);
    else
        return 0;
    /* pop %rbx, and %r12 to %r15 */
    while (take(&code, "\x5b") || take(&code, "\x41\x5c") || take(&code, "\x41\x5d") ||
           take(&code, "\x41\x5e") || take(&code, "\x41\x5f"))
        size += ARCH_WORD;
    return take(&code, POP_RBP_RET) ? size + ARCH_RULE_FRAMED.cfa_offset : 0;
}

GBytes *dotnet_derive_unwind(const struct code *described, struct cursor code, uint64_t size) {
    int64_t own = described->osr ? pass_prologue(&code) : -1;
    uint64_t body = code.offset;
    int64_t both = 0;

    /* The method's own epilogue comes before those of its exception handlers. */
    for (; own >= 0 && !both && cursor_left(&code); cursor_u8(&code))
        both = measure_epilogue(code);
    if (both < own + INHERITED_MIN || both > INT32_MAX || size > TABLE_CODE_MAX)
        return NULL;

    struct table_builder *builder = table_builder_new();
    struct unwind_rule rule = ARCH_RULE_FRAMED;
    table_builder_add(builder, 0, &rule);
    rule.cfa_offset = (int32_t)(both - own);
    table_builder_add(builder, body, &rule);
    table_builder_add(builder, size, &(struct unwind_rule){UNWIND_NONE});
    return table_builder_finish(builder);
}
