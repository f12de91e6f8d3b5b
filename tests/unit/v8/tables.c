/* V8's position, baseline, safepoint and translation tables. */
#include "daemon/runtime/v8/maglev.h"
#include "daemon/runtime/v8/positions.h"
#include "tests/unit/unit.h"

#define BYTES(...)                                                                                 \
    g_bytes_new((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* Two prefixes, and bytecodes of 1 and 2 bytes; the last takes 3 and 5 after a prefix. */
static const struct v8_build build = {.position_flag_bits = 1,
                                      .n_bytecodes = 4,
                                      .bytecode_sizes = {1, 1, 1, 2, 1, 1, 1, 3, 1, 1, 1, 5}};

static int32_t position_at(const GArray *positions, uint32_t offset) {
    return v8_positions_find(positions, offset).position;
}

START_TEST(positions_go_both_ways_and_into_inlinees) {
    /* Position 10 at offset 2, position 4 at 7, and that position in the first inlinee at 8. */
    g_autoptr(GBytes) table = BYTES(6, 44, 11, 23, 2, 0x80, 0x80, 0x80, 0x80, 0x10);
    g_autoptr(GArray) positions = v8_positions_decode(&build, table, 0);

    ck_assert_int_eq(position_at(positions, 1), -1);
    ck_assert_int_eq(position_at(positions, 2), 10);
    ck_assert_int_eq(position_at(positions, 6), 10);
    ck_assert_int_eq(position_at(positions, 7), 4);
    ck_assert_uint_eq(v8_positions_find(positions, 7).inlining, 0);
    ck_assert_int_eq(position_at(positions, 8), 4);
    ck_assert_uint_eq(v8_positions_find(positions, 8).inlining, 1);
}
END_TEST

START_TEST(a_cut_table_ends_with_no_position) {
    g_autoptr(GBytes) table = BYTES(6, 44, 10, 0x80);
    g_autoptr(GArray) positions = v8_positions_decode(&build, table, 0);

    ck_assert_int_eq(position_at(positions, 2), 10);
    ck_assert_int_eq(position_at(positions, 7), -1);
}
END_TEST

START_TEST(baseline_code_follows_its_bytecode) {
    /* Position 10 at bytecode 0, and 20 at 5, which follows a wide one. */
    g_autoptr(GBytes) table = BYTES(2, 44, 10, 40);
    g_autoptr(GArray) positions = v8_positions_decode(&build, table, 1);
    g_autoptr(GBytes) bytecode = BYTES(2, 0, 3, 9, 9, 3, 9);
    g_autoptr(GBytes) sizes = BYTES(16, 4, 30, 8);
    g_autoptr(GArray) machine = v8_positions_of_baseline(&build, positions, bytecode, sizes);

    ck_assert_int_eq(position_at(machine, 15), -1);
    ck_assert_int_eq(position_at(machine, 49), 10);
    ck_assert_int_eq(position_at(machine, 50), 20);

    g_autoptr(GBytes) too_few = BYTES(16, 4, 30);
    g_autoptr(GArray) none = v8_positions_of_baseline(&build, positions, bytecode, too_few);
    ck_assert_uint_eq(none->len, 0);
}
END_TEST

START_TEST(maglev_anchors_are_its_calls_and_checks) {
    const struct v8_exits exits = {.start = 20, .n_eager = 1, .n_lazy = 1};
    /* Fields of one byte. The first entry has no exit, and the second returns to offset 16. */
    g_autoptr(GBytes) metadata =
        BYTES(0, 0, 0, 0, 2, 0, 0, 0, 0x91, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 16, 2, 25, 0);
    /* A check, a jump back to it, and a jump to the middle of an exit. */
    g_autoptr(GBytes) code =
        BYTES(0x0f, 0x85, 14, 0, 0, 0, 0xeb, 0xf8, 0xe9, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    g_autoptr(GArray) anchors = v8_maglev_calls(metadata, exits);
    const struct v8_anchor expected[] = {{6, 0}, {8, 0}, {16, 1}};

    v8_maglev_add_checks(anchors, code, exits);
    ck_assert_uint_eq(anchors->len, G_N_ELEMENTS(expected));
    ck_assert_mem_eq(anchors->data, expected, sizeof(expected));
}
END_TEST

START_TEST(a_translation_borrows_from_an_earlier_one) {
    g_autoptr(GBytes) translations = BYTES(
        /* Two frames with a value between them, */
        14, 0, 4, 4, 1, 10, 0, 0, 0, 38, 7, 1, 3, 2, 0, 0,
        /* and then the first two operations again, with another second frame. */
        14, 16, 4, 4, 45 + 2, 1, 18, 4, 0, 0);
    struct v8_frame_state frames[V8_INLINE_DEPTH_MAX];
    const struct v8_frame_state first[] = {{5, 0}, {-1, 1}}, second[] = {{5, 0}, {9, 2}};

    ck_assert_uint_eq(v8_maglev_frames(translations, 0, frames), 2);
    ck_assert_mem_eq(frames, first, sizeof(first));
    ck_assert_uint_eq(v8_maglev_frames(translations, 16, frames), 2);
    ck_assert_mem_eq(frames, second, sizeof(second));
    ck_assert_uint_eq(v8_maglev_frames(translations, 4, frames), 0);
}
END_TEST

static GBytes *noise(GRand *random) {
    uint8_t bytes[96];
    int limit = g_rand_boolean(random) ? 256 : 16;

    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (uint8_t)g_rand_int_range(random, 0, limit);
    return g_bytes_new(bytes, (size_t)g_rand_int_range(random, 0, sizeof(bytes)));
}

START_TEST(noise_stays_in_order_and_in_bounds) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GBytes) one = noise(random);
        g_autoptr(GBytes) other = noise(random);
        g_autoptr(GArray) positions = v8_positions_decode(&build, one, 1);
        g_autoptr(GArray) machine = v8_positions_of_baseline(&build, positions, other, one);
        struct v8_exits exits = {(uint32_t)round % 100, 3, 3};
        g_autoptr(GArray) anchors = v8_maglev_calls(one, exits);
        struct v8_frame_state frames[V8_INLINE_DEPTH_MAX];

        v8_maglev_add_checks(anchors, other, exits);
        for (guint i = 0; i < anchors->len; i++)
            ck_assert_uint_lt(g_array_index(anchors, struct v8_anchor, i).exit, 6);
        for (guint i = 1; i < positions->len; i++)
            ck_assert_uint_le(g_array_index(positions, struct v8_position, i - 1).offset,
                              g_array_index(positions, struct v8_position, i).offset);
        ck_assert_uint_le(machine->len, g_bytes_get_size(other));
        ck_assert_uint_le(v8_maglev_frames(one, (uint32_t)round % 8, frames), V8_INLINE_DEPTH_MAX);
    }
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, positions_go_both_ways_and_into_inlinees);
    tcase_add_test(tests, a_cut_table_ends_with_no_position);
    tcase_add_test(tests, baseline_code_follows_its_bytecode);
    tcase_add_test(tests, maglev_anchors_are_its_calls_and_checks);
    tcase_add_test(tests, a_translation_borrows_from_an_earlier_one);
    tcase_add_test(tests, noise_stays_in_order_and_in_bounds);
}
