/* The walker on made-up stacks: each kind of rule, and each reason for ending. */
#include "tests/unit/daemon/stack.h"

static struct unwind_rule based_on(uint8_t number) {
    struct unwind_rule rule = frame_of(2);

    rule.cfa_register = number;
    return rule;
}

/* Frames of any size, of which some keep a frame pointer and some use the register for data. */
START_TEST(mixed_stacks_reach_their_root) {
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    uint64_t expected[50];
    uint64_t pc = root();
    uint64_t fp = 0;
    int top = STACK_WORDS;

    interrupt(0, 0);
    for (size_t i = G_N_ELEMENTS(expected) - 1; i > 0; i--) {
        int words = g_rand_int_range(random, 3, 9);
        struct unwind_rule rule = frame_of(words);
        bool framed = g_rand_boolean(random);

        expected[i] = framed ? CALLER(pc, FRAME_POINTER) : CALLER(pc, EH_FRAME);
        stack.words[top - 1] = pc;
        if (framed || g_rand_boolean(random)) {
            stack.words[top - 2] = fp;
            rule.fp = -2 * WORD;
            fp = framed ? SLOT(top - 2) : g_rand_int(random);
        }
        pc = framed ? generated() : native(rule);
        top -= words;
    }
    expected[0] = LEAF(pc);
    stack.copy.state.registers[ARCH_REGISTER_PC] = pc;
    stack.copy.state.registers[ARCH_REGISTER_SP] = SLOT(top);
    stack.copy.state.registers[ARCH_REGISTER_FP] = fp;
    expect_frames(PROFILE_END_ROOT, expected, G_N_ELEMENTS(expected));
}
END_TEST

START_TEST(a_call_that_ends_its_function_belongs_to_it) {
    uint64_t past_the_end = root() + FUNCTION_MIDDLE;
    uint64_t first_byte = native(frame_of(1)) - FUNCTION_MIDDLE;

    interrupt(first_byte, 0);
    stack.words[0] = past_the_end;
    EXPECT(ROOT, LEAF(first_byte), CALLER(past_the_end, EH_FRAME));
}
END_TEST

START_TEST(a_realigned_frame_loads_its_cfa) {
    uint64_t start = root(), caller = generated();
    uint64_t leaf = native((struct unwind_rule){.kind = UNWIND_CFA_LOADED,
                                                .cfa_register = ARCH_REGISTER_FP,
                                                .cfa_offset = -WORD,
                                                .cfa_extra = WORD,
                                                .ra = -WORD,
                                                .flags = UNWIND_FP_AT_FP});

    interrupt(leaf, SLOT(4));
    stack.words[3] = SLOT(9);
    stack.words[4] = SLOT(12);
    stack.words[9] = caller;
    stack.words[13] = start;
    EXPECT(ROOT, LEAF(leaf), CALLER(caller, EH_FRAME), CALLER(start, FRAME_POINTER));
}
END_TEST

START_TEST(the_base_register_is_restored_or_lost) {
    struct unwind_rule rule = frame_of(2);
    uint64_t start = root(), resolver = native(based_on(ARCH_REGISTER_BASE));

    rule.base = _i ? UNWIND_LOST : -2 * WORD;

    uint64_t leaf = native(rule);

    interrupt(leaf, 0);
    stack.words[0] = SLOT(20);
    stack.words[1] = resolver;
    stack.words[21] = start;
    if (_i)
        EXPECT(UNSUPPORTED_RULE, LEAF(leaf), CALLER(resolver, EH_FRAME));
    else
        EXPECT(ROOT, LEAF(leaf), CALLER(resolver, EH_FRAME), CALLER(start, EH_FRAME));
}
END_TEST

START_TEST(a_scratch_register_is_known_only_in_the_leaf) {
    const int scratch = 5;
    uint64_t start = root(), callee = native(frame_of(1));
    uint64_t vfork = native((struct unwind_rule){.kind = UNWIND_CFA,
                                                 .cfa_register = ARCH_REGISTER_SP,
                                                 .ra = scratch,
                                                 .flags = UNWIND_RA_IN_REGISTER});

    interrupt(vfork, 0);
    stack.copy.state.registers[scratch] = start;
    EXPECT(ROOT, LEAF(vfork), CALLER(start, EH_FRAME));

    stack.copy.state.registers[ARCH_REGISTER_PC] = callee;
    stack.words[0] = vfork;
    EXPECT(UNSUPPORTED_RULE, LEAF(callee), CALLER(vfork, EH_FRAME));
}
END_TEST

START_TEST(a_rule_may_say_that_the_caller_has_no_frame_yet) {
    struct unwind_rule rule = frame_of(1);

    rule.flags = UNWIND_FOR_CALLER;

    uint64_t start = root(), caller = generated(), leaf = function(UNWIND_PLACE_GENERATED, rule);

    interrupt(leaf, 0);
    stack.words[0] = caller;
    stack.words[1] = start;
    EXPECT(ROOT, LEAF(leaf), CALLER(caller, JIT_RULE), CALLER(start, INFERRED));
}
END_TEST

START_TEST(an_inferred_rule_must_lead_to_code) {
    struct unwind_rule rule = frame_of(2);

    rule.flags = UNWIND_INFERRED;

    uint64_t by_rule = root(), by_fp = root(), leaf = native(rule);

    interrupt(leaf, SLOT(4));
    stack.words[1] = by_rule;
    stack.words[5] = by_fp;
    EXPECT(ROOT, LEAF(leaf), CALLER(by_rule, INFERRED));
    stack.words[1] = 42;
    EXPECT(ROOT, LEAF(leaf), CALLER(by_fp, FRAME_POINTER));
}
END_TEST

START_TEST(only_native_code_marks_a_root_with_zero) {
    uint64_t compiled = native(frame_of(1)), bare = native(NO_RULE), jit = generated();

    interrupt(compiled, 0);
    EXPECT(ROOT, LEAF(compiled));
    stack.words[0] = bare;
    EXPECT(NO_FRAME_POINTER, LEAF(compiled), CALLER(bare, EH_FRAME));

    interrupt(jit, SLOT(2));
    EXPECT(NOT_CODE, LEAF(jit));
    stack.words[3] = bare;
    EXPECT(ROOT, LEAF(jit), CALLER(bare, FRAME_POINTER));
    stack.words[3] = jit;
    EXPECT(NO_FRAME_POINTER, LEAF(jit), CALLER(jit, FRAME_POINTER));
}
END_TEST

START_TEST(a_frame_pointer_must_rise_through_the_stack) {
    const uint64_t wrong[] = {0, SLOT(0) - WORD, SLOT(2) + 1, SLOT(STACK_WORDS)};
    uint64_t jit = generated();

    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        interrupt(jit, wrong[i]);
        EXPECT(NO_FRAME_POINTER, LEAF(jit));
    }
    interrupt(jit, SLOT(2));
    stack.words[2] = SLOT(2);
    stack.words[3] = jit;
    EXPECT(NO_FRAME_POINTER, LEAF(jit), CALLER(jit, FRAME_POINTER));
}
END_TEST

START_TEST(a_short_copy_is_told_from_the_end_of_the_stack) {
    uint64_t leaf = native(frame_of(STACK_WORDS + 1));

    interrupt(leaf, 0);
    EXPECT(UNREADABLE_STACK, LEAF(leaf));
    stack.copy.missing = 0;
    EXPECT(STACK_COPY_SHORT, LEAF(leaf));
    stack.copy.size = 0;
    EXPECT(STACK_COPY_SHORT, LEAF(leaf));
}
END_TEST

START_TEST(the_depth_limit_cuts_only_what_is_deeper) {
    uint64_t start = root(), leaf = native(frame_of(1));

    interrupt(leaf, 0);
    stack.words[0] = leaf;
    stack.words[1] = start;
    walk.depth = 3;
    EXPECT(ROOT, LEAF(leaf), CALLER(leaf, EH_FRAME), CALLER(start, EH_FRAME));
    walk.depth = 2;
    EXPECT(DEPTH_LIMIT, LEAF(leaf), CALLER(leaf, EH_FRAME));
}
END_TEST

START_TEST(a_caller_that_cannot_be_walked_says_why) {
    uint64_t leaf = native(frame_of(1));

    interrupt(leaf, SLOT(4));
    stack.words[5] = root(); /* where a guess by frame pointer would lead */
    stack.words[0] = 42;
    EXPECT(NOT_CODE, LEAF(leaf));
    stack.words[0] = function(UNWIND_PLACE_UNREADABLE, NO_RULE);
    EXPECT(NO_TABLE, LEAF(leaf), CALLER(stack.words[0], EH_FRAME));
    stack.words[0] = native((struct unwind_rule){.kind = UNWIND_UNSUPPORTED});
    EXPECT(UNSUPPORTED_RULE, LEAF(leaf), CALLER(stack.words[0], EH_FRAME));
    stack.words[0] = native(based_on(ARCH_REGISTER_COUNT));
    EXPECT(UNSUPPORTED_RULE, LEAF(leaf), CALLER(stack.words[0], EH_FRAME));
}
END_TEST

START_TEST(a_pending_table_stalls_before_its_frame) {
    interrupt(native(frame_of(1)), 0);
    stack.words[0] = function(UNWIND_PLACE_PENDING, NO_RULE);
    ck_assert(!finish_walk(&walk, &stack.copy));
    ck_assert_uint_eq(walk.n_frames, 1);
}
END_TEST

START_TEST(a_walk_goes_on_from_the_collectors_frames) {
    uint64_t start = root();

    interrupt(start, 0);
    stack.copy.state.known = UNWIND_BIT(ARCH_REGISTER_PC) | UNWIND_BIT(ARCH_REGISTER_SP);
    stack.copy.state.walker = PROFILE_WALKER_EH_FRAME;
    walk.frames[walk.n_frames++] = LEAF(42);
    ck_assert(finish_walk(&walk, &stack.copy));
    ck_assert_uint_eq(walk.n_frames, 2);
    ck_assert_uint_eq(walk.frames[0], LEAF(42));
    ck_assert_uint_eq(walk.frames[1], CALLER(start, EH_FRAME));
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, mixed_stacks_reach_their_root, 0, 20);
    tcase_add_test(tests, a_call_that_ends_its_function_belongs_to_it);
    tcase_add_test(tests, a_realigned_frame_loads_its_cfa);
    tcase_add_loop_test(tests, the_base_register_is_restored_or_lost, 0, 2);
    tcase_add_test(tests, a_scratch_register_is_known_only_in_the_leaf);
    if (!ARCH_HAS_LINK_REGISTER) /* or the call would have lost its return address */
        tcase_add_test(tests, a_rule_may_say_that_the_caller_has_no_frame_yet);
    tcase_add_test(tests, an_inferred_rule_must_lead_to_code);
    tcase_add_test(tests, only_native_code_marks_a_root_with_zero);
    tcase_add_test(tests, a_frame_pointer_must_rise_through_the_stack);
    tcase_add_test(tests, a_short_copy_is_told_from_the_end_of_the_stack);
    tcase_add_test(tests, the_depth_limit_cuts_only_what_is_deeper);
    tcase_add_test(tests, a_caller_that_cannot_be_walked_says_why);
    tcase_add_test(tests, a_pending_table_stalls_before_its_frame);
    tcase_add_test(tests, a_walk_goes_on_from_the_collectors_frames);
}
