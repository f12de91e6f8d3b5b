/* Pages of V8's heap, made up, with their maps in a file that stands for the target's memory. */
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/runtime/v8/page.h"
#include "lib/base/fd.h"
#include "tests/unit/unit.h"

#define MAPS_AT 0x100000
#define MAP_WORDS 16
#define MAP(kind) (MAPS_AT + (uint64_t)(kind)*MAP_WORDS * V8_WORD + V8_TAG)
#define SMI(value) ((uint64_t)(value) << V8_SMI_SHIFT)
#define JUNK 0x1234

enum kind {
    META,
    THING,
    ARRAY,
    TEXT,
    RARE,
    FREE,
    FILLER,
    KINDS
};

static const struct {
    uint16_t type;
    uint8_t words;
} kinds[KINDS] = {{250, 9}, {1057, 3}, {179}, {40}, {256}, {247}, {246, 1}};

static const struct v8_build build = {
    .layout = {.function_shared = 24, .types = {[V8_FUNCTION] = 2065, [V8_BYTES] = 194}},
    .bulk_types = {250, 247, 179, 196, 237, 254, 233, 207, 216, 268},
};

static int fd;
static struct census_tally *tally;
static struct v8_shapes *shapes;

static void set_up(void) {
    uint64_t maps[KINDS][MAP_WORDS] = {0};

    for (size_t i = 0; i < KINDS; i++) {
        maps[i][0] = MAP(META);
        maps[i][1] = (uint64_t)kinds[i].type << 32 | UINT64_C(1) << 56 | kinds[i].words;
        /* A chain of prototypes, and one of maps, that never end. */
        maps[i][3] = MAPS_AT + sizeof(maps[0]) - V8_WORD + V8_TAG;
        maps[i][4] = MAP(i);
    }
    maps[META][MAP_WORDS - 1] = MAP(THING);
    fd = memfd_create("heap", MFD_CLOEXEC);
    ck_assert_int_eq(pwrite(fd, maps, sizeof(maps), MAPS_AT), sizeof(maps));
    tally = census_tally_new();
    shapes = v8_shapes_new(&build, tally);
}

static void tear_down(void) {
    v8_shapes_free(shapes);
    census_tally_free(tally);
    fd_close(&fd);
}

/* "TYPE:BYTES ... unread BYTES" */
static void assert_split(const uint64_t *words, size_t n_words, const char *expected) {
    g_autoptr(GArray) objects = g_array_new(FALSE, FALSE, sizeof(struct v8_object));
    g_autoptr(GString) text = g_string_new(NULL);
    struct memory memory = memory_over(fd);
    uint64_t unread =
        v8_area_split(&(struct v8_area){words, n_words, UINT16_MAX}, shapes, &memory, objects);
    uint64_t sum = unread;

    for (guint i = 0; i < objects->len; i++) {
        const struct v8_object *object = &g_array_index(objects, struct v8_object, i);

        g_string_append_printf(text, "%u:%u ", object->shape->type, (unsigned)object->bytes);
        sum += object->bytes;
    }
    g_string_append_printf(text, "unread %u", (unsigned)unread);
    ck_assert_uint_le(sum, n_words * V8_WORD);
    if (expected)
        ck_assert_str_eq(text->str, expected);
}

#define SPLIT(expected, ...)                                                                       \
    assert_split((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / V8_WORD, expected)
#define A_THING MAP(THING), JUNK, JUNK

START_TEST(objects_of_each_extent) {
    SPLIT("1057:24 40:32 256:32 1057:24 unread 0", A_THING, MAP(FILLER), MAP(TEXT), SMI(9), JUNK,
          JUNK, MAP(RARE), JUNK, 0, JUNK, A_THING);
}

START_TEST(maps_in_arrays_text_and_free_space_are_no_objects) {
    SPLIT("179:40 40:40 unread 0", MAP(ARRAY), SMI(3), A_THING, MAP(FREE), SMI(40), A_THING,
          MAP(TEXT), SMI(24), A_THING);
}

START_TEST(what_is_not_sure_is_counted_as_unread) {
    SPLIT("1057:24 1057:24 unread 72", A_THING, A_THING, JUNK, A_THING, JUNK, JUNK, A_THING);
    SPLIT("unread 16", MAP(ARRAY), SMI(1));
    SPLIT("1057:24 unread 0", A_THING, 0, 0, 0);
}

START_TEST(any_words_are_split_within_bounds) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 300; round++) {
        size_t n_words = (size_t)g_rand_int_range(random, 1, 200);
        g_autofree uint64_t *words = g_new(uint64_t, n_words);

        for (size_t i = 0; i < n_words; i++) {
            uint32_t dice = g_rand_int(random);
            const uint64_t choices[] = {MAP(dice % KINDS), SMI(dice % 40), SMI(dice), dice, 0};

            words[i] = choices[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))];
        }
        assert_split(words, n_words, NULL);
    }
}

START_TEST(an_endless_chain_gives_no_name) {
    struct memory memory = memory_over(fd);

    ck_assert_ptr_null(v8_shapes_name(shapes, fd, v8_shapes_find(shapes, &memory, MAP(THING)), 0));
    ck_assert_ptr_eq(v8_shapes_name(shapes, fd, v8_shapes_find(shapes, &memory, MAP(TEXT)), 0),
                     census_tally_row(tally, "(string)", NULL));
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, objects_of_each_extent);
    tcase_add_test(tests, maps_in_arrays_text_and_free_space_are_no_objects);
    tcase_add_test(tests, what_is_not_sure_is_counted_as_unread);
    tcase_add_test(tests, any_words_are_split_within_bounds);
    tcase_add_test(tests, an_endless_chain_gives_no_name);
}
