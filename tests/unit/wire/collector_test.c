/* The collector API, as the daemon's reader and decoder see it. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "agents/libjitprof/layout.h"
#include "agents/libjitprof/survey.h"
#include "agents/libjitprof/switches.h"
#include "daemon/source/wire/report.h"
#include "tests/unit/wire/support.h"

#define ALL (JITPROF_GC | JITPROF_HEAP | JITPROF_MARKING)
#define THREADS 24 /* more than there are lanes */
#define MARKS 20000

static int registry;
static struct source *source;
static GPtrArray *records;

/* Sets the switches, and leaves what is new in `records`. */
static guint visit(unsigned switches) {
    g_autoptr(GArray) events = code_events_new();
    struct source_batch batch = {events, .switches = switches};

    do
        ck_assert_int_eq(source->read(source, &batch), 0);
    while (batch.more);
    ck_assert_uint_eq(batch.malformed + batch.missed, 0);
    g_clear_pointer(&records, g_ptr_array_unref);
    records = batch.reports;
    return records ? records->len : 0;
}

static void start(unsigned switches) {
    ck_assert_uint_eq(jitprof_wanted(ALL), 0);
    registry = session_accept_registry();
    source = registry_source_new(registry, 0);
    visit(switches);
}

static const struct report *decoded(guint index, enum jitprof_wire_type type) {
    static struct report report;
    size_t size;
    const void *record = g_bytes_get_data(records->pdata[index], &size);

    ck_assert_pstr_eq(report_decode(record, size, clock_now(), &report), NULL);
    ck_assert_int_eq(report.type, type);
    return &report;
}

static const char *name_by_number(uintptr_t key, void *width) {
    static char name[2 * JITPROF_TEXT_MAX];

    snprintf(name, sizeof(name), "%0*lu", GPOINTER_TO_INT(width), (unsigned long)key);
    return name;
}

static struct jitprof_wire_objects sum_of(const struct report *report) {
    const struct jitprof_wire_objects *rows = (const void *)report->rows.data;
    struct jitprof_wire_objects sum = {0};

    for (uint32_t i = 0; i < report->n_rows; i++) {
        sum.objects += rows[i].objects;
        sum.bytes += rows[i].bytes;
    }
    return sum;
}

static void report_everything(void) {
    struct jitprof_survey *survey = jitprof_survey_begin(ALL, 0);
    struct jitprof_collection collection;

    jitprof_collection_begin(&collection, "minor", NULL, 0, 2);
    jitprof_collection_phase(&collection, "mark");
    jitprof_survey_root(survey, (uintptr_t) "A", 8, (uintptr_t) "stack");
    jitprof_survey_count(survey, (uintptr_t) "A", 1, 8);
    jitprof_survey_page(survey, (uintptr_t) "old", &collection, 16, 8);
    ck_assert_int_eq(jitprof_collection_end(&collection, 1), 0);
    ck_assert_int_eq(jitprof_survey_end(survey, NULL, NULL), 0);
}

START_TEST(each_switch_brings_its_own_records) {
    unsigned switches = _i;

    start(switches);
    ck_assert_uint_eq(jitprof_wanted(ALL), switches);
    errno = EDOM;
    report_everything();
    ck_assert_int_eq(errno, EDOM);
    visit(0);

    guint n = 0;
    if (switches & JITPROF_GC)
        decoded(n++, JITPROF_WIRE_COLLECTION);
    if (switches & JITPROF_HEAP) {
        decoded(n++, JITPROF_WIRE_PAGES);
        decoded(n++, JITPROF_WIRE_CENSUS);
    }
    if (switches & JITPROF_MARKING)
        decoded(n++, JITPROF_WIRE_MARKING);
    ck_assert_uint_eq(records ? records->len : 0, n);
    ck_assert_uint_eq(*jitprof_switch_hint & ALL, 0);
    report_everything();
    ck_assert_uint_eq(visit(0), 0);
}

START_TEST(switches_lapse_without_a_daemon) {
    uint64_t word = switches_word(ALL, clock_now() - SWITCHES_LEASE_NS);

    start(ALL);
    ck_assert_int_eq(
        pwrite(registry, &word, sizeof(word), offsetof(struct registry_header, switches)),
        sizeof(word));
    ck_assert_uint_eq(jitprof_wanted(ALL), 0);
    ck_assert_uint_eq(*jitprof_switch_hint & ALL, 0);
}

START_TEST(a_child_starts_with_its_parents_switches_and_has_its_own) {
    start(JITPROF_HEAP);

    pid_t child = _i ? _Fork() : fork();
    if (!child) {
        unsigned inherited = jitprof_wanted(ALL);

        report_everything();
        visit(0);
        _exit(inherited != JITPROF_HEAP || jitprof_wanted(ALL) != JITPROF_HEAP || records);
    }
    assert_child_succeeds(child);
}

START_TEST(the_environment_counts_while_its_launcher_lives) {
    g_autofree char *value = g_strdup_printf("%d:%d", JITPROF_MARKING, _i ? getpid() : INT32_MAX);

    g_setenv(SWITCHES_VARIABLE, value, TRUE);
    ck_assert_uint_eq(jitprof_wanted(ALL), _i ? JITPROF_MARKING : 0);
}

START_TEST(a_collection_keeps_its_words_and_phases) {
    g_autofree char *word = g_strnfill(200, 'w');
    struct jitprof_collection collection;

    start(JITPROF_GC);
    jitprof_collection_begin(&collection, word, word, JITPROF_CONCURRENT, JITPROF_BYTES_UNKNOWN);
    for (int i = 0; i < 2 * JITPROF_PHASES_MAX; i++)
        jitprof_collection_phase(&collection, word);
    jitprof_collection_end(&collection, 7);
    jitprof_collection_end(&collection, 7);
    ck_assert_uint_eq(visit(0), 1);

    const struct report *report = decoded(0, JITPROF_WIRE_COLLECTION);
    const struct gc_collection *seen = &report->collection;
    word[JITPROF_WORD_MAX] = '\0';
    ck_assert_str_eq(seen->kind, word);
    ck_assert_str_eq(seen->cause, word);
    ck_assert(seen->concurrent && seen->before == PROFILE_HEAP_UNKNOWN && seen->after == 7);
    ck_assert_uint_eq(seen->n_phases, JITPROF_PHASES_MAX);
    for (size_t i = 0; i < seen->n_phases; i++) {
        ck_assert_str_eq(seen->phases[i].name, word);
        ck_assert_uint_eq(seen->phases[i].start + seen->phases[i].duration,
                          i + 1 < seen->n_phases ? seen->phases[i + 1].start
                                                 : report->time + seen->duration);
    }
}

static struct jitprof_survey *shared;
static atomic_uint signals;

static void mark_in_handler(int number) {
    jitprof_survey_mark(shared, 1, 8, 1);
    signals++;
}

static void *mark_many(void *unused) {
    for (uintptr_t i = 0; i < MARKS; i++)
        jitprof_survey_mark(shared, i % 100, 8, i % 7);
    return NULL;
}

START_TEST(threads_and_handlers_lose_no_mark) {
    pthread_t threads[THREADS];

    start(JITPROF_MARKING);
    shared = jitprof_survey_begin(JITPROF_MARKING, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = mark_in_handler}, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, mark_many, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_kill(threads[i], SIGUSR1);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(jitprof_survey_end(shared, name_by_number, NULL), 0);
    visit(0);

    const struct report *report = decoded(0, JITPROF_WIRE_MARKING);
    ck_assert_uint_eq(report->n_rows, 700);
    ck_assert_uint_eq(report->n_names, 100);
    ck_assert_uint_eq(sum_of(report).objects, THREADS * MARKS + signals);
    ck_assert_uint_eq(sum_of(report).bytes, 8 * sum_of(report).objects);
}

START_TEST(totals_hold_past_every_limit) {
    const uintptr_t n = 3 * SURVEY_PAGES_MAX;
    unsigned switches = _i ? JITPROF_MARKING : JITPROF_HEAP;

    start(switches);
    struct jitprof_survey *survey = jitprof_survey_begin(switches, 0);
    for (uintptr_t i = 1; i <= n; i++) {
        jitprof_survey_count(survey, i, 2, 3);
        jitprof_survey_mark(survey, i, 5, n + i);
        jitprof_survey_page(survey, i, (const void *)i, 100, i % 2 * 30);
    }
    ck_assert_int_eq(jitprof_survey_end(survey, name_by_number, GINT_TO_POINTER(300)), 0);
    ck_assert_ptr_null(jitprof_survey_begin(switches, 0));
    visit(0);

    struct jitprof_wire_objects sum =
        sum_of(_i ? decoded(0, JITPROF_WIRE_MARKING) : decoded(1, JITPROF_WIRE_CENSUS));
    ck_assert_uint_eq(sum.objects, _i ? n : 2 * n);
    ck_assert_uint_eq(sum.bytes, _i ? 5 * n : 3 * n);
    if (_i)
        return;

    const struct report *report = decoded(0, JITPROF_WIRE_PAGES);
    const struct jitprof_wire_page *rows = (const void *)report->rows.data;
    uint64_t pages = 0, used = 0;
    for (uint32_t i = 0; i < report->n_rows; i++) {
        pages += rows[i].pages;
        used += rows[i].used;
    }
    ck_assert_uint_eq(pages, n);
    ck_assert_uint_eq(used, n / 2 * 30);
}

static void decode_and_convert(const uint8_t *bytes, size_t size, bool must_fail) {
    g_autofree void *exact = g_memdup2(bytes, size);
    enum profile_record_kind kind;
    struct report report;

    if (report_decode(exact, size, NS_PER_S, &report))
        return;
    ck_assert_uint_le(report.time + report.duration, NS_PER_S);
    if (report.type == JITPROF_WIRE_COLLECTION)
        return;

    g_autoptr(GVariant) value = g_variant_ref_sink(report_survey(&report, &kind));
    ck_assert(!must_fail);
    ck_assert_str_eq(g_variant_get_type_string(value), profile_record_types[kind]);
}

START_TEST(damaged_records_are_refused_or_harmless) {
    const int32_t body = sizeof(struct jitprof_wire_header);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    start(ALL);
    report_everything();
    ck_assert_uint_eq(visit(0), 4);
    for (guint i = 0; i < records->len; i++) {
        size_t size;
        const uint8_t *record = g_bytes_get_data(records->pdata[i], &size);

        for (size_t cut = body; cut < size; cut++)
            decode_and_convert(record, cut, true);
        for (int round = 0; round < 1000; round++) {
            g_autofree uint8_t *copy = g_memdup2(record, size);

            copy[g_rand_int_range(random, body, (int32_t)size)] = (uint8_t)g_rand_int(random);
            decode_and_convert(copy, size, false);
        }
    }
}

void unit_add_tests(TCase *tests) {
    session_add_fixture(tests);
    tcase_add_loop_test(tests, each_switch_brings_its_own_records, 0, ALL + 1);
    tcase_add_test(tests, switches_lapse_without_a_daemon);
    tcase_add_loop_test(tests, a_child_starts_with_its_parents_switches_and_has_its_own, 0, 2);
    tcase_add_loop_test(tests, the_environment_counts_while_its_launcher_lives, 0, 2);
    tcase_add_test(tests, a_collection_keeps_its_words_and_phases);
    tcase_add_test(tests, threads_and_handlers_lose_no_mark);
    tcase_add_loop_test(tests, totals_hold_past_every_limit, 0, 2);
    tcase_add_test(tests, damaged_records_are_refused_or_harmless);
}
