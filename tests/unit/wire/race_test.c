/* Calls that overlap: threads, signal handlers, forks, and writers that stop halfway. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agents/libjitprof/layout.h"
#include "tests/unit/wire/support.h"

#define PAGE 4096
#define CALLS_PER_LAP (SMALL_RING / 64)
#define STUCK_SIZE 60
#define STUCK_ID 7

static struct model truth;
static struct churn churn = {.model = &truth, .from = 64, .size = MODEL_BYTES - 64, .seed = 1};
static struct follower *follower;
static int registry_fd;

static void *trap;
static void (*while_stuck)(void);

static void on_trap(int signal) {
    while_stuck();
    mprotect(trap, PAGE, PROT_READ);
}

/* Announces code whose bytes fault, so that `action` runs with the entry reserved and half full. */
static int announce_interrupted_by(void (*action)(void)) {
    struct jitprof_code code = code_at(0, STUCK_SIZE, STUCK_ID);

    registry_fd = session_start_registry(SMALL_RING);
    follower = follower_new(registry_fd, 0);
    churn_run(&churn, 10);
    while_stuck = action;
    code.bytes = trap = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_trap, .sa_flags = SA_RESETHAND}, NULL);
    return jitprof_load(&code);
}

static void assert_all_is_known(void) {
    follower_read(follower);
    ck_assert_uint_eq(churn.failures, 0);
    ck_assert(model_equal(&follower->model, &truth));
    ck_assert_uint_eq(follower->missed, 0);
    assert_newcomer_learns(registry_fd, &truth);
}

static uint64_t stuck_until; /* a position */

static void churn_and_check(void) {
    struct registry_header header;

    do {
        churn_run(&churn, 25);
        assert_all_is_known();
        ck_assert_int_eq(pread(registry_fd, &header, sizeof(header), 0), sizeof(header));
    } while (header.head < stuck_until);
}

/* After whole laps, the writer wakes where the newest entries would be if nobody made room. */
START_TEST(stuck_writer_holds_up_nobody_and_loses_nothing) {
    stuck_until = _i * (SMALL_RING / 2) + PAGE / 2;
    ck_assert_int_eq(announce_interrupted_by(churn_and_check), 0);
    model_load(&truth, 0, STUCK_SIZE, STUCK_ID);
    assert_all_is_known();
    churn_and_check();
}

static sigjmp_buf escape;

static void abandon_call(void) {
    siglongjmp(escape, 1);
}

START_TEST(dead_writer_holds_up_nobody) {
    if (!sigsetjmp(escape, true)) {
        announce_interrupted_by(abandon_call);
        ck_abort_msg("the call was not interrupted");
    }
    stuck_until = 3 * SMALL_RING;
    churn_and_check();
}

static pid_t forked_child;

/* The parent's half of the call stays unfinished until the child's is over. */
static void fork_and_wait(void) {
    forked_child = fork();
    if (forked_child == 0)
        return;
    assert_child_succeeds(forked_child);
    assert_all_is_known();
}

START_TEST(fork_in_the_middle_of_a_call_gives_each_its_own) {
    struct model childs = {0};
    int error = announce_interrupted_by(fork_and_wait);

    if (forked_child == 0)
        _exit(-error);
    ck_assert_int_eq(error, 0);
    model_load(&truth, 0, STUCK_SIZE, STUCK_ID);
    assert_all_is_known();
    model_load(&childs, 0, STUCK_SIZE, STUCK_ID);
    assert_newcomer_learns(session_accept_registry(), &childs);
}

/* Much of the child's time goes on sweeps, so some of these kills land in one. */
START_TEST(kill_at_any_moment_leaves_a_whole_registry) {
    atomic_uint *calls =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const unsigned slots = MODEL_BYTES / 8;
    pid_t child = fork();

    if (child == 0) {
        limit_ring(SMALL_RING);
        for (unsigned i = 0;; *calls = ++i)
            announce_at(i % slots * 8, 8, i + 1);
    }
    while (*calls < CALLS_PER_LAP)
        g_usleep(100);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);

    follower = follower_new(session_accept_registry(), 0);
    follower_read(follower);
    unsigned done = *calls + (follower->model.bytes[*calls % slots * 8].id == *calls + 1);
    for (unsigned i = done - slots; i < done; i++)
        model_load(&truth, i % slots * 8, 8, i + 1);
    ck_assert(model_equal(&follower->model, &truth));
}

#define THREADS 4
#define CALLS_PER_THREAD 100000
#define PART (MODEL_BYTES / THREADS / 2)

static atomic_int running = THREADS;
static pthread_barrier_t barrier;
static _Thread_local struct churn *handlers_churn;

static void on_signal(int signal) {
    if (handlers_churn)
        churn_run(handlers_churn, 3);
}

/* A thread and its signal handler each have a part of the model. */
static void *run_thread(void *argument) {
    struct churn *parts = argument;

    handlers_churn = &parts[1];
    pthread_barrier_wait(&barrier);
    churn_run(&parts[0], CALLS_PER_THREAD);
    handlers_churn = NULL;
    running--;
    return NULL;
}

static void fork_an_announcer(void) {
    struct model expected = {0};
    pid_t child = fork();

    if (child == 0)
        _exit(-announce_at(PART - 1, 1, 1));
    assert_child_succeeds(child);

    int fd = session_accept_registry();
    model_load(&expected, PART - 1, 1, 1);
    assert_newcomer_learns(fd, &expected);
    close(fd);
}

START_TEST(threads_handlers_and_forks_at_once) {
    struct churn parts[2 * THREADS];
    pthread_t threads[THREADS];

    for (unsigned i = 0; i < G_N_ELEMENTS(parts); i++)
        parts[i] = (struct churn){.model = &truth, .from = i * PART, .size = PART, .seed = i};
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_thread, &parts[2 * i]), 0);

    registry_fd = session_accept_registry();
    follower = follower_new(registry_fd, 0);
    for (unsigned round = 0; running; round++) {
        pthread_kill(threads[round % THREADS], SIGUSR1);
        g_usleep(50);
        if (round % 16 == 0)
            follower_read(follower);
        if (round % 64 == 0)
            fork_an_announcer();
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        ck_assert(!parts[2 * i].failures && !parts[2 * i + 1].failures);
    }
    follower_read(follower);
    ck_assert(model_equal(&follower->model, &truth));
    assert_newcomer_learns(registry_fd, &truth);
}

void unit_add_tests(TCase *tests) {
    session_add_fixture(tests);
    tcase_add_loop_test(tests, stuck_writer_holds_up_nobody_and_loses_nothing, 0, 7);
    tcase_add_test(tests, dead_writer_holds_up_nobody);
    tcase_add_test(tests, fork_in_the_middle_of_a_call_gives_each_its_own);
    tcase_add_loop_test(tests, kill_at_any_moment_leaves_a_whole_registry, 0, 30);
    tcase_add_test(tests, threads_handlers_and_forks_at_once);
}
