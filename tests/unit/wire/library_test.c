/* What libjitprof promises to its host, one call at a time. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agents/libjitprof/layout.h"
#include "daemon/unwind/table.h"
#include "lib/base/clock.h"
#include "lib/control/session.h"
#include "lib/profile/vocabulary.h"
#include "tests/unit/wire/support.h"

static const struct model nothing;

START_TEST(everything_survives_the_round_trip) {
    const struct jitprof_line lines[] = {{0, 3, 0}, {2, 9, 2}};
    const struct jitprof_inlinee inlinees[] = {{{"g"}, 0, 4}, {{"h", "b.js", 8, 1}, 1, 6}};
    const struct jitprof_unwind row = {0, 24, -8, -16, -24, JITPROF_CFA_SP};
    uint64_t before = clock_now();

    ck_assert_int_eq(jitprof_load(&(struct jitprof_code){sizeof(struct jitprof_code),
                                                         (void *)64,
                                                         4,
                                                         {"fib", "a.js", 2, 13},
                                                         JITPROF_TIER_BASELINE,
                                                         true,
                                                         "C1",
                                                         lines,
                                                         2,
                                                         inlinees,
                                                         2,
                                                         &row,
                                                         1,
                                                         "code"}),
                     0);
    uint64_t after = clock_now();
    g_autoptr(Follower) follower = follower_new(session_accept_registry(), 0);
    follower_read(follower);
    ck_assert_uint_eq(follower->events->len, 1);

    struct code_event event = g_array_index(follower->events, struct code_event, 0);
    const struct code *code = event.code;
    ck_assert(event.address == 64 && event.size == 4);
    ck_assert(before <= event.time && event.time <= after);
    ck_assert_str_eq(code->owner.name, "fib");
    ck_assert_str_eq(code->owner.script, "a.js");
    ck_assert_str_eq(code->variant, "C1");
    ck_assert(code->owner.line == 2 && code->owner.column == 13);
    ck_assert(code->tier == PROFILE_TIER_BASELINE && code->osr);
    ck_assert(code->n_lines == 2 && code->n_inlinees == 2);
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        ck_assert(code->lines[i].offset == lines[i].offset &&
                  code->lines[i].line == lines[i].line &&
                  code->lines[i].inlinee == lines[i].inlinee);
    ck_assert_str_eq(code->inlinees[1].owner.script, "b.js");
    ck_assert(code->inlinees[1].parent == 1 && code->inlinees[1].call_line == 6);
    struct unwind_rule rule = table_lookup(code->unwind, 3);
    ck_assert(rule.cfa_offset == 24 && rule.ra == -8 && rule.fp == -16 && rule.base == -24);
}

START_TEST(remark_survives_the_round_trip) {
    const struct jitprof_owner owner = {"fib", "a.js", 2, 13};

    ck_assert_int_eq(jitprof_remark(NULL, JITPROF_REMARK_WAITING, NULL, 0), -EINVAL);
    ck_assert_int_eq(jitprof_remark(&owner, 0, NULL, 0), -EINVAL);
    ck_assert_int_eq(jitprof_remark(&owner, JITPROF_REMARK_DEOPTIMIZED, "overflow", 3), 0);
    g_autoptr(Follower) follower = follower_new(session_accept_registry(), 0);
    follower_read(follower);
    ck_assert_uint_eq(follower->events->len, 1);

    struct code_event event = g_array_index(follower->events, struct code_event, 0);
    ck_assert(event.kind == CODE_REMARK && event.code->n_remarks == 1);
    ck_assert_str_eq(event.code->owner.name, "fib");
    ck_assert_str_eq(event.code->remarks->reason, "overflow");
    ck_assert(event.code->remarks->kind == PROFILE_REMARK_DEOPTIMIZED);
    ck_assert(event.code->remarks->total == 3 && event.code->owner.column == 13);
}

/* A sweep that took a remark's kind for an address would end the name that is there. */
START_TEST(remarks_are_swept_and_names_stay) {
    int fd = session_start_registry(SMALL_RING);
    struct model model = {0};

    model_load(&model, 0, 8, 1);
    ck_assert_int_eq(announce_at(0, 8, 1), 0);
    for (int i = 0; i < SMALL_RING / 8; i++)
        ck_assert(!jitprof_remark(&(struct jitprof_owner){"f"}, JITPROF_REMARK_WAITING, NULL, 0));
    assert_newcomer_learns(fd, &model);
}

START_TEST(refused_load_ends_the_old_name) {
    g_autofree char *long_name = g_strnfill(JITPROF_WIRE_RECORD_MAX, 'x');
    struct {
        struct jitprof_code code;
        uint64_t later_member;
    } later = {code_at(0, 8, 1)};
    struct jitprof_code bad[] = {code_at(8, 8, 1), code_at(16, 8, 1), code_at(24, 8, 1),
                                 code_at(32, 8, 1)};

    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        ck_assert_int_eq(jitprof_load(&bad[i]), 0);
    bad[0].owner.name = long_name;
    bad[1].n_lines = bad[2].n_unwind = bad[3].n_inlinees = 1;
    bad[1].lines = &(struct jitprof_line){.offset = 9};
    bad[2].unwind = &(struct jitprof_unwind){.cfa = 3};
    bad[3].inlinees = &(struct jitprof_inlinee){.parent = 1};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        ck_assert_int_eq(jitprof_load(&bad[i]), i ? -EINVAL : -E2BIG);

    later.code.struct_size = sizeof(later);
    ck_assert_int_eq(jitprof_load(&later.code), 0);
    later.later_member = 1;
    ck_assert_int_eq(jitprof_load(&later.code), -E2BIG);

    g_autoptr(Follower) follower = follower_new(session_accept_registry(), 0);
    follower_read(follower);
    ck_assert(model_equal(&follower->model, &nothing));
    ck_assert_uint_eq(follower->missed, 5);
}

START_TEST(ranges_are_checked) {
    ck_assert_int_eq(jitprof_load(NULL), -EINVAL);
    ck_assert_int_eq(jitprof_load(&(struct jitprof_code){.size = 1}), -EINVAL);
    ck_assert_int_eq(announce_at(8, 0, 1), -EINVAL);
    ck_assert_int_eq(announce_at(8, UINT64_MAX, 1), -EINVAL);
    ck_assert_int_eq(jitprof_unload((void *)8, SIZE_MAX), -EINVAL);
    ck_assert_int_eq(jitprof_move((void *)8, (void *)UINTPTR_MAX, 8), -EINVAL);
}

START_TEST(moving_nameless_code_ends_the_name_where_it_lands) {
    ck_assert_int_eq(announce_at(16, 8, 1), 0);
    ck_assert_int_eq(jitprof_move((void *)64, (void *)12, 8), 0);
    assert_newcomer_learns(session_accept_registry(), &nothing);
}

START_TEST(largest_records_go_through_sweeps) {
    g_autofree void *bytes = g_malloc0(JITPROF_WIRE_RECORD_MAX);
    int fd = session_start_registry(0);
    g_autoptr(Follower) follower = follower_new(fd, 0);

    for (uint32_t id = 1; id <= 20; id++) {
        /* The range takes 32 bytes, the line's attribute 9, and the code's tag and length 5. */
        struct jitprof_code code = code_at(MODEL_BYTES, JITPROF_WIRE_RECORD_MAX - 46, id);

        code.owner.name = NULL;
        code.bytes = bytes;
        ck_assert_int_eq(jitprof_load(&code), 0);
        follower_read(follower);
        GArray *events = follower->events;
        ck_assert_uint_eq(
            g_array_index(events, struct code_event, events->len - 1).code->owner.line, id);
    }
    ck_assert_uint_eq(follower->missed, 0);
}

START_TEST(with_no_daemon_only_a_mapping_is_left) {
    g_autofree char *maps = NULL;
    int first_free = dup(STDERR_FILENO);

    close(first_free);
    setenv(SESSION_DIR_VARIABLE, "/nonexistent", true);
    errno = EDOM;
    int error = announce_at(8, 8, 1);
    int kept = errno;
    ck_assert(error == 0 && kept == EDOM);
    ck_assert_int_eq(dup(STDERR_FILENO), first_free);
    ck_assert(g_file_get_contents("/proc/self/maps", &maps, NULL, NULL));
    ck_assert(g_regex_match_simple(" r-xs 00000000 .*/memfd:" REGISTRY_MEMFD_NAME, maps, 0, 0));
}

START_TEST(daemon_that_never_accepts_holds_nobody_up) {
    for (int i = 0; i < 16; i++) {
        pid_t child = fork();

        if (child == 0)
            _exit(-announce_at(8, 8, 1));
        assert_child_succeeds(child);
    }
}

START_TEST(names_outlast_closed_descriptors_and_sigkill) {
    struct model expected = {0};
    pid_t child = fork();

    if (child == 0) {
        announce_at(8, 8, 1);
        close_range(0, UINT_MAX, 0);
        announce_at(16, 8, 2);
        raise(SIGKILL);
    }
    waitpid(child, NULL, 0);
    model_load(&expected, 8, 8, 1);
    model_load(&expected, 16, 8, 2);

    int fd = session_accept_registry();
    ck_assert(fcntl(fd, F_GET_SEALS) & F_SEAL_SHRINK);
    assert_newcomer_learns(fd, &expected);
}

START_TEST(file_size_limit_of_zero_is_an_error_until_it_is_lifted) {
    struct rlimit usual;

    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max});
    int error = announce_at(8, 8, 1);
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert_int_eq(error, -EFBIG);
    while (announce_at(8, 8, 1) != 0)
        g_usleep(G_TIME_SPAN_MILLISECOND);
}

START_TEST(limited_address_space_stays_the_hosts) {
    /* The sanitizer's shadow memory is over any limit. */
#ifndef __SANITIZE_ADDRESS__
    setrlimit(RLIMIT_AS, &(struct rlimit){768 << 20, RLIM_INFINITY});
    ck_assert_int_eq(jitprof_scope_enter("scope"), -ENOMEM);
#endif
    ck_assert_int_eq(announce_at(8, 8, 1), 0);
    ck_assert_ptr_ne(mmap(NULL, 512 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                     MAP_FAILED);
}

START_TEST(locked_host_does_not_fault_in_the_ring) {
    struct stat status;

    /* Directly, because the sanitizers turn the function into nothing. It may not be allowed. */
    syscall(SYS_mlockall, MCL_FUTURE);
    int fd = session_start_registry(0);
    syscall(SYS_munlockall);
    ck_assert_int_eq(fstat(fd, &status), 0);
    ck_assert_int_le(status.st_blocks * S_BLKSIZE, REGISTRY_RING_MAX / 100);
}

/* Once through libc, and once as a runtime that calls the kernel itself would. */
START_TEST(child_inherits_only_what_came_before_the_fork) {
    struct model inherited = {0}, parents, childs = {0};

    announce_at(8, 8, 1);
    model_load(&inherited, 8, 8, 1);
    int parent_fd = session_accept_registry();
    uint64_t forked = clock_now();
    pid_t child = _i ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
    if (child == 0)
        _exit(-announce_at(16, 8, 2));
    assert_child_succeeds(child);
    model_load(&childs, 16, 8, 2);
    announce_at(8, 16, 3);
    parents = inherited;
    model_load(&parents, 8, 16, 3);

    g_autoptr(Follower) of_parent = follower_new(parent_fd, forked);
    g_autoptr(Follower) of_child = follower_new(session_accept_registry(), forked);
    follower_read(of_parent);
    follower_read(of_child);
    ck_assert(model_equal(&of_parent->model, &inherited) && model_equal(&of_child->model, &childs));

    g_autoptr(Follower) parents_own = follower_new(parent_fd, 0);
    follower_read(parents_own);
    ck_assert(parents_own->events->len == 2 && model_equal(&parents_own->model, &parents));
}

void unit_add_tests(TCase *tests) {
    session_add_fixture(tests);
    tcase_add_test(tests, everything_survives_the_round_trip);
    tcase_add_test(tests, remark_survives_the_round_trip);
    tcase_add_test(tests, remarks_are_swept_and_names_stay);
    tcase_add_test(tests, refused_load_ends_the_old_name);
    tcase_add_test(tests, ranges_are_checked);
    tcase_add_test(tests, moving_nameless_code_ends_the_name_where_it_lands);
    tcase_add_test(tests, largest_records_go_through_sweeps);
    tcase_add_test(tests, with_no_daemon_only_a_mapping_is_left);
    tcase_add_test(tests, daemon_that_never_accepts_holds_nobody_up);
    tcase_add_test(tests, names_outlast_closed_descriptors_and_sigkill);
    tcase_add_test(tests, file_size_limit_of_zero_is_an_error_until_it_is_lifted);
    tcase_add_test(tests, limited_address_space_stays_the_hosts);
    tcase_add_test(tests, locked_host_does_not_fault_in_the_ring);
    tcase_add_loop_test(tests, child_inherits_only_what_came_before_the_fork, 0, 2);
}
