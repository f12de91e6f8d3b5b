/* Unwind tables against an array with a rule for each byte of code. */
#include "daemon/unwind/table.h"
#include "tests/unit/unit.h"

#define PAGE (1 << UNWIND_PAGE_BITS)
#define CODE_SIZE (16 * PAGE)

/* Rule 0 is no rule. */
static struct unwind_rule numbered(int number) {
    return (struct unwind_rule){.cfa_offset = number, .kind = number ? UNWIND_CFA : UNWIND_NONE};
}

static bool add(struct table_builder *builder, uint64_t offset, int number) {
    struct unwind_rule rule = numbered(number);

    return table_builder_add(builder, offset, &rule);
}

static void expect(GBytes *table, uint64_t offset, int number) {
    struct unwind_rule found = table_lookup(table, offset), wanted = numbered(number);

    /* Check writes down each assertion that passes, which is slow. */
    if (memcmp(&found, &wanted, sizeof(found)) != 0)
        ck_abort_msg("rule %d at %ju, not %d", found.cfa_offset, (uintmax_t)offset, number);
}

START_TEST(lookups_agree_with_the_model) {
    static const int strides[] = {2, 40, PAGE, 4 * PAGE};
    static int model[CODE_SIZE + PAGE];
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    struct table_builder *builder = table_builder_new();
    int stride = strides[_i % G_N_ELEMENTS(strides)];
    uint32_t at = g_rand_int_range(random, 0, stride), filled = at;
    int number = 0;

    for (; at < CODE_SIZE; at += g_rand_int_range(random, 0, stride)) {
        while (filled < at)
            model[filled++] = number;
        number = g_rand_int_range(random, 0, 5);
        if (!add(builder, at, number))
            ck_abort_msg("offset %u was refused", at);
    }
    do
        model[filled++] = number;
    while (filled % PAGE);

    g_autoptr(GBytes) table = table_builder_finish(builder);

    for (size_t offset = 0; offset < G_N_ELEMENTS(model); offset++)
        expect(table, offset, model[offset]);
    expect(table, UINT64_C(1) << (32 + UNWIND_PAGE_BITS), 0);
}
END_TEST

START_TEST(a_page_may_have_a_row_for_each_byte) {
    struct table_builder *builder = table_builder_new();

    for (int at = 0; at < 2 * PAGE; at++)
        add(builder, at, at + 1);

    g_autoptr(GBytes) table = table_builder_finish(builder);

    for (int at = 0; at < 2 * PAGE; at++)
        expect(table, at, at + 1);
}
END_TEST

START_TEST(a_refused_row_changes_nothing) {
    struct table_builder *builder = table_builder_new();
    int at = 1;

    while (add(builder, at, at))
        at++;
    ck_assert(!add(builder, 0, 1));
    ck_assert(!add(builder, TABLE_CODE_MAX, 1));
    ck_assert(add(builder, at + 1, 1));

    g_autoptr(GBytes) table = table_builder_finish(builder);

    expect(table, 0, 0);
    expect(table, at, at - 1);
    expect(table, at + 1, 1);
}
END_TEST

START_TEST(a_table_cut_short_gives_no_wrong_rule) {
    struct table_builder *builder = table_builder_new();

    add(builder, 0, 7);

    g_autoptr(GBytes) table = table_builder_finish(builder);
    g_autoptr(GBytes) empty = table_builder_finish(table_builder_new());

    expect(table, 0, 7);
    expect(empty, 0, 0);
    for (size_t size = 0; size < g_bytes_get_size(table); size++) {
        g_autoptr(GBytes) cut = g_bytes_new(g_bytes_get_data(table, NULL), size);
        int found = table_lookup(cut, 0).cfa_offset;

        ck_assert(found == 0 || found == 7);
    }
}
END_TEST

START_TEST(offsets_may_be_extreme) {
    const struct unwind_rule rule = {.cfa_offset = INT32_MIN, .fp = -256, .kind = UNWIND_CFA};
    struct table_builder *builder = table_builder_new();

    ck_assert(table_builder_add(builder, 0, &rule));

    g_autoptr(GBytes) table = table_builder_finish(builder);
    ck_assert_int_eq(table_lookup(table, 0).cfa_offset, INT32_MIN);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, lookups_agree_with_the_model, 0, 16);
    tcase_add_test(tests, a_page_may_have_a_row_for_each_byte);
    tcase_add_test(tests, a_refused_row_changes_nothing);
    tcase_add_test(tests, offsets_may_be_extreme);
    tcase_add_test(tests, a_table_cut_short_gives_no_wrong_rule);
}
