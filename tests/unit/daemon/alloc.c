#include <jitprof/jitprof.h>

#include "agents/jvmti/class_name.h"
#include "agents/libjitprof/alloc.h"
#include "daemon/alloc/sample.h"
#include "tests/unit/unit.h"

#define DRAWS 400000

/* The library's distances and the daemon's weights must be of one distribution, at any size. */
START_TEST(weights_undo_the_sampling) {
    const uint64_t size = (uint64_t[]){ALLOC_INTERVAL / 8, ALLOC_INTERVAL, 8 * ALLOC_INTERVAL}[_i];
    const struct alloc_detail detail = {{size, ALLOC_INTERVAL}, 1, 1};
    double estimate = 0;

    for (int i = 0; i < DRAWS; i++)
        if (size > jitprof_alloc_sample(NULL, 0))
            estimate += (double)alloc_weight(&detail);
    ck_assert_double_eq_tol(estimate / DRAWS / (double)size, 1, 0.03);
}
END_TEST

START_TEST(weights_undo_the_thinning) {
    ck_assert_uint_eq(alloc_weight(&(struct alloc_detail){{24}, 24, 16384}), 16384);
    ck_assert_uint_eq(alloc_weight(&(struct alloc_detail){{50000}, 50000, 16384}), 50000);
}
END_TEST

START_TEST(absurd_reports_stay_in_range) {
    ck_assert_uint_eq(alloc_weight(&(struct alloc_detail){{UINT64_MAX, 1}, 1, UINT64_MAX}),
                      UINT64_C(1) << 40);
    ck_assert_uint_eq(alloc_weight(&(struct alloc_detail){{0, UINT32_MAX}, 1, 1}), 0);
}
END_TEST

START_TEST(wrappers_are_not_sites) {
    ck_assert(alloc_is_wrapper("_ZnwmRKSt9nothrow_t") && alloc_is_wrapper("posix_memalign"));
    ck_assert(!alloc_is_wrapper("malloc_trim") && !alloc_is_wrapper(NULL));
}
END_TEST

START_TEST(java_classes_read_as_in_source) {
    static const char *const cases[][2] = {
        {"Ljava/util/Map$Entry;", "java.util.Map$Entry"}, {"[[I", "int[][]"}, {"[LI;", "I[]"},
        {"LApp$$Lambda.0x00007f0123;", "App$$Lambda"},    {"[", "[]"},        {"", ""},
    };
    char name[32];

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        class_name_write(cases[i][0], name, sizeof(name));
        ck_assert_str_eq(name, cases[i][1]);
    }
    class_name_write("[Labcd;", name + sizeof(name) - 5, 5);
    ck_assert_mem_eq(name + sizeof(name) - 5, "abcd[", 5);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, weights_undo_the_sampling, 0, 3);
    tcase_add_test(tests, weights_undo_the_thinning);
    tcase_add_test(tests, absurd_reports_stay_in_range);
    tcase_add_test(tests, wrappers_are_not_sites);
    tcase_add_test(tests, java_classes_read_as_in_source);
}
