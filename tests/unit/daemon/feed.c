#include <fcntl.h>

#include "daemon/engine/job.h"
#include "daemon/process/process.h"
#include "tests/unit/unit.h"

#define USER 1000

static GMutex stall;

static void wait_out_stall(void *unused) {
    g_mutex_lock(&stall);
    g_mutex_unlock(&stall);
}

static bool is_open(int fd) {
    return fcntl(fd, F_GETFD) >= 0;
}

START_TEST(a_processes_tmp_is_closed_by_its_users_jobs) {
    struct process *process = process_new(1, 0);
    int tmp = process->feed.tmp = open("/", O_PATH | O_CLOEXEC);
    sd_event *loop;

    process->target.uid = USER;
    ck_assert_int_ge(sd_event_new(&loop), 0);
    ck_assert_int_ge(job_start_pool(loop), 0);
    g_mutex_lock(&stall);
    for (int i = 0; i < JOB_THREADS_MAX; i++)
        job_submit_for(USER, wait_out_stall, NULL, NULL);
    process_unref(process);
    ck_assert(is_open(tmp));

    g_mutex_unlock(&stall);
    while (job_has_outlasted(USER, 0))
        ck_assert_int_ge(sd_event_run(loop, UINT64_MAX), 0);
    ck_assert(!is_open(tmp));
    sd_event_unref(loop);
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, a_processes_tmp_is_closed_by_its_users_jobs);
}
