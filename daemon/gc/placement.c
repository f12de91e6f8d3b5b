#include "daemon/gc/placement.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/engine/job.h"
#include "lib/base/fd.h"

#define PROGRAM "on_collector"

/* Removal waits for grace periods under a lock that placing needs, and is in no hurry. */
#define YIELD_US 2000
#define YIELDS_MAX 500

static struct {
    GMutex loading;
    int program;
    int n_placing;
    GQueue removals; /* the first is in a job */
} probes = {.program = -1};

static int load_program(void) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&probes.loading);

    (void)locker;
    if (probes.program < 0)
        probes.program = request_call(&(struct request){REQUEST_PROGRAM}, PROGRAM, -1);
    return probes.program;
}

static void run_placement(void *data) {
    struct gc_placement *placement = data;
    int program = load_program();

    placement->result = MIN(program, 0);
    for (size_t i = 0; i < placement->probes.count && placement->result == 0; i++) {
        const struct gc_probe *probe = &placement->probes.probes[i];
        struct request request = placement->file;

        request.uprobe = (struct uprobe){probe->offset, probe->semaphore};
        memcpy(&request.uprobe.cookie, &probe->site, sizeof(probe->site));

        int link = request_call(&request, placement->file.path, program);
        if (link < 0)
            placement->result = link;
        else
            placement->links[placement->n_links++] = link;
    }
}

static void finish_placement(void *data) {
    const struct gc_placement *placement = data;

    g_atomic_int_add(&probes.n_placing, -1);
    placement->done(placement->context);
}

void gc_place(struct gc_placement *placement) {
    g_atomic_int_inc(&probes.n_placing);
    job_submit_for(placement->file.target.uid, run_placement, finish_placement, placement);
}

static void run_removal(void *data) {
    const struct gc_placement *placement = data;
    int yields = 0;

    for (size_t i = 0; i < placement->n_links; i++) {
        while (g_atomic_int_get(&probes.n_placing) && yields++ < YIELDS_MAX)
            g_usleep(YIELD_US);
        close(placement->links[i]);
    }
}

static void finish_removal(void *unused) {
    g_autofree struct gc_placement *placement = g_queue_pop_head(&probes.removals);

    quota_refund(&placement->charge);
    if (probes.removals.length)
        job_submit(run_removal, finish_removal, g_queue_peek_head(&probes.removals));
}

void gc_remove(struct gc_placement *placement) {
    if (!placement)
        return;
    g_queue_push_tail(&probes.removals, placement);
    if (probes.removals.length == 1)
        job_submit(run_removal, finish_removal, placement);
}

void gc_unload(void) {
    if (!g_atomic_int_get(&probes.n_placing))
        fd_close(&probes.program);
}
