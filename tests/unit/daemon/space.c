/* An address space against a grid that says what each page held at each time. */
#include "daemon/process/space.h"
#include "tests/unit/unit.h"

#define PAGE UINT64_C(4096)
#define PAGES 48
#define TIMES 80

static const char *const paths[] = {"", "/lib/one.so", "/lib/two.so"}; /* by inode */
static struct space space, copy;

static struct procfs_mapping pages(uint64_t first, uint64_t end, uint64_t inode, uint64_t offset) {
    return (struct procfs_mapping){first * PAGE, end * PAGE, offset * PAGE,
                                   inode,        true,       paths[inode]};
}

static bool map(struct procfs_mapping mapped, uint64_t time) {
    return space_add(&space, &mapped, time);
}

static bool see(struct procfs_mapping mapped, uint64_t time) {
    return space_add_seen(&space, &mapped, time);
}

/* Whether a page is as `wanted` mapped it. An empty `wanted` is nothing. */
static bool holds(const struct space *in, uint64_t page, uint64_t time,
                  struct procfs_mapping wanted) {
    const struct mapping *found = space_find(in, page * PAGE, time);

    if (!found || !wanted.end)
        return !found && !wanted.end;
    return strcmp(mapping_path(found), wanted.path) == 0 &&
           (!wanted.inode || found->span.start - found->offset == wanted.start - wanted.offset);
}

START_TEST(splits_keep_their_files_and_offsets) {
    static struct procfs_mapping grid[TIMES][PAGES];
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);

    for (uint64_t time = 1; time < TIMES; time++) {
        uint64_t first = g_rand_int_range(random, 0, PAGES - 12);
        uint64_t end = first + g_rand_int_range(random, 1, 13);
        uint64_t inode = g_rand_int_range(random, 0, G_N_ELEMENTS(paths));
        struct procfs_mapping mapped = pages(first, end, inode, g_rand_int_range(random, 0, 4));

        map(mapped, time);
        for (uint64_t page = 0; page < PAGES; page++)
            grid[time][page] = first <= page && page < end ? mapped : grid[time - 1][page];
    }
    space_copy(&copy, &space, TIMES);
    for (uint64_t time = 0; time < TIMES; time++)
        for (uint64_t page = 0; page < PAGES; page++)
            if (!holds(&space, page, time, grid[time][page]))
                ck_abort_msg("wrong page %ju at time %ju", (uintmax_t)page, (uintmax_t)time);

    ck_assert(space_prune(&space, TIMES));
    map(pages(0, PAGES, 1, 100), TIMES);
    space_clear(&space);
    for (uint64_t page = 0; page < PAGES; page++)
        ck_assert(holds(&copy, page, TIMES, grid[TIMES - 1][page]));
}
END_TEST

START_TEST(mprotect_over_generated_code_changes_nothing) {
    ck_assert(map(pages(10, 20, 0, 0), 1));

    struct mapping *before = space_find(&space, 15 * PAGE, 1);

    ck_assert(!map(pages(12, 16, 0, 0), 2));
    ck_assert_ptr_eq(space_find(&space, 15 * PAGE, 3), before);
    ck_assert_int_eq(mapping_place(before, NULL).place, UNWIND_PLACE_GENERATED);
}
END_TEST

START_TEST(a_binary_mapped_again_is_read_again) {
    map(pages(10, 20, 1, 0), 1);
    ck_assert(!see(pages(10, 20, 1, 0), 2));
    ck_assert(map(pages(10, 20, 1, 0), 3));
    ck_assert_ptr_ne(space_find(&space, 15 * PAGE, 2), space_find(&space, 15 * PAGE, 3));
    ck_assert_int_eq(mapping_place(space_find(&space, 15 * PAGE, 3), NULL).place,
                     UNWIND_PLACE_PENDING);
}
END_TEST

START_TEST(a_snapshot_fills_the_past_and_yields_to_newer_records) {
    struct procfs_mapping newer = pages(12, 14, 2, 0), seen = pages(10, 20, 1, 0);

    map(newer, 60);
    ck_assert(see(seen, 50));
    ck_assert(holds(&space, 11, 1, seen));
    ck_assert(holds(&space, 13, 60, newer));
    ck_assert(holds(&space, 14, 60, seen));
}
END_TEST

START_TEST(a_snapshot_replaces_older_records_from_its_own_time) {
    struct procfs_mapping older = pages(10, 20, 1, 0), seen = pages(10, 20, 2, 0);

    map(older, 10);
    ck_assert(see(seen, 50));
    ck_assert(holds(&space, 15, 49, older));
    ck_assert(holds(&space, 15, 50, seen));
}
END_TEST

START_TEST(the_kernels_names_for_memory_are_no_files) {
    static const struct {
        const char *path;
        uint64_t inode;
        const char *file;
    } cases[] = {
        {"//anon", 0, ""},
        {"[anon:v8]", 0, ""},
        {"/dev/zero (deleted)", 7, ""},
        {"/SYSV00000000 (deleted)", 7, ""},
        {"/anon_hugepage (deleted)", 7, ""},
        {"[vdso]", 0, "[vdso]"},
        {"/bin/a b (deleted)", 7, "/bin/a b"},
    };

    for (uint64_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        map((struct procfs_mapping){i * PAGE, (i + 1) * PAGE, 0, cases[i].inode, true,
                                    cases[i].path},
            1);
        ck_assert_str_eq(mapping_path(space_find(&space, i * PAGE, 1)), cases[i].file);
    }
}
END_TEST

static void clear_spaces(void) {
    space_clear(&space);
    space_clear(&copy);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, clear_spaces);
    tcase_add_loop_test(tests, splits_keep_their_files_and_offsets, 0, 8);
    tcase_add_test(tests, mprotect_over_generated_code_changes_nothing);
    tcase_add_test(tests, a_binary_mapped_again_is_read_again);
    tcase_add_test(tests, a_snapshot_fills_the_past_and_yields_to_newer_records);
    tcase_add_test(tests, a_snapshot_replaces_older_records_from_its_own_time);
    tcase_add_test(tests, the_kernels_names_for_memory_are_no_files);
}
