/* Scopes and labels, seen as the collector sees them: by the beacon and the thread pointer. */
#include <errno.h>
#include <glib.h>
#include <jitprof/jitprof.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agents/libjitprof/context_layout.h"
#include "tests/unit/unit.h"
#include "tests/unit/wire/arch/stepping.h"

#define VIEW_SIZE (CONTEXT_ENTRIES * CONTEXT_TEXT_ROOM)
#define PAGE ((size_t)getpagesize())

static const struct context *find_context(void) {
    uint64_t beacon = *(const uint64_t *)CONTEXT_BEACON;

    return *(struct context **)((char *)__builtin_thread_pointer() + (int32_t)beacon);
}

/* "outer/inner/a=1,b=2,", with "+" for what overflowed. It is safe in a signal handler. */
static const char *view(void) {
    static char text[VIEW_SIZE], labels[CONTEXT_LABELS][CONTEXT_TEXT_ROOM];
    const struct context *context = find_context();
    const struct context_index *index = &context->index;
    size_t n_labels = 0;
    char *end = text;

    for (size_t i = 0; i < MIN(index->depth, CONTEXT_SCOPES); i++)
        if (index->lengths[i])
            end = stpcpy(mempcpy(end, context->texts[i], index->lengths[i]), "/");
    end = stpcpy(end, index->depth > CONTEXT_SCOPES ? "+/" : "");
    for (size_t i = CONTEXT_SCOPES; i < CONTEXT_ENTRIES; i++)
        if (index->labels & CONTEXT_LIVE(i - CONTEXT_SCOPES))
            stpcpy(mempcpy(labels[n_labels++], context->texts[i], index->lengths[i]), ",");
    for (size_t i = 0; i < n_labels; i++) {
        char *least = labels[0];

        for (size_t j = 1; j < n_labels; j++)
            least = strcmp(labels[j], least) < 0 ? labels[j] : least;
        end = stpcpy(end, least);
        stpcpy(least, "\xff");
    }
    stpcpy(end, index->labels & CONTEXT_REFUSED ? "+" : "");
    return text;
}

START_TEST(scopes_nest_and_labels_replace) {
    errno = EDOM;
    int outer = jitprof_scope_enter("outer");
    int inner = jitprof_scope_enter("inner");
    int failed = jitprof_scope_enter("");
    int results = jitprof_label("ab", "1") | jitprof_label("a", "") | jitprof_label("ab", "x=y");
    ck_assert(errno == EDOM && results == 0 && failed == -EINVAL);
    jitprof_scope_leave(failed);
    ck_assert_str_eq(view(), "outer/inner/a=,ab=x=y,");

    jitprof_scope_leave(outer);
    jitprof_scope_leave(inner);
    ck_assert_int_eq(jitprof_label("a", NULL) | jitprof_label("absent", NULL), 0);
    ck_assert_str_eq(view(), "ab=x=y,");
}

START_TEST(bad_keys_are_refused) {
    g_autofree char *longest = g_strnfill(JITPROF_KEY_MAX, 'k');
    g_autofree char *too_long = g_strnfill(JITPROF_KEY_MAX + 1, 'k');
    const char *const keys[] = {NULL, "", "=", "a=b", too_long};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        ck_assert_int_eq(jitprof_label(keys[i], "value"), -EINVAL);
    ck_assert_int_eq(jitprof_label(longest, "value"), 0);
}

START_TEST(overflow_shows_until_it_ends) {
    int scopes[JITPROF_SCOPES_MAX + 3];

    for (size_t i = 0; i < G_N_ELEMENTS(scopes); i++)
        scopes[i] = jitprof_scope_enter("s");
    for (size_t i = G_N_ELEMENTS(scopes); i-- > 0;) {
        ck_assert(g_str_has_suffix(view(), i >= JITPROF_SCOPES_MAX ? "s/+/" : "s/"));
        ck_assert_uint_eq(strlen(view()), 2 * (MIN(i, JITPROF_SCOPES_MAX) + 1));
        jitprof_scope_leave(scopes[i]);
    }

    for (int i = 0; i <= JITPROF_LABELS_MAX; i++)
        ck_assert_int_eq(jitprof_label((char[]){(char)('a' + i), 0}, "1"),
                         i < JITPROF_LABELS_MAX ? 0 : -ENOSPC);
    ck_assert_int_eq(jitprof_label("p", "2"), 0);
    ck_assert(g_str_has_suffix(view(), "o=1,p=2,+"));
    ck_assert_int_eq(jitprof_label("q", NULL), 0);
    ck_assert(g_str_has_suffix(view(), "o=1,p=2,"));
}

START_TEST(text_of_any_length_may_end_with_its_page) {
    char *page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    ck_assert_int_eq(mprotect(page + PAGE, PAGE, PROT_NONE), 0);
    for (size_t i = 0; i < PAGE - 1; i++)
        page[i] = (char)('a' + i % 26);
    for (int length = 1; length < 2 * CONTEXT_TEXT_MAX; length++) {
        const char *text = page + PAGE - 1 - length;
        g_autofree char *expected =
            g_strdup_printf("%.*s/k=%.*s,", CONTEXT_TEXT_MAX, text, CONTEXT_TEXT_MAX - 2, text);
        int scope = jitprof_scope_enter(text);

        jitprof_label("k", text);
        ck_assert_str_eq(view(), expected);
        jitprof_scope_leave(scope);
    }
}

static void enter(void) {
    jitprof_scope_enter("a name of more than sixteen bytes");
}

static void leave(void) {
    jitprof_scope_leave(0);
}

static void replace(void) {
    jitprof_label("k", "a value of more than sixteen bytes");
}

static void take_off(void) {
    jitprof_label("k", NULL);
}

#define BEFORE "outer/k=old,"

static const struct {
    void (*call)(void);
    const char *after;
} calls[] = {
    {enter, "outer/a name of more than sixteen bytes/k=old,"},
    {leave, "k=old,"},
    {replace, "outer/k=a value of more than sixteen bytes,"},
    {take_off, "outer/"},
};

static volatile struct {
    const char *after;
    bool on, changed;
    int steps, intrusion, wrong;
} stepping;

/* Looks after every instruction, and after one of them makes calls of its own. */
static void on_step(int number, siginfo_t *info, void *interrupted) {
    if (stepping.steps++ == stepping.intrusion) {
        int scope = jitprof_scope_enter("the handler's scope, which is long");

        jitprof_label("z", "the handler's label, which is long");
        jitprof_scope_leave(scope);
        jitprof_label("z", NULL);
    }
    if (strcmp(view(), stepping.after) == 0)
        stepping.changed = true;
    else if (stepping.changed || strcmp(view(), BEFORE) != 0)
        stepping.wrong++;
    arch_set_stepping(interrupted, stepping.on);
}

START_TEST(every_instruction_shows_the_old_or_the_new) {
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    stepping.after = calls[_i].after;
    do {
        jitprof_scope_leave(0);
        jitprof_scope_enter("outer");
        jitprof_label("k", "old");
        stepping.steps = 0;
        stepping.changed = false;
        stepping.on = true;
        raise(SIGTRAP);
        calls[_i].call();
        stepping.on = false;
        ck_assert_msg(stepping.changed && !stepping.wrong, "at step %d", stepping.intrusion);
    } while (++stepping.intrusion < stepping.steps);
    ck_assert_int_gt(stepping.steps, 10);
}

static void *use_context(void *seen) {
    bool fresh =
        !find_context() && jitprof_scope_enter("thread") == 0 && !strcmp(view(), "thread/");

    jitprof_label("left", "behind");
    g_hash_table_add(seen, (void *)find_context());
    return fresh ? seen : NULL;
}

/* Returns how many contexts they had between them, or 0 if one saw another's. */
static guint run_threads(int count) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (int i = 0; i < count; i++) {
        pthread_t thread;
        void *fresh;

        if (pthread_create(&thread, NULL, use_context, seen) || pthread_join(thread, &fresh) ||
            !fresh)
            return 0;
    }
    return g_hash_table_size(seen);
}

START_TEST(threads_reuse_only_what_the_dead_have_left) {
    jitprof_scope_enter("main");

    guint contexts = run_threads(500);
    ck_assert(contexts > 0 && contexts < 100);
    ck_assert_str_eq(view(), "main/");
}

static void *fork_and_outlive(void *unused) {
    pid_t maker = gettid();

    jitprof_scope_enter("inherited");
    if (fork() == 0) {
        while (kill(maker, 0) == 0)
            usleep(1000);
        _exit(run_threads(20) && strcmp(view(), "inherited/") == 0 ? 0 : 1);
    }
    return NULL;
}

START_TEST(child_keeps_the_context_of_the_thread_that_forked) {
    pthread_t thread;
    int status;

    pthread_create(&thread, NULL, fork_and_outlive, NULL);
    pthread_join(thread, NULL);
    ck_assert(wait(&status) > 0 && status == 0);
}

START_TEST(memory_that_is_in_the_way_is_left_alone) {
    char *theirs = mmap((void *)(CONTEXT_BEACON - PAGE), 8 * PAGE, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

    ck_assert_ptr_ne(theirs, MAP_FAILED);
    ck_assert_int_eq(jitprof_scope_enter("scope"), -EEXIST);
    ck_assert_int_eq(jitprof_label("key", "value"), -EEXIST);
    jitprof_scope_leave(0);
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, scopes_nest_and_labels_replace);
    tcase_add_test(tests, bad_keys_are_refused);
    tcase_add_test(tests, overflow_shows_until_it_ends);
    tcase_add_test(tests, text_of_any_length_may_end_with_its_page);
    if (ARCH_CAN_STEP)
        tcase_add_loop_test(tests, every_instruction_shows_the_old_or_the_new, 0,
                            G_N_ELEMENTS(calls));
    tcase_add_test(tests, threads_reuse_only_what_the_dead_have_left);
    tcase_add_test(tests, child_keeps_the_context_of_the_thread_that_forked);
    tcase_add_test(tests, memory_that_is_in_the_way_is_left_alone);
}
