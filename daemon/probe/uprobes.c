#include "daemon/probe/uprobes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "daemon/engine/job.h"
#include "lib/base/fd.h"

/* Removal waits for grace periods under a lock that placing needs, and is in less of a hurry. */
#define YIELD_US 2000
#define YIELDS_MAX 500

struct uprobes {
    struct request file;
    struct charge charge;
    void (*done)(void *context, int result); /* NULL once they are to be removed */
    void *context;
    bool placing; /* the rest is the job's */

    int program;
    int result;
    size_t count;
    struct {
        struct uprobe uprobe;
        int link;
    } each[];
};

static int n_placing;

/* One at a time, in the first one's job, so that they cannot use up a user's threads. */
static GQueue removals;

static void run_removal(void *data) {
    struct uprobes *uprobes = data;
    int yields = 0;

    for (size_t i = 0; i < uprobes->count; i++) {
        while (g_atomic_int_get(&n_placing) && yields++ < YIELDS_MAX)
            g_usleep(YIELD_US);
        fd_close(&uprobes->each[i].link);
    }
}

static void finish_removal(void *unused) {
    g_autofree struct uprobes *uprobes = g_queue_pop_head(&removals);

    quota_refund(&uprobes->charge);
    if (removals.length)
        job_submit(run_removal, finish_removal, g_queue_peek_head(&removals));
}

void uprobes_remove(struct uprobes *uprobes) {
    if (!uprobes)
        return;
    uprobes->done = NULL;
    if (uprobes->placing)
        return;

    /* A process that still pays for its probes goes before those that have ended. */
    bool has_ended = kill(uprobes->file.target.pid, 0) < 0 && errno == ESRCH;
    g_queue_push_nth(&removals, uprobes, has_ended ? -1 : 1);
    if (removals.length == 1)
        job_submit(run_removal, finish_removal, uprobes);
}

static void run_placement(void *data) {
    struct uprobes *uprobes = data;

    uprobes->result = MIN(uprobes->program, 0);
    for (size_t i = 0; i < uprobes->count && uprobes->result == 0; i++) {
        struct request request = uprobes->file;

        request.uprobe = uprobes->each[i].uprobe;
        uprobes->each[i].link = request_call(&request, uprobes->file.path, uprobes->program);
        uprobes->result = MIN(uprobes->each[i].link, 0);
    }
    fd_close(&uprobes->program);
}

static void finish_placement(void *data) {
    struct uprobes *uprobes = data;

    g_atomic_int_add(&n_placing, -1);
    uprobes->placing = false;
    if (uprobes->done)
        uprobes->done(uprobes->context, uprobes->result);
    else
        uprobes_remove(uprobes);
}

/* For a job, which may outlast the recording. */
static int copy_program(enum program which) {
    int program = program_get(which);

    if (program < 0)
        return program;
    program = fcntl(program, F_DUPFD_CLOEXEC, 0);
    return program < 0 ? -errno : program;
}

struct uprobes *uprobes_place(const struct uprobes_order *order) {
    struct charge charge = {0};

    if (!quota_set(&charge, order->target->uid, order->quota, 1))
        return NULL;

    struct uprobes *uprobes = g_malloc(sizeof(*uprobes) + order->count * sizeof(*uprobes->each));
    *uprobes = (struct uprobes){mapping_request(order->mapping, REQUEST_UPROBE, order->target),
                                charge,
                                order->done,
                                order->context,
                                .placing = true,
                                .program = copy_program(order->program),
                                .count = order->count};
    g_strlcpy(uprobes->file.path, mapping_path(order->mapping), PATH_MAX);
    for (size_t i = 0; i < order->count; i++) {
        uprobes->each[i].uprobe = order->each[i];
        uprobes->each[i].link = -1;
    }
    g_atomic_int_inc(&n_placing);
    job_submit_for(order->target->uid, run_placement, finish_placement, uprobes);
    return uprobes;
}
