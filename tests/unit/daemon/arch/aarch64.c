/* The walker on arm64: the link register, frame records, signatures and signal frames. */
#include <signal.h>
#include <stddef.h>

#include "tests/unit/daemon/stack.h"

#define PUSH 0xa9bf7bfd     /* stp x29, x30, [sp, #-16]! */
#define SET_FP 0x910003fd   /* mov x29, sp */
#define POP 0xa8c17bfd      /* ldp x29, x30, [sp], #16 */
#define WORK 0x91000400     /* add x0, x0, #1 */
#define RET 0xd65f03c0      /* ret */
#define RETAA 0xd65f0bff    /* retaa */
#define JUMP 0x17fffff0     /* b .-64 */
#define BRANCH 0x54ffffe1   /* b.ne .-4 */
#define CALL_X16 0xd63f0200 /* blr x16 */
#define JUMP_X17 0xd61f0220 /* br x17 */

#define LINK (stack.copy.state.registers[ARCH_REGISTER_RETURN])

/* As GCC lays a frame out: its record is at the bottom. */
static struct unwind_rule record_under(int words) {
    struct unwind_rule rule = frame_of(words);

    rule.fp = (int16_t)(-words * WORD);
    rule.ra = (int16_t)(rule.fp + WORD);
    return rule;
}

static uint64_t native_leaf(void) {
    return native((struct unwind_rule){.kind = UNWIND_CFA,
                                       .cfa_register = ARCH_REGISTER_SP,
                                       .ra = ARCH_REGISTER_RETURN,
                                       .flags = UNWIND_RA_IN_REGISTER});
}

START_TEST(signatures_are_stripped) {
    uint64_t signature = ~arch_code_bits() & (UINT64_C(0x55) << 48);
    uint64_t start = root(), caller = native(record_under(4)), leaf = native_leaf();

    interrupt(leaf, 0);
    LINK = caller | signature;
    stack.words[1] = start | signature;
    EXPECT(ROOT, LEAF(leaf), CALLER(caller, EH_FRAME), CALLER(start, EH_FRAME));
}

START_TEST(a_caller_has_no_link_register) {
    uint64_t leaf = native_leaf(), caller = native_leaf();

    interrupt(leaf, 0);
    LINK = caller;
    EXPECT(UNSUPPORTED_RULE, LEAF(leaf), CALLER(caller, EH_FRAME));
}

START_TEST(a_frame_record_may_lie_anywhere_in_its_frame) {
    uint64_t start = root(), caller = native(record_under(6)), leaf = generated();

    interrupt(leaf, SLOT(0));
    stack.words[0] = SLOT(10);
    stack.words[1] = caller;
    stack.words[3] = generated(); /* where the caller's would be, had the record been on top */
    stack.words[11] = start;
    EXPECT(ROOT, LEAF(leaf), CALLER(caller, FRAME_POINTER), CALLER(start, EH_FRAME));
}

START_TEST(a_signal_frame_gives_every_register) {
    uint64_t start = root(), leaf = native_leaf(), handler = native_leaf();
    uint64_t trampoline = native((struct unwind_rule){.kind = UNWIND_SIGNAL});
    char *context = (char *)stack.words + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);
    mcontext_t saved = {.regs[ARCH_REGISTER_RETURN] = start, .sp = SLOT(400), .pc = leaf};

    interrupt(handler, 0);
    LINK = trampoline;
    memcpy(context, &saved, offsetof(mcontext_t, pstate));
    EXPECT(ROOT, LEAF(handler), UNWIND_FRAME(trampoline, PROFILE_WALKER_EH_FRAME),
           UNWIND_FRAME(leaf, PROFILE_WALKER_SIGNAL), CALLER(start, EH_FRAME));
}

static const struct {
    uint32_t before, after[3];
    bool is_called; /* x16 still holds its start */
    bool has_frame;
} leaves[] = {
    {RET, {PUSH, SET_FP}},
    {RET, {BRANCH, JUMP_X17, PUSH}},
    {CALL_X16, {PUSH, SET_FP}},
    {PUSH, {SET_FP, CALL_X16}},
    {WORK, {WORK, BRANCH, RET}},
    {POP, {RETAA}},
    {POP, {JUMP_X17, WORK, CALL_X16}},
    {WORK, {WORK, JUMP}, .is_called = true},
    {WORK, {WORK, JUMP, PUSH}, .has_frame = true},
    {SET_FP, {WORK, JUMP}, .is_called = true, .has_frame = true},
    {WORK, {CALL_X16, RET}, .has_frame = true},
    {WORK, {POP, RET}, .has_frame = true},
};

START_TEST(the_code_tells_whether_a_leaf_has_a_frame) {
    uint64_t start = root(), caller = generated(), leaf = generated();
    struct arch_leaf *code = &stack.copy.state.leaf;

    interrupt(leaf, SLOT(leaves[_i].has_frame ? 2 : 4));
    code->before[ARCH_LEAF_BEHIND - 1] = leaves[_i].before;
    memcpy(code->after, leaves[_i].after, sizeof(leaves[_i].after));
    code->call[0] = CALL_X16;
    stack.copy.state.registers[16] = leaves[_i].is_called ? leaf - 64 : 0;
    LINK = leaves[_i].has_frame ? leaf - 32 : caller;
    stack.words[2] = SLOT(4);
    stack.words[3] = caller;
    stack.words[5] = start;
    EXPECT(ROOT, LEAF(leaf),
           leaves[_i].has_frame ? CALLER(caller, FRAME_POINTER) : CALLER(caller, INFERRED),
           CALLER(start, FRAME_POINTER));
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, signatures_are_stripped);
    tcase_add_test(tests, a_caller_has_no_link_register);
    tcase_add_test(tests, a_frame_record_may_lie_anywhere_in_its_frame);
    tcase_add_test(tests, a_signal_frame_gives_every_register);
    tcase_add_loop_test(tests, the_code_tells_whether_a_leaf_has_a_frame, 0, G_N_ELEMENTS(leaves));
}
