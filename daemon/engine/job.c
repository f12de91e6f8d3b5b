#include "daemon/engine/job.h"

#include <errno.h>
#include <glib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/engine/quota.h"
#include "lib/base/fd.h"

/* One user's stalled filesystem leaves threads for everyone else. */
#define JOB_THREADS_PER_USER 8

struct job {
    job_fn *run;
    job_fn *done;
    void *data;
    struct user *user;
};

struct user {
    int running;
    GQueue waiting;
};

static GThreadPool *pool;
static GAsyncQueue *finished;
static GHashTable *users;
static int finished_fd;
static void (*on_progress)(void);

static void run_job(void *data, void *unused) {
    struct job *job = data;

    job->run(job->data);
    g_async_queue_push(finished, job);
    eventfd_write(finished_fd, 1);
}

static void start_waiting(struct user *user) {
    for (; user->running < JOB_THREADS_PER_USER && user->waiting.length; user->running++)
        g_thread_pool_push(pool, g_queue_pop_head(&user->waiting), NULL);
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *unused) {
    eventfd_t count = 0;

    /* Only those counted, so that a chain of jobs cannot keep the loop here. */
    for (eventfd_read(fd, &count); count; count--) {
        g_autofree struct job *job = g_async_queue_pop(finished);

        if (job->user) {
            job->user->running--;
            start_waiting(job->user);
        }
        job->done(job->data);
    }
    if (on_progress)
        on_progress();
    return 0;
}

int job_start_pool(sd_event *loop) {
    finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (finished_fd < 0)
        return -errno;
    users = g_hash_table_new(NULL, NULL);
    finished = g_async_queue_new();
    pool = g_thread_pool_new(run_job, NULL, JOB_THREADS_MAX, FALSE, NULL);
    return sd_event_add_io(loop, NULL, finished_fd, EPOLLIN, on_finished, NULL);
}

void job_on_progress(void (*progress)(void)) {
    on_progress = progress;
}

void job_submit(job_fn *run, job_fn *done, void *data) {
    struct job *job = g_new(struct job, 1);

    *job = (struct job){run, done, data};
    g_thread_pool_push(pool, job, NULL);
}

void job_submit_for(uid_t uid, job_fn *run, job_fn *done, void *data) {
    void *key = GUINT_TO_POINTER(quota_payer(uid));
    struct job job = {run, done, data, g_hash_table_lookup(users, key)};

    if (!job.user) {
        job.user = g_new0(struct user, 1);
        g_hash_table_insert(users, key, job.user);
    }
    g_queue_push_tail(&job.user->waiting, g_memdup2(&job, sizeof(job)));
    start_waiting(job.user);
}

static void run_close(void *fd) {
    close(*(int *)fd);
}

void job_close(uid_t uid, int *fd) {
    int taken = fd_take(fd);

    if (taken >= 0)
        job_submit_for(uid, run_close, g_free, g_memdup2(&taken, sizeof(taken)));
}
