#include "bpf/arch/aarch64_walk.h"
#include "daemon/worker/arch/go_frame.h"

const uint8_t go_instruction_unit = A64_SIZE;

/* No walk crosses from a thread's own stack to a goroutine's, so none are needed. */
void go_note_landmark(struct go_landmarks *landmarks, const char *name, struct machine_code code) {
}

/* The return address is at the bottom of a frame, and the frame pointer is saved just under it. */
static struct unwind_rule rule_by_depth(int32_t depth) {
    struct unwind_rule rule = ARCH_RULE_FRAMELESS(0);

    rule.flags &= ~UNWIND_INFERRED;
    rule.base = UNWIND_LOST;
    if (depth < 0)
        return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
    if (depth > INT16_MAX - ARCH_WORD) /* too far for a rule */
        return (struct unwind_rule){.kind = UNWIND_NONE};
    if (depth) {
        rule.cfa_offset = depth;
        rule.ra = (int16_t)-depth;
        rule.fp = (int16_t)(-depth - ARCH_WORD);
        rule.flags = 0;
    }
    return rule;
}

void go_add_stretch(const struct go_landmarks *landmarks, const struct go_function *function,
                    struct machine_code code, int32_t depth, struct table_builder *builder) {
    struct unwind_rule rule = rule_by_depth(depth);

    /* Under mcall the goroutine is parked, and may be running elsewhere. */
    if (go_is_runtime(function->name, "mcall") ||
        (function->is_outermost && !go_is_runtime(function->name, "sigtramp")))
        rule = (struct unwind_rule){.kind = UNWIND_ROOT};
    else if (function->switches_stack)
        rule = (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
    table_builder_add(builder, code.start, &rule);
}
