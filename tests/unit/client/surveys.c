/* Retaining chains and page lists, from rows. */
#include "client/heap/surveys.h"

#include <jitprof/wire.h>

#include "client/heap/censuses.h"
#include "lib/base/field.h"
#include "tests/unit/unit.h"

enum {
    A = 1,
    B,
    C,
    D,
    E,
    F,
    STACK,
    NAMES
};
#define ROOT (STACK | JITPROF_WIRE_ROOT)

static json_t *describe(const void *rows, size_t n_rows, const char *class_name, double occupancy) {
    static const char *const texts[NAMES] = {"?", "A", "B", "C", "D", "E", "F", "stack"};
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct survey survey = {names, numbers, rows, n_rows};

    for (uint32_t i = 0; i < NAMES; i++) {
        g_ptr_array_add(names, (char *)texts[i]);
        g_array_append_val(numbers, i);
    }
    return class_name ? marking_describe(&survey, class_name) : pages_describe(&survey, occupancy);
}

/* The names on A's chain, with a '!' after a root. */
static char *chain_of(const struct jitprof_wire_objects *rows, size_t n_rows) {
    json_auto_t *marking = describe(rows, n_rows, "A", 0);
    const json_t *class = json_array_get(json_object_get(marking, "classes"), 0), *link;
    GString *text = g_string_new(NULL);
    size_t i;

    json_array_foreach(json_object_get(class, "chain"), i, link) g_string_append_printf(
        text, "%s%s", field_text(link, "name"), field_is_true(link, "root") ? "!" : " ");
    return g_string_free(text, FALSE);
}

#define ASSERT_CHAIN(expected, ...)                                                                \
    do {                                                                                           \
        const struct jitprof_wire_objects rows[] = {__VA_ARGS__};                                  \
        g_autofree char *chain = chain_of(rows, G_N_ELEMENTS(rows));                               \
        ck_assert_str_eq(chain, expected);                                                         \
    } while (0)

START_TEST(a_chain_follows_the_most_bytes) {
    ASSERT_CHAIN("B stack!", {A, ROOT, 9, 9}, {A, B, 1, 10}, {B, ROOT, 1, 1});
    /* Rows with the same ends add up first. */
    ASSERT_CHAIN("stack!", {A, ROOT, 1, 6}, {A, B, 1, 10}, {A, ROOT, 1, 6}, {B, ROOT, 1, 1});
    /* A list and a ring hold themselves, which explains nothing. */
    ASSERT_CHAIN("C stack!", {A, A, 1, 99}, {A, B, 1, 50}, {B, A, 1, 50}, {A, C, 1, 1},
                 {C, ROOT, 1, 1});
}

START_TEST(a_chain_stops_where_knowledge_does) {
    ASSERT_CHAIN("(unknown) ", {A, 0, 1, 10}, {A, ROOT, 1, 1});
    ASSERT_CHAIN("(unknown) ", {A, 1000, 1, 10});
    ASSERT_CHAIN("B ", {A, B, 1, 10});
    ASSERT_CHAIN("", {A, B, 1, 1}, {B, A, 1, 1});
}

/* As in a real marking, each class is first reached from a root or an earlier class. */
START_TEST(every_chain_of_a_real_marking_is_a_path_to_a_root) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);

    for (int round = 0; round < 500; round++) {
        struct jitprof_wire_objects rows[20];
        bool refers[NAMES][NAMES] = {0};

        for (int i = 0; i < (int)G_N_ELEMENTS(rows); i++) {
            int class = i < F ? i + 1 : g_rand_int_range(random, A, STACK);
            int holder = g_rand_int_range(random, i < F ? class + 1 : A, NAMES);

            rows[i] =
                (struct jitprof_wire_objects){class, holder == STACK ? ROOT : (uint32_t)holder, 1,
                                              g_rand_int_range(random, 1, 100)};
            refers[holder][class] = true;
        }

        g_autofree char *chain = chain_of(rows, G_N_ELEMENTS(rows));
        const char *link = chain;
        int held = A;
        for (; *link >= 'A' && *link <= 'F'; held = *link - 'A' + A, link += 2) {
            ck_assert(refers[*link - 'A' + A][held]);
            ck_assert(*link != 'A' && !strchr(link + 1, *link));
        }
        ck_assert_str_eq(link, "stack!");
        ck_assert(refers[STACK][held]);
    }
}

START_TEST(summed_pages_count_and_are_not_listed) {
    const struct jitprof_wire_page rows[] = {
        {A, 1, 0x1000, 100, 50}, {A, 1, 0x2000, 100, 51}, {B, 10, 0, 1000, 600}, {99, 1, 1, 0, 7}};
    json_auto_t *pages = describe(rows, G_N_ELEMENTS(rows), NULL, 50);
    const json_t *listed = json_object_get(pages, "listed");

    ck_assert_int_eq(field_number(pages, "pages"), 13);
    ck_assert_int_eq(field_number(pages, "summed_pages"), 10);
    ck_assert_int_eq(field_number(pages, "fragmented_bytes"), 50 + 49 + 400);
    ck_assert_int_eq(field_number(json_array_get(json_object_get(pages, "bands"), 6), "pages"), 11);
    ck_assert_uint_eq(json_array_size(listed), 2);
    ck_assert_str_eq(field_text(json_array_get(listed, 0), "address"), "0x2000");
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, a_chain_follows_the_most_bytes);
    tcase_add_test(tests, a_chain_stops_where_knowledge_does);
    tcase_add_test(tests, every_chain_of_a_real_marking_is_a_path_to_a_root);
    tcase_add_test(tests, summed_pages_count_and_are_not_listed);
}
