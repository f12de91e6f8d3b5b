/* Block counters, from the library's calls to the records that the daemon makes of them. */
#include <errno.h>
#include <jitprof/counters.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agents/libjitprof/ledger.h"
#include "daemon/counts/scan.h"
#include "lib/profile/record.h"
#include "tests/unit/wire/support.h"

#define NO_STORE (-1)
#define MEMBER_OWNER 5
#define MEMBER_COUNTS 8
#define THREADS 4
#define PER_THREAD 3000

typedef struct scan Scan;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)

static uint64_t *make(const char *name, uint64_t first) {
    uint64_t *counters;

    ck_assert_int_eq(jitprof_counters_new(2, &counters), 0);
    ck_assert_int_eq(
        jitprof_counters_describe(
            counters, &(struct jitprof_counted){sizeof(struct jitprof_counted), {name}}),
        0);
    counters[0] += first;
    return counters;
}

static struct scan *accept_scan(void) {
    struct scan *scan = scan_new(session_accept_registry(), NO_STORE);

    ck_assert_ptr_nonnull(scan);
    return scan;
}

static int try_pass(struct scan *scan, enum scan_mode mode, struct scan_batch *batch) {
    int result = scan_start(scan, mode, batch);

    while (result == 0 && batch->more)
        result = scan_step(scan, batch);
    return result;
}

static GArray *pass(struct scan *scan, enum scan_mode mode) {
    struct scan_batch batch = {readings_new()};

    ck_assert_int_eq(try_pass(scan, mode, &batch), 0);
    ck_assert_uint_eq(batch.malformed, 0);
    return batch.readings;
}

static uint64_t first_count(const GArray *readings, guint index) {
    g_autoptr(GVariant) counts = g_variant_get_child_value(
        g_array_index(readings, struct reading, index).tally, MEMBER_COUNTS);
    uint64_t count;

    g_variant_get_child(counts, 0, "t", &count);
    return count;
}

/* `expected` has "NAME=FIRST_COUNT " for each reading. */
static void assert_pass(struct scan *scan, enum scan_mode mode, const char *expected) {
    g_autoptr(GArray) readings = pass(scan, mode);
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < readings->len; i++) {
        GVariant *tally = g_array_index(readings, struct reading, i).tally;
        g_autoptr(GVariant) owner = g_variant_get_child_value(tally, MEMBER_OWNER);
        g_autoptr(GVariant) name = g_variant_get_child_value(owner, 0);

        ck_assert_str_eq(g_variant_get_type_string(tally), PROFILE_TALLY_TYPE);
        g_string_append_printf(text, "%s=%lu ", g_variant_get_bytestring(name),
                               first_count(readings, i));
    }
    ck_assert_str_eq(text->str, expected);
}

static struct ledger *own_ledger(void) {
    int error;

    return ledger_get(false, &error);
}

static void let_quarantine_pass(void) {
    own_ledger()->tallies.lists[0].next_turn = own_ledger()->descriptions.lists[0].next_turn = 0;
}

START_TEST(each_pass_gives_what_it_should) {
    uint64_t *f = make("f", 1), *g = make("g", 2);
    g_autoptr(Scan) scan = accept_scan();

    assert_pass(scan, SCAN_FREED, "");
    assert_pass(scan, SCAN_CHANGED, "f=1 g=2 ");
    f[0]++;
    assert_pass(scan, SCAN_CHANGED, "f=2 ");
    g[0]++;
    ck_assert_int_eq(jitprof_counters_free(g), 0);
    assert_pass(scan, SCAN_FREED, "g=3 ");
    assert_pass(scan, SCAN_ALL, "f=2 ");

    assert_pass(scan, SCAN_ZERO, "");
    assert_pass(scan, SCAN_ALL, "f=0 ");
    assert_pass(scan, SCAN_ERASE, "");
    assert_pass(scan, SCAN_ALL, "");
    f[0] += 5;
    assert_pass(scan, SCAN_CHANGED, "f=5 ");
    ck_assert_int_eq(jitprof_counters_zero(NULL), 0);
    f[0]++;
    assert_pass(scan, SCAN_CHANGED, "f=1 ");
}

START_TEST(bad_calls_are_refused) {
    struct jitprof_counted what = {sizeof(what)};
    uint64_t stray, *counters = &stray;

    ck_assert_int_eq(jitprof_counters_zero(NULL), 0);
    ck_assert_int_eq(jitprof_counters_free(&stray), -EINVAL);
    ck_assert_int_eq(jitprof_counters_new(0, &counters), -EINVAL);
    ck_assert_int_eq(jitprof_counters_new(JITPROF_BLOCKS_MAX + 1, &counters), -E2BIG);
    ck_assert_ptr_null(counters);
    ck_assert_int_eq(jitprof_counters_new(JITPROF_BLOCKS_MAX, &counters), 0);
    ck_assert_int_eq(jitprof_counters_describe(NULL, &what), -EINVAL);
    ck_assert_int_eq(jitprof_counters_zero(counters + 1), -EINVAL);

    g_autofree char *text = g_strnfill(JITPROF_DESCRIPTION_MAX, 'x');
    what.listing = text;
    ck_assert_int_eq(jitprof_counters_describe(counters, &what), -E2BIG);
    what.listing = text + 5; /* the five NULs */
    ck_assert_int_eq(jitprof_counters_describe(counters, &what), 0);
    ck_assert_int_eq(jitprof_counters_free(counters), 0);
    ck_assert_int_eq(jitprof_counters_free(counters), -EINVAL);

    g_autoptr(Scan) scan = accept_scan();
    assert_pass(scan, SCAN_ALL, "=0 ");
}

START_TEST(memory_is_used_again_only_after_its_quarantine) {
    uint64_t *old = make("old", 7);
    g_autoptr(Scan) scan = accept_scan();

    jitprof_counters_free(old);
    ck_assert_ptr_ne(make("a", 1), old);
    ck_assert_ptr_ne(make("b", 2), old);
    assert_pass(scan, SCAN_ZERO, "");
    let_quarantine_pass();
    ck_assert_ptr_eq(make("new", 9), old);
    assert_pass(scan, SCAN_ALL, "new=9 a=0 b=0 ");
}

START_TEST(small_ledger_fills) {
    uint64_t *counters;
    unsigned n_made = 0;

    limit_ring(SMALL_RING);
    while (jitprof_counters_new(1, &counters) == 0)
        n_made++;
    ck_assert_int_eq(jitprof_counters_new(1, &counters), -ENOSPC);
    limit_ring(0);

    g_autoptr(Scan) scan = accept_scan();
    g_autoptr(GArray) readings = pass(scan, SCAN_ALL);
    ck_assert_uint_gt(n_made, 0);
    ck_assert_uint_eq(readings->len, n_made);
}

START_TEST(child_counts_for_itself) {
    uint64_t *f = make("f", 5), *g = make("g", 5);
    g_autoptr(Scan) parent = accept_scan();
    pid_t child = fork();

    if (!child) {
        f[0]++;
        make("own", 3);
        _exit(jitprof_counters_describe(
                  g, &(struct jitprof_counted){sizeof(struct jitprof_counted)}) != 0);
    }
    jitprof_counters_free(g);
    jitprof_counters_free(f);
    make("later", 4);
    assert_child_succeeds(child);

    g_autoptr(Scan) childs = accept_scan();
    assert_pass(childs, SCAN_ALL, "f=1 own=3 ");
    assert_pass(parent, SCAN_ALL, "f=5 g=5 later=4 ");
}

START_TEST(child_without_a_file_still_leaves_its_parent_alone) {
    uint64_t *f = make("f", 5);
    g_autoptr(Scan) scan = accept_scan();

    limit_ring(SMALL_RING);
    pid_t child = fork();
    if (!child) {
        f[0]++;
        _exit(jitprof_counters_new(1, &f) != -EFBIG);
    }
    limit_ring(0);
    assert_child_succeeds(child);
    assert_pass(scan, SCAN_ALL, "f=5 ");
}

static void *churn_counters(void *unused) {
    for (unsigned i = 0; i < PER_THREAD; i++) {
        uint64_t *counters = NULL;

        jitprof_counters_new(1 + i % 20, &counters);
        counters[0] += 1 + i;
        jitprof_counters_free(counters);
    }
    return NULL;
}

/* They also overrun the log. */
START_TEST(threads_lose_no_freed_counts) {
    make("first", 0);

    g_autoptr(Scan) scan = accept_scan();
    pthread_t threads[THREADS];
    uint64_t sum = 0;

    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, churn_counters, NULL), 0);
    for (int i = 0; i <= THREADS; i++) {
        g_autoptr(GArray) readings = pass(scan, SCAN_FREED);

        for (guint j = 0; j < readings->len; j++)
            sum += first_count(readings, j);
        if (i < THREADS)
            pthread_join(threads[i], NULL);
    }
    ck_assert_uint_eq(sum, (uint64_t)THREADS * PER_THREAD * (PER_THREAD + 1) / 2);
}

static void scribble(void *start, size_t n_words, unsigned *seed) {
    uint32_t value = (uint32_t)rand_r(seed) << 1;

    ((uint32_t *)start)[rand_r(seed) % n_words] = value >> rand_r(seed) % 32;
}

START_TEST(lies_give_sound_records_or_an_error) {
    const size_t n_tallies = 16, n_words = n_tallies * LEDGER_UNIT / sizeof(uint32_t);
    unsigned seed = _i;

    for (size_t i = 0; i < n_tallies; i++)
        jitprof_counters_free(make("f", i));

    g_autoptr(Scan) scan = accept_scan();
    struct ledger *ledger = own_ledger();
    for (int round = 0; round < 300; round++) {
        struct scan_batch batch = {readings_new()};

        scribble(ledger_at(ledger, LEDGER_FIRST_TALLY), n_words, &seed);
        scribble(ledger_at(ledger, ledger->tallies.limit), n_words, &seed);
        scribble(ledger->header, n_words, &seed);

        int result = try_pass(scan, round % (SCAN_ERASE + 1), &batch);
        ck_assert(result == 0 || result == -EBADMSG);
        for (guint i = 0; i < batch.readings->len; i++)
            ck_assert(
                g_variant_is_normal_form(g_array_index(batch.readings, struct reading, i).tally));
        g_array_unref(batch.readings);
    }
}

START_TEST(file_that_shrinks_is_an_error) {
    struct ledger_header header = {LEDGER_MAGIC, .tallies_end = LEDGER_FIRST_TALLY + 1};
    int fd = memfd_create(LEDGER_MEMFD_NAME, 0);
    struct scan_batch batch = {readings_new()};

    ck_assert_int_eq(write(fd, &header, sizeof(header)), sizeof(header));

    g_autoptr(Scan) scan = scan_new(fd, NO_STORE);
    ck_assert_int_eq(pwrite(fd, "x", 1, LEDGER_FIRST_TALLY * LEDGER_UNIT), 1);
    ck_assert_int_eq(try_pass(scan, SCAN_ALL, &batch), -EBADMSG);
    ck_assert_int_eq(ftruncate(fd, 0), 0);
    ck_assert_int_eq(try_pass(scan, SCAN_ALL, &batch), -EBADMSG);
    g_array_unref(batch.readings);
}

void unit_add_tests(TCase *tests) {
    session_add_fixture(tests);
    tcase_add_test(tests, each_pass_gives_what_it_should);
    tcase_add_test(tests, bad_calls_are_refused);
    tcase_add_test(tests, memory_is_used_again_only_after_its_quarantine);
    tcase_add_test(tests, small_ledger_fills);
    tcase_add_test(tests, child_counts_for_itself);
    tcase_add_test(tests, child_without_a_file_still_leaves_its_parent_alone);
    tcase_add_test(tests, threads_lose_no_freed_counts);
    tcase_add_loop_test(tests, lies_give_sound_records_or_an_error, 0, 8);
    tcase_add_test(tests, file_that_shrinks_is_an_error);
}
