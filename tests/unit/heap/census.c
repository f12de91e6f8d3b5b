#include <errno.h>
#include <unistd.h>

#include "client/heap/censuses.h"
#include "client/heap/histogram.h"
#include "lib/base/fd.h"
#include "lib/base/field.h"
#include "tests/unit/unit.h"

static const char histogram[] = " num     #instances         #bytes  class name (module)\n"
                                "-------------------------------------------------------\n"
                                "   1:            10           4000  [B (java.base@17.0.9)\n"
                                "   2:             3            300  [[Lapp.Item;\n"
                                "   3:             5            120  app.Item\n"
                                "   4:             2             48  app.Item\n"
                                "   5:             1             16  a name\033 (app)\n"
                                "   6:   1   1000  [Ljdk.internal.vm.FillerElement;\n"
                                "Total            22           5484\n";

static GVariant *value_of(const struct census_tally *tally) {
    return g_variant_ref_sink(census_tally_value(tally, &(struct census_method){"a test"}));
}

static int parse(const char *text, size_t size, struct census_tally *tally) {
    FILE *stream = fmemopen((void *)text, size, "r");
    int result = histogram_read(stream, tally);

    fclose(stream);
    return result;
}

static void assert_classes(const json_t *holder, const char *expected) {
    g_autoptr(GString) text = g_string_new(NULL);
    const json_t *class;
    size_t i;

    json_array_foreach(json_object_get(holder, "classes"), i, class) g_string_append_printf(
        text, "%s|%s|%lld|%lld ", field_text(class, "name"), field_text(class, "origin"),
        field_number(class, "objects"), field_number(class, "bytes"));
    ck_assert_str_eq(text->str, expected);
}

START_TEST(a_histogram_gets_source_names) {
    g_autoptr(CensusTally) tally = census_tally_new();

    ck_assert_int_eq(parse(histogram, strlen(histogram), tally), 0);

    g_autoptr(GVariant) value = value_of(tally);
    json_auto_t *census = census_describe(value, 1);
    assert_classes(census, "byte[]|java.base|10|4000 app.Item[][]||3|300 app.Item||7|168 "
                           "a name\\x1b|app|1|16 ");
}

START_TEST(a_histogram_that_is_cut_or_damaged_is_refused) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (size_t size = 1; size < strlen(histogram) - 1; size++) {
        g_autoptr(CensusTally) tally = census_tally_new();
        g_autofree char *damaged = g_strdup(histogram);

        ck_assert_int_eq(parse(histogram, size, tally), -EPROTO);
        damaged[size] = (char)g_rand_int(random);
        parse(damaged, strlen(histogram), tally);
    }
}

START_TEST(too_many_classes_keep_their_sum) {
    const int n = 100000;
    g_autoptr(CensusTally) tally = census_tally_new();

    for (int i = 0; i < n; i++) {
        g_autofree char *name = g_strdup_printf("%0*d", _i ? 900 : 6, i);

        census_tally_add(tally, name, NULL, 1, 16);
    }

    g_autoptr(GVariant) value = value_of(tally);
    json_auto_t *census = census_describe(value, 1);
    ck_assert_uint_le(g_variant_get_size(value), PROFILE_RECORD_SIZE_MAX);
    ck_assert_uint_le(json_array_size(json_object_get(census, "classes")), CENSUS_CLASSES_MAX + 1);
    ck_assert_int_eq(field_number(census, "objects"), n);
}

START_TEST(only_a_census_is_taken_from_a_file) {
    g_autoptr(CensusTally) tally = census_tally_new();

    census_tally_add(tally, "A", "a.js", 1, 16);

    g_autoptr(GVariant) value = value_of(tally);
    auto_close int fd = census_to_file(value);
    g_autoptr(GVariant) copy = census_from_file(fd);
    ck_assert(g_variant_equal(value, copy));

    const off_t sizes[] = {(off_t)g_variant_get_size(value) - 1, 0, PROFILE_RECORD_SIZE_MAX + 1};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        ck_assert_int_eq(ftruncate(fd, sizes[i]), 0);
        ck_assert_ptr_null(census_from_file(fd));
    }
}

static void add(struct censuses *censuses, struct profile_process process, uint64_t time,
                const char *other, uint64_t n_leaked) {
    g_autoptr(CensusTally) tally = census_tally_new();

    census_tally_add(tally, "Steady", NULL, 100, 100000);
    census_tally_add(tally, "Leak", NULL, n_leaked, 16 * n_leaked);
    census_tally_add(tally, other, NULL, 1, 24);
    process.comm = process.exe = process.runtime = "";

    g_autoptr(GVariant) value = value_of(tally);
    const struct profile_process processes[] = {{}, process};
    const struct profile_thread threads[] = {{}, {.process = 1}};
    censuses_add(censuses, &(struct profile_batch){.processes = processes, .threads = threads},
                 &(struct profile_record){PROFILE_RECORD_CENSUS, 1, time, .value = value});
}

START_TEST(growth_is_from_the_first_to_the_last_of_a_process) {
    /* As /proc shows it, as its samples do, and a later one with its pid. */
    const struct profile_process seen = {.pid = 7, .start_ns = 5000000000};
    const struct profile_process sampled = {.pid = 7, .start_ns = 5003141592, .exec_count = 9};
    const struct profile_process later = {.pid = 7, .start_ns = 9000000000};
    g_autoptr(Censuses) censuses = censuses_new();

    add(censuses, sampled, 30, "New", 50);
    add(censuses, seen, 10, "Gone", 10);
    add(censuses, sampled, 20, "Between", 9000);
    add(censuses, later, 40, "New", 1);

    json_auto_t *heaps = censuses_describe(censuses);
    const json_t *growth = json_object_get(json_array_get(heaps, 1), "growth");
    ck_assert_uint_eq(json_array_size(heaps), 2);
    ck_assert(json_is_null(json_object_get(json_array_get(heaps, 0), "growth")));
    ck_assert_int_eq(field_number(growth, "bytes"), 640);
    assert_classes(growth, "Leak||40|640 New||1|24 Gone||-1|-24 ");
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, a_histogram_gets_source_names);
    tcase_add_test(tests, a_histogram_that_is_cut_or_damaged_is_refused);
    tcase_add_loop_test(tests, too_many_classes_keep_their_sum, 0, 2);
    tcase_add_test(tests, only_a_census_is_taken_from_a_file);
    tcase_add_test(tests, growth_is_from_the_first_to_the_last_of_a_process);
}
