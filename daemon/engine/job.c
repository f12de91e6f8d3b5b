#include "daemon/engine/job.h"

#include <errno.h>
#include <glib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/engine/quota.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"

/* One user's stalled filesystem leaves threads for everyone else. */
#define JOB_THREADS_PER_USER 8
#define CLOSING_PER_USER 1024

struct job {
    job_fn *run;
    job_fn *done;
    void *data;
    struct user *user;
    uint64_t started;
};

struct user {
    GQueue running; /* the oldest first */
    GQueue waiting;
    unsigned n_closing;
};

struct closing {
    int fd;
    struct user *user;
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
    while (user->running.length < JOB_THREADS_PER_USER && user->waiting.length) {
        struct job *job = g_queue_pop_head(&user->waiting);

        job->started = clock_now();
        g_queue_push_tail(&user->running, job);
        g_thread_pool_push(pool, job, NULL);
    }
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *unused) {
    eventfd_t count = 0;

    /* Only those counted, so that a chain of jobs cannot keep the loop here. */
    for (eventfd_read(fd, &count); count; count--) {
        g_autofree struct job *job = g_async_queue_pop(finished);

        if (job->user) {
            g_queue_remove(&job->user->running, job);
            start_waiting(job->user);
        }
        if (job->done)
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

static struct user *user_of(uid_t uid) {
    void *key = GUINT_TO_POINTER(quota_payer(uid));
    struct user *user = g_hash_table_lookup(users, key);

    if (!user)
        g_hash_table_insert(users, key, user = g_new0(struct user, 1));
    return user;
}

void job_submit_for(uid_t uid, job_fn *run, job_fn *done, void *data) {
    struct job job = {run, done, data, user_of(uid)};

    g_queue_push_tail(&job.user->waiting, g_memdup2(&job, sizeof(job)));
    start_waiting(job.user);
}

static void run_close(void *closing) {
    close(((struct closing *)closing)->fd);
}

static void finish_close(void *data) {
    g_autofree struct closing *closing = data;

    closing->user->n_closing--;
}

void job_close(uid_t uid, int *fd) {
    if (*fd < 0)
        return;

    struct closing closing = {fd_take(fd), user_of(uid)};
    /* It goes first, so that descriptors pile up only while every thread is held up. */
    struct job job = {run_close, finish_close, g_memdup2(&closing, sizeof(closing)), closing.user};
    job.user->n_closing++;
    g_queue_push_head(&job.user->waiting, g_memdup2(&job, sizeof(job)));
    start_waiting(job.user);
}

static void run_release(void *fd) {
    close(GPOINTER_TO_INT(fd));
}

void job_release(uid_t uid, int *fd) {
    if (*fd >= 0)
        job_submit_for(uid, run_release, NULL, GINT_TO_POINTER(fd_take(fd)));
}

bool job_can_close(uid_t uid) {
    return user_of(uid)->n_closing < CLOSING_PER_USER;
}

bool job_has_outlasted(uid_t uid, uint64_t duration_ns) {
    const struct job *oldest = g_queue_peek_head(&user_of(uid)->running);

    return oldest && oldest->started + duration_ns < clock_now();
}
