/* Random profiles: every view and format must agree with sums taken straight from the samples. */
#include <string.h>

#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

#define SEEDS 5
#define SAMPLES 300
#define FUNCTIONS 6
#define DEPTH_MAX 9

/* Sums of nanoseconds, by text. */
static GHashTable *sums_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void sums_add(GHashTable *sums, const char *key, uint64_t ns) {
    if (ns)
        g_hash_table_insert(
            sums, g_strdup(key),
            GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(sums, key)) + ns));
}

static void assert_sums_equal(GHashTable *found, GHashTable *expected) {
    GHashTableIter iter;
    void *key, *ns;

    ck_assert_uint_eq(g_hash_table_size(found), g_hash_table_size(expected));
    for (g_hash_table_iter_init(&iter, expected); g_hash_table_iter_next(&iter, &key, &ns);)
        ck_assert_msg(g_hash_table_lookup(found, key) == ns, "%s differs", (char *)key);
}

static struct {
    GHashTable *stacks; /* as folded writes them */
    GHashTable *totals;
    GHashTable *selves;
    uint64_t ns;
} expected;

static void add_random_sample(GRand *random) {
    uint32_t pid = g_rand_int_range(random, 1, 5);
    uint64_t ms = g_rand_int_range(random, 1, 21), ns = ms * NS_PER_MS;
    bool cut = g_rand_int_range(random, 0, 8) == 0, seen[FUNCTIONS] = {0};
    const char *comm = pid % 2 ? "odd" : "even";
    g_autoptr(GString) stack = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(comm);
    char name[] = "?";

    g_string_append(line, cut ? ";[truncated: not code]" : "");
    for (int left = g_rand_int_range(random, 1, DEPTH_MAX); left > 0; left--) {
        int function = g_rand_int_range(random, 0, MAX(2, FUNCTIONS - left));

        name[0] = (char)('a' + function);
        g_string_append_printf(stack, " %c%s", "~^*"[g_rand_int_range(random, 0, 3)], name);
        g_string_append_printf(line, ";%s", name);
        sums_add(expected.totals, name, seen[function] ? 0 : ns);
        seen[function] = true;
    }
    sums_add(expected.selves, name, ns);
    sums_add(expected.stacks, line->str, ns);
    expected.ns += ns;
    fixture_process((struct profile_process){.pid = pid, .comm = comm});
    fixture_stack(stack->str + 1, ms, cut ? PROFILE_END_NOT_CODE : PROFILE_END_ROOT);
}

static void check_flat(void) {
    g_autoptr(GHashTable) totals = sums_new();
    g_autoptr(GHashTable) selves = sums_new();
    json_t *report = fixture_json("a b"), *row;
    size_t i;

    ck_assert_uint_eq(fixture_number(report, "cpu_ns"), expected.ns);
    json_array_foreach(json_object_get(report, "rows"), i, row) {
        sums_add(totals, fixture_text(row, "name"), fixture_number(row, "total_ns"));
        sums_add(selves, fixture_text(row, "name"), fixture_number(row, "self_ns"));
    }
    assert_sums_equal(totals, expected.totals);
    assert_sums_equal(selves, expected.selves);
}

static void check_folded(void) {
    g_autoptr(GHashTable) stacks = sums_new();
    g_auto(GStrv) lines = g_strsplit(fixture_report("a b --format folded"), "\n", -1);

    for (char **line = lines; **line; line++) {
        char *space = strrchr(*line, ' ');

        *space = '\0';
        ck_assert(!g_hash_table_contains(stacks, *line));
        sums_add(stacks, *line, g_ascii_strtoull(space + 1, NULL, 10) * NS_PER_US);
    }
    assert_sums_equal(stacks, expected.stacks);
}

static void check_tree(bool inverted) {
    g_autoptr(GHashTable) stacks = sums_new();
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    json_t *report = fixture_json(inverted ? "a b --callers" : "a b --tree"), *node;
    size_t i;

    json_array_foreach(json_object_get(report, "nodes"), i, node) {
        json_t *entry =
            json_array_get(json_object_get(report, "entries"), fixture_number(node, "entry"));
        const char *name = fixture_text(entry, "name");
        const char *above =
            fixture_number(node, "depth") ? paths->pdata[fixture_number(node, "parent")] : NULL;
        char *path = inverted && above ? g_strjoin(";", name, above, NULL)
                     : above           ? g_strjoin(";", above, name, NULL)
                                       : g_strdup(name);

        g_ptr_array_add(paths, path);
        if (!inverted)
            sums_add(stacks, path, fixture_number(node, "self_ns"));
        else if (g_str_equal(fixture_text(entry, "kind"), "process"))
            sums_add(stacks, path, fixture_number(node, "total_ns"));
    }
    assert_sums_equal(stacks, expected.stacks);
}

static void check_nothing_is_lost(const char *arguments, const char *list) {
    json_t *report = fixture_json(arguments), *item;
    uint64_t ns = fixture_number(report, "hidden_ns");
    size_t i;

    json_array_foreach(json_object_get(report, list), i, item) {
        ns += fixture_number(item, "self_ns");
    }
    ck_assert_uint_eq(ns, expected.ns);
}

START_TEST(views_agree_with_the_samples) {
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(GHashTable) stacks = expected.stacks = sums_new();
    g_autoptr(GHashTable) totals = expected.totals = sums_new();
    g_autoptr(GHashTable) selves = expected.selves = sums_new();

    expected.ns = 0;
    for (int i = 0; i < SAMPLES; i++) {
        if (i == SAMPLES / 2)
            fixture_file("b");
        add_random_sample(random);
    }
    check_flat();
    check_folded();
    check_tree(false);
    check_tree(true);
    check_nothing_is_lost("a b --tree --threshold 3 --depth 4", "nodes");
    check_nothing_is_lost("a b --threshold 40", "rows");
    check_nothing_is_lost("a b --by tier", "rows");
    check_nothing_is_lost("a b --by thread", "rows");
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, fixture_setup, fixture_teardown);
    tcase_add_loop_test(tests, views_agree_with_the_samples, 0, SEEDS);
}
