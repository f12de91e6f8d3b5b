/* What the worker reads off machine code and USDT notes to place probes. */
#include "daemon/worker/arch/points.h"
#include "tests/unit/unit.h"

START_TEST(a_return_inside_an_immediate_is_none) {
    /* mov $0xc3c3c3c3, %eax; call +2; je +1; ret; jmp *8(%rip); half an instruction */
    static const uint8_t bytes[] = {0xb8, 0xc3, 0xc3, 0xc3, 0xc3, 0xe8, 2, 0, 0, 0,
                                    0x74, 1,    0xc3, 0xff, 0x25, 8,    0, 0, 0, 0xe8};
    struct machine_code code = {bytes, 100, sizeof(bytes)};
    struct transfer next;

    ck_assert(code_next_transfer(&code, 0, &next));
    ck_assert(next.kind == TRANSFER_CALL && next.end == 110 && next.target == 112 &&
              !next.indirect);
    ck_assert(code_next_transfer(&code, 0, &next));
    ck_assert(next.kind == TRANSFER_RETURN && next.start == 112);
    ck_assert(code_next_transfer(&code, 0, &next));
    ck_assert(next.kind == TRANSFER_JUMP && next.target == 127 && next.indirect);
    ck_assert(!code_next_transfer(&code, 0, &next));
    ck_assert_uint_eq(code.size, 1);
}

START_TEST(usdt_arguments_are_parsed_or_refused) {
    static const char *const refused[] = {
        "",          "4@",        "-4@$2",           "16@%rax",
        "8@x(%rip)", "8@0(%rip)", "8@(%rax,%rbx,8)", "4@99999(%rsp)",
        "8@(%rax",   "8@%r16"};
    struct gc_site site = {0};

    ck_assert(code_parse_argument("-4@%r13d 8@(%rax)", &site));
    ck_assert(site.operand.reg == 13 && site.operand.size == 4 && !site.flags);
    ck_assert(code_parse_argument("-4@-112(%rbp)", &site));
    ck_assert(site.operand.reg == ARCH_REGISTER_FP && site.operand.offset == -112 &&
              site.flags == GC_MEMORY);
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        ck_assert_msg(!code_parse_argument(refused[i], &site), "%s", refused[i]);
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, a_return_inside_an_immediate_is_none);
    tcase_add_test(tests, usdt_arguments_are_parsed_or_refused);
}
