#include "daemon/probe/program.h"

#include <errno.h>
#include <glib.h>

#include "daemon/engine/job.h"
#include "daemon/monitor/request.h"
#include "daemon/sampler/recording.h"
#include "lib/base/fd.h"
#include "lib/control/wants.h"

#define FOR_EACH_PROGRAM(slot)                                                                     \
    for (struct slot * (slot) = slots; (slot) < slots + PROGRAM_COUNT; (slot)++)

struct waiter {
    unsigned kinds;
    void (*loaded)(void *context);
    void *context;
};

static struct slot {
    const char *name;
    unsigned kind;
    bool is_tracepoint; /* `fd` is then that of its link */
    enum {
        UNLOADED,
        LOADING,
        TRIED
    } state;
    int fd; /* the job's while it loads */
    unsigned holders;
} slots[PROGRAM_COUNT] = {
    [PROGRAM_COLLECTIONS] = {"on_collector", WANT_GC},
    [PROGRAM_ALLOC_PROBES] = {"on_alloc_probe", WANT_ALLOC},
    [PROGRAM_ALLOC_REPORTS] = {"on_alloc_report", WANT_ALLOC, true},
    [PROGRAM_WAKEUPS] = {"on_wakeup", WANT_OFF_CPU, true},
    [PROGRAM_SWITCHES] = {"on_switch", WANT_OFF_CPU, true},
};

static GQueue waiters;

static void load(void *data) {
    struct slot *slot = data;

    slot->fd = request_call(&(struct request){REQUEST_PROGRAM}, slot->name, -1);
    if (slot->fd >= 0 && slot->is_tracepoint) {
        auto_close int loaded = slot->fd;

        slot->fd = request_call(&(struct request){REQUEST_TRACEPOINT}, "", loaded);
    }
}

static void call_or_queue(struct waiter waiter) {
    FOR_EACH_PROGRAM (slot) {
        if (slot->kind & waiter.kinds && slot->state == LOADING) {
            g_queue_push_tail(&waiters, g_memdup2(&waiter, sizeof(waiter)));
            return;
        }
    }
    waiter.loaded(waiter.context);
}

static void on_loaded(void *slot) {
    ((struct slot *)slot)->state = TRIED;
    for (guint left = waiters.length; left; left--) {
        g_autofree struct waiter *waiter = g_queue_pop_head(&waiters);

        call_or_queue(*waiter);
    }
}

void program_hold(unsigned kinds, void (*loaded)(void *context), void *context) {
    FOR_EACH_PROGRAM (slot) {
        if (!(slot->kind & kinds))
            continue;
        slot->holders++;
        if (slot->state == UNLOADED) {
            slot->state = LOADING;
            job_submit(load, on_loaded, slot);
        }
    }
    call_or_queue((struct waiter){kinds, loaded, context});
}

void program_release(unsigned kinds) {
    FOR_EACH_PROGRAM (slot)
        slot->holders -= !!(slot->kind & kinds);
    program_review();
}

void program_review(void) {
    unsigned live = recording_kinds(recording_live());

    FOR_EACH_PROGRAM (slot) {
        if (slot->state == TRIED && !slot->holders && !(slot->kind & live)) {
            slot->state = UNLOADED;
            fd_close(&slot->fd);
        }
    }
}

int program_get(enum program which) {
    return slots[which].state == TRIED ? slots[which].fd : -ENOENT;
}
