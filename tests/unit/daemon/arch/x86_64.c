/* What the walker knows of x86-64: leaves without a frame, PLT entries and signal frames. */
#include <string.h>
#include <ucontext.h>

#include "tests/unit/daemon/stack.h"

/* A generated leaf. The frame pointer leads to `outer`; `caller` is on top of the stack. */
static uint64_t leaf, caller, outer;

static void stop_in_leaf(uint64_t returns_to) {
    caller = returns_to;
    outer = root();
    leaf = generated();
    interrupt(leaf, SLOT(4));
    stack.words[0] = caller;
    stack.words[5] = outer;
}

static void set_call(const void *code, size_t size) {
    struct arch_leaf *evidence = &stack.copy.state.leaf;

    memset(evidence->call, 0, sizeof(evidence->call));
    memcpy(evidence->call + sizeof(evidence->call) - size, code, size);
}

static void call_directly(uint64_t target) {
    uint8_t code[5] = {0xe8};

    memcpy(code + 1, &(int32_t){(int32_t)(target - caller)}, sizeof(int32_t));
    set_call(code, sizeof(code));
}

static void call_indirectly(void) {
    set_call("\xff\xd1", 2); /* call *%rcx */
}

static void expect_frameless(void) {
    EXPECT(ROOT, LEAF(leaf), CALLER(caller, INFERRED), CALLER(outer, FRAME_POINTER));
}

static void expect_framed(void) {
    EXPECT(ROOT, LEAF(leaf), CALLER(outer, FRAME_POINTER));
}

START_TEST(a_leaf_at_its_entry_or_return_keeps_its_caller) {
    /* push %rbp; ret; ret $8; endbr64 */
    static const char *const instructions[] = {"\x55", "\xc3", "\xc2\x08", "\xf3\x0f\x1e\xfa"};

    for (size_t i = 0; i < G_N_ELEMENTS(instructions); i++) {
        stop_in_leaf(generated());
        expect_framed();
        memcpy(stack.copy.state.leaf.after, instructions[i], strlen(instructions[i]));
        expect_frameless();
    }
}
END_TEST

START_TEST(a_leaf_in_mid_prologue_keeps_its_caller) {
    stop_in_leaf(generated());
    stack.words[0] = SLOT(4);
    stack.words[1] = caller;
    memcpy(stack.copy.state.leaf.after, (uint8_t[]){0x48, 0x89, 0xe5}, 3); /* mov %rsp,%rbp */
    expect_frameless();
}
END_TEST

START_TEST(a_direct_call_counts_only_if_it_is_to_the_leaf) {
    stop_in_leaf(generated());
    call_directly(leaf - 16);
    expect_frameless();
    call_directly(leaf + 16);
    expect_framed();
    call_directly(leaf - FUNCTION_SIZE);
    expect_framed();
}
END_TEST

START_TEST(a_far_call_to_the_leaf_counts) {
    uint8_t through_rax[] = {0x48, 0xb8, [10] = 0xff, 0xd0};
    uint8_t through_r10[] = {0x49, 0xba, [10] = 0x41, 0xff, 0xd2};

    stop_in_leaf(generated());
    memcpy(through_rax + 2, &leaf, sizeof(leaf));
    memcpy(through_r10 + 2, &leaf, sizeof(leaf));
    set_call(through_rax, sizeof(through_rax));
    expect_frameless();
    set_call(through_r10, sizeof(through_r10));
    expect_frameless();
}
END_TEST

START_TEST(an_indirect_call_counts_if_the_frame_pointer_leads_nowhere) {
    stop_in_leaf(root());
    call_indirectly();
    stack.words[5] = 42;
    EXPECT(ROOT, LEAF(leaf), CALLER(caller, INFERRED));
}
END_TEST

START_TEST(an_indirect_call_counts_just_before_a_prologue) {
    stop_in_leaf(generated());
    call_indirectly();
    expect_framed();
    memcpy(stack.copy.state.leaf.after + 6, (uint8_t[]){0x55, 0x48, 0x89, 0xe5}, 4);
    expect_frameless();
}
END_TEST

START_TEST(a_guess_waits_for_pending_evidence) {
    stop_in_leaf(function(UNWIND_PLACE_PENDING, NO_RULE));
    call_indirectly();
    ck_assert(!finish_walk(&walk, &stack.copy));
    ck_assert_uint_eq(walk.n_frames, 0);
}
END_TEST

START_TEST(a_plt_entry_pushes_a_word_part_of_the_way_through) {
    const int after_push = 11;
    struct unwind_rule rule = frame_of(1);

    rule.kind = UNWIND_PLT;
    rule.cfa_extra = after_push;

    uint64_t start = root(), entry = native(rule);

    for (int offset = 0; offset < 16; offset++) {
        interrupt(entry + offset, 0);
        stack.words[offset >= after_push] = start;
        EXPECT(ROOT, LEAF(entry + offset), CALLER(start, EH_FRAME));
    }
}
END_TEST

/* The C library's ucontext_t says where the kernel puts each register. */
START_TEST(a_signal_frame_restores_every_register) {
    static const int by_dwarf_number[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                          REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                          REG_R12, REG_R13, REG_R14, REG_R15};
    struct unwind_rule rule = frame_of(1);

    rule.cfa_register = (uint8_t)_i;

    uint64_t start = root(), interrupted = native(rule), handler = native(frame_of(1));
    uint64_t trampoline = native((struct unwind_rule){.kind = UNWIND_SIGNAL});
    uint64_t frames[] = {LEAF(handler), UNWIND_FRAME(trampoline, PROFILE_WALKER_EH_FRAME),
                         UNWIND_FRAME(interrupted, PROFILE_WALKER_SIGNAL), CALLER(start, EH_FRAME)};
    ucontext_t context = {0};

    context.uc_mcontext.gregs[REG_RIP] = (greg_t)interrupted;
    context.uc_mcontext.gregs[by_dwarf_number[_i]] = (greg_t)SLOT(300);
    interrupt(handler, 0);
    stack.words[0] = trampoline;
    memcpy(stack.words + 1, &context, sizeof(context));
    stack.words[300] = start;
    expect_frames(PROFILE_END_ROOT, frames, 4);

    /* As if the handler ran on a stack of its own, and only that was copied. */
    stack.copy.size = 300 * WORD;
    expect_frames(PROFILE_END_STACK_COPY_SHORT, frames, 3);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, a_leaf_at_its_entry_or_return_keeps_its_caller);
    tcase_add_test(tests, a_leaf_in_mid_prologue_keeps_its_caller);
    tcase_add_test(tests, a_direct_call_counts_only_if_it_is_to_the_leaf);
    tcase_add_test(tests, a_far_call_to_the_leaf_counts);
    tcase_add_test(tests, an_indirect_call_counts_if_the_frame_pointer_leads_nowhere);
    tcase_add_test(tests, an_indirect_call_counts_just_before_a_prologue);
    tcase_add_test(tests, a_guess_waits_for_pending_evidence);
    tcase_add_test(tests, a_plt_entry_pushes_a_word_part_of_the_way_through);
    tcase_add_loop_test(tests, a_signal_frame_restores_every_register, 0, ARCH_REGISTER_PC);
}
