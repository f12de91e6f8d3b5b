/* Decoding and printing arm64 instructions. The words are as GNU as makes them. */
#include <glib.h>

#include "client/annotate/arch/instruction.h"
#include "tests/unit/unit.h"

#define ADDRESS 0x41e3b0

static struct decoded decode_last(const uint32_t *words, size_t count) {
    struct arch_memory memory = {0};
    struct decoded decoded;

    for (size_t i = 0; i < count; i++)
        ck_assert(arch_decode((const uint8_t *)&words[i], 4, ADDRESS + 4 * i, &memory, &decoded));
    return decoded;
}

static const struct {
    uint32_t word;
    enum flow flow;
    int64_t distance;
    const char *text;
} singles[] = {
    {0x91000400, FLOW_NEXT, 0, "add     x0, x0, #1"},
    {0x97fffffe, FLOW_CALL, -8, "bl      there"},
    {0x14000004, FLOW_JUMP, 16, "b       there"},
    {0x54ffffe1, FLOW_BRANCH, -4, "b.ne    there"},
    {0x37180041, FLOW_BRANCH, 8, "tbnz    w1, #3, there"},
    {0xd65f03c0, FLOW_RETURN, 0, "ret"},
    {0xd4200000, FLOW_TRAP, 0, "brk     #0"},
    {0x02000000, FLOW_NEXT, 0, ".inst   0x02000000"},
};

START_TEST(single_instructions) {
    struct decoded decoded = decode_last(&singles[_i].word, 1);
    char text[ARCH_TEXT_MAX];

    ck_assert_int_eq(decoded.flow, singles[_i].flow);
    ck_assert_uint_eq(decoded.target, singles[_i].distance ? ADDRESS + singles[_i].distance : 0);
    arch_format((const uint8_t *)&singles[_i].word, 4, ADDRESS, "there", text);
    ck_assert_str_eq(text, singles[_i].text);
}

START_TEST(targets_that_take_several) {
    /* adrp x16, 0x930000; ldr x17, [x16, #8]; add x16, x16, #8; br x17 */
    static const uint32_t stub[] = {0xd0002890, 0xf9400611, 0x91002210, 0xd61f0220};
    /* mov x2, #0x5678; movk x2, #0x1234, lsl #16; blr x2 */
    static const uint32_t far[] = {0xd28acf02, 0xf2a24682, 0xd63f0040};
    /* mov x2, #0x5678; ldp x1, x2, [sp]; blr x2 */
    static const uint32_t lost[] = {0xd28acf02, 0xa9400be1, 0xd63f0040};

    ck_assert_uint_eq(decode_last(stub, G_N_ELEMENTS(stub)).slot, 0x930008);
    ck_assert_uint_eq(decode_last(far, G_N_ELEMENTS(far)).target, 0x12345678);
    ck_assert_uint_eq(decode_last(lost, G_N_ELEMENTS(lost)).target, 0);
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, single_instructions, 0, G_N_ELEMENTS(singles));
    tcase_add_test(tests, targets_that_take_several);
}
