/*
 * A profile put together from docs/format.md, with none of the writer's code or constants. Every
 * release has to read it, so it may be added to but never changed.
 */
#include <xxhash.h>
#include <zstd.h>

#include "lib/base/fd.h"
#include "tests/unit/lib/script.h"
#include "tests/unit/unit.h"

#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

static void put_integer(GByteArray *out, uint64_t value, unsigned size) {
    for (unsigned i = 0; i < size; i++)
        g_byte_array_append(out, BYTES(value >> 8 * i));
}

static GByteArray *start_segment(void) {
    GByteArray *out = g_byte_array_new();

    g_byte_array_append(out, BYTES(0x89, 'J', 'I', 'T', 'P', 'R', 'O', 'F'));
    put_integer(out, 1, 4);
    put_integer(out, 0, 8);
    put_integer(out, XXH32(out->data, 20, 0), 4);
    return out;
}

static void put_block(GByteArray *out, unsigned type, const uint8_t *body, size_t body_size) {
    uint8_t stored[512];
    size_t size = ZSTD_compress(stored, sizeof(stored), body, body_size, 1);
    bool has_samples = type == 3;

    put_integer(out, type, 2);
    put_integer(out, 0, 2);
    put_integer(out, size, 4);
    put_integer(out, body_size, 4);
    put_integer(out, has_samples ? 3 : 0, 4);
    put_integer(out, has_samples ? 100 : 0, 8);
    put_integer(out, has_samples ? 110 : 0, 8);
    put_integer(out, has_samples ? 5000 : 0, 8);
    put_integer(out, XXH32(stored, size, 0), 4);
    put_integer(out, XXH32(out->data + out->len - 44, 44, 0), 4);
    g_byte_array_append(out, stored, size);
}

/* clang-format off */
static const uint8_t kernel_names[] = {
    0, 2, 'k', 0,
    30, 1, 2,
};
static const uint8_t names[] = {
    0, 12, 'a', 0, 'b', 0, 'c', 0, 'd', 0, 'e', 0, 'f', 0,
    /* a process */
    1, 1, 84,  2, 1, 7,  3, 9, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 9,  4, 1, 20,
    5, 1, 3,  6, 2, 0xe8, 7,  7, 1, 2,  8, 1, 2,  9, 1, 3,  10, 1, 4,  11, 1, 5,
    12, 1, 10,  13, 1, 12,  14, 1, 6,
    /* a thread */
    20, 1, 2,  21, 1, 86,  22, 1, 6,  23, 1, 1,  24, 1, 2,  25, 1, 3,  26, 1, 4,  27, 1, 1,
    /* two owners */
    30, 2, 4, 1,  31, 2, 3, 0,  32, 2, 8, 0,  33, 2, 9, 0,  34, 2, 4, 4,  35, 2, 5, 0,
    /* a version */
    40, 1, 9,  41, 1, 8,
    /* three frames, the last in the kernel */
    50, 3, 2, 2, 3,  51, 3, 0, 0, 1,  52, 3, 11, 0, 0,  53, 3, 12, 0, 0,  54, 3, 32, 32, 63,
    55, 3, 1, 0, 0,  56, 3, 6, 0, 0,  57, 3, 3, 0, 7,  58, 3, 3, 4, 1,  59, 3, 0, 4, 0,
    60, 3, 1, 0, 0,  61, 3, 20, 2, 2,  62, 3, 1, 0, 0,
};
static const uint8_t stacks[] = {70, 2, 0, 1,  71, 2, 2, 1,  72, 3, 1, 2, 3};
static const uint8_t samples[] = {
    80, 4, 0xc8, 1, 20, 9,  81, 3, 1, 1, 1,  82, 3, 3, 1, 4,  83, 3, 100, 0, 2,  84, 3, 0, 0, 4,
    85, 3, 0, 1, 2,
};
static const uint8_t renames[] = {
    90, 1, 22,  91, 2, 0xca, 1,  92, 1, 4,  93, 10, 'v', 0, 'w', 0, 'x', 0, 'y', 0, 'z', 0,
    94, 1, 21,  95, 1, 22,  96, 1, 23,  97, 1, 24,  98, 1, 2,  99, 1, 5,  100, 1, 1,
    101, 1, 7,  102, 1, 6,
};
static const uint8_t notes[] = {110, 3, '{', '}', 0};
/* clang-format on */

#define THREAD " 7 9 42 10 3 1000 a b c d e 5 6 f 43 f 1 2 3 4a"
#define OUTER ";b c 8 9 d e 11 12 14 f 3 3 0 1 9+16\n"

START_TEST(version_1) {
    g_autoptr(GByteArray) segment = start_segment();
    g_autoptr(GByteArray) side = start_segment();

    put_block(side, 1, kernel_names, sizeof(kernel_names));
    put_block(segment, 1, names, sizeof(names));
    put_block(segment, 2, stacks, sizeof(stacks));
    put_block(segment, 3, samples, sizeof(samples));
    put_block(segment, 4, renames, sizeof(renames));
    put_block(segment, 5, notes, sizeof(notes));

    auto_close int fd = script_file(segment->data, segment->len);
    auto_close int kernel_fd = script_file(side->data, side->len);
    g_autofree char *text = script_read((struct profile_file){fd, kernel_fd}, NULL, NULL);
    ck_assert_str_eq(text, "note {}\n"
                           "5100 50 1 0" THREAD ";a  0 0 d  0 0 20  0 4 4 0" OUTER
                           "5110 50 1 1" THREAD ";k  0 0   0 0 0  7 1 0 0" OUTER
                           "5105 51 5 2" THREAD ";v w 21 22 x y 23 24 20 z 2 4 5 1 7+6" OUTER);
}

/* The stacks 1 2 1 2, 1 3 and 1 3 1 2: new, given, new, first in a list; new; given, second. */
/* clang-format off */
static const uint8_t guessed_stacks[] = {
    70, 3, 0, 3, 0,  71, 3, 4, 1, 2,  72, 2, 2, 1,  73, 7, 5, 0, 5, 1, 5, 0, 2,  74, 3, 2, 1, 2,
};
static const uint8_t guessed_samples[] = {80, 4, 0xc8, 1, 20, 9,  81, 3, 1, 1, 1,  82, 3, 7, 1, 3};
/* clang-format on */

static void list_frames(void *text, const struct profile_batch *batch) {
    for (size_t i = 0; i < batch->n_samples; i++) {
        for (uint32_t id = batch->samples[i].stack; id; id = batch->stacks[id].parent)
            g_string_append_printf(text, "%u", batch->stacks[id].frame);
        g_string_append_c(text, ' ');
    }
}

START_TEST(frames_from_lists) {
    g_autoptr(GByteArray) segment = start_segment();
    g_autoptr(GString) text = g_string_new(NULL);

    put_block(segment, 1, names, sizeof(names));
    put_block(segment, 2, guessed_stacks, sizeof(guessed_stacks));
    put_block(segment, 3, guessed_samples, sizeof(guessed_samples));

    auto_close int fd = script_file(segment->data, segment->len);
    ck_assert_int_eq(profile_read((struct profile_file){fd, -1}, &(struct profile_selection){0},
                                  &(struct profile_visitor){list_frames, NULL, text},
                                  &(struct profile_damage){0}),
                     0);
    ck_assert_str_eq(text->str, "2121 31 2131 ");
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, frames_from_lists);
    tcase_add_test(tests, version_1);
}
