#include "daemon/engine/job.h"

#include <errno.h>
#include <glib.h>
#include <sys/eventfd.h>

/* Enough that a few jobs stuck on a stalled filesystem leave room for everyone else's. */
#define JOB_THREADS_MAX 32

struct job {
    job_fn *run;
    job_fn *done;
    void *data;
};

static GThreadPool *pool;
static GAsyncQueue *finished;
static int finished_fd;
static void (*on_progress)(void);

static void run_job(void *data, void *unused) {
    struct job *job = data;

    job->run(job->data);
    g_async_queue_push(finished, job);
    eventfd_write(finished_fd, 1);
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *unused) {
    eventfd_t count = 0;

    /* Only those counted, so that a chain of jobs cannot keep the loop here. */
    for (eventfd_read(fd, &count); count; count--) {
        g_autofree struct job *job = g_async_queue_pop(finished);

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
