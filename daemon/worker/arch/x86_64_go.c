#include <string.h>

#include "bpf/arch/x86_64_walk.h"
#include "daemon/worker/arch/go_frame.h"
#include "daemon/worker/arch/x86_64_decode.h"
#include "lib/base/cursor.h"

#define COMPARE_WITH_MEMBER "\x48\x3b\x83" /* cmp N(%rbx),%rax */
#define STORE_GOROUTINE "\x48\x89\x7c\x24" /* mov %rdi,N(%rsp) */

const uint8_t go_instruction_unit = 1;

/* The displacement of the first instruction that starts so, or 0. */
static int16_t displacement_after(struct machine_code code, const char *opcode, size_t size) {
    const uint8_t *found = code.size ? memmem(code.bytes, code.size, opcode, strlen(opcode)) : NULL;
    struct cursor bytes = cursor_over(code.bytes, code.size);

    if (!found)
        return 0;
    cursor_seek(&bytes, (size_t)(found - code.bytes) + strlen(opcode));
    return (int16_t)cursor_uint(&bytes, size);
}

/* Wrappers between calling conventions have the same names as these, and none of the patterns. */
void go_note_landmark(struct go_landmarks *landmarks, const char *name, struct machine_code code) {
    if (strcmp(name, "gosave_systemstack_switch") == 0)
        landmarks->saver = code.start;
    else if (go_is_runtime(name, "systemstack") && !landmarks->working_for)
        landmarks->working_for = displacement_after(code, COMPARE_WITH_MEMBER, sizeof(int32_t));
    else if (go_is_runtime(name, "asmcgocall") && !landmarks->goroutine_under_c)
        landmarks->goroutine_under_c = displacement_after(code, STORE_GOROUTINE, sizeof(int8_t));
}

/* Any function that takes stack space first saves the frame pointer in it. */
static struct unwind_rule rule_by_depth(int32_t depth) {
    if (depth < 0 || depth > INT32_MAX - ARCH_WORD)
        return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
    return (struct unwind_rule){.kind = UNWIND_CFA,
                                .cfa_register = ARCH_REGISTER_SP,
                                .cfa_offset = depth + ARCH_WORD,
                                .ra = -ARCH_WORD,
                                .fp = depth ? -2 * ARCH_WORD : UNWIND_SAME,
                                .base = UNWIND_LOST};
}

/* For a function that is waiting for a call that it made on another stack. */
static struct unwind_rule rule_after_switch(const struct go_landmarks *landmarks, const char *name,
                                            int32_t depth) {
    struct unwind_rule rule = rule_by_depth(depth);

    if (go_is_runtime(name, "mcall")) /* the goroutine is parked, and may be running elsewhere */
        return (struct unwind_rule){.kind = UNWIND_ROOT};
    if (go_is_runtime(name, "morestack") && landmarks->working_for)
        return (struct unwind_rule){.kind = UNWIND_GO_FROM_SYSTEM,
                                    .cfa_extra = landmarks->working_for};
    if (go_is_runtime(name, "asmcgocall") && landmarks->goroutine_under_c) {
        rule.kind = UNWIND_GO_FROM_C;
        rule.cfa_extra = landmarks->goroutine_under_c;
    } else if (depth) {
        rule = ARCH_RULE_FRAMED;
    } else if (go_is_runtime(name, "systemstack") && landmarks->working_for) { /* before Go 1.21 */
        rule.kind = UNWIND_GO_FROM_SYSTEM;
        rule.cfa_extra = landmarks->working_for;
    } else {
        rule.kind = UNWIND_UNSUPPORTED;
    }
    return rule;
}

/* A frame that has called is looked up by the call's last byte, where no interrupted one is. */
static void add_switching(const struct go_landmarks *landmarks, const char *name,
                          struct machine_code code, int32_t depth, struct table_builder *builder) {
    struct unwind_rule waiting = rule_after_switch(landmarks, name, depth);
    struct unwind_rule running = depth ? ARCH_RULE_FRAMED : ARCH_RULE_FRAMELESS(0);

    table_builder_add(builder, code.start, &running);
    for (const struct outline *next; (next = decode_outline(code));
         code = code_from(code, next->length)) {
        if (next->mnemonic != ZYDIS_MNEMONIC_CALL ||
            (next->relative_size && decode_relative(code, next) == landmarks->saver))
            continue;
        table_builder_add(builder, code.start + next->length - 1, &waiting);
        table_builder_add(builder, code.start + next->length, &running);
    }
}

void go_add_stretch(const struct go_landmarks *landmarks, const struct go_function *function,
                    struct machine_code code, int32_t depth, struct table_builder *builder) {
    struct unwind_rule rule = rule_by_depth(depth);

    /* From one byte early, because a walker looks up the return address minus one. */
    if (g_str_has_prefix(function->name, "runtime.sigreturn")) {
        table_builder_add(builder, code.start - 1, &(struct unwind_rule){.kind = UNWIND_SIGNAL});
    } else if (function->is_outermost && !go_is_runtime(function->name, "sigtramp")) {
        table_builder_add(builder, code.start, &(struct unwind_rule){.kind = UNWIND_ROOT});
    } else if (function->switches_stack) {
        add_switching(landmarks, function->name, code, depth, builder);
    } else {
        table_builder_add(builder, code.start, &rule);
    }
}
