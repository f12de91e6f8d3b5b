#include "daemon/offcpu/probes.h"

#include <glib.h>

#include "daemon/monitor/request.h"
#include "lib/base/fd.h"

static struct {
    GMutex loading;
    GMutex counting; /* guards the rest */
    unsigned holders;
    int wakeups, switches;
} probes;

static int link_program(const char *name) {
    auto_close int program = request_call(&(struct request){REQUEST_PROGRAM}, name, -1);

    return program < 0 ? program : request_call(&(struct request){REQUEST_TRACEPOINT}, "", program);
}

static bool hold_if_held(void) {
    g_autoptr(GMutexLocker) counting = g_mutex_locker_new(&probes.counting);

    return probes.holders && ++probes.holders;
}

int off_cpu_probes_hold(void) {
    g_autoptr(GMutexLocker) loading = g_mutex_locker_new(&probes.loading);

    if (hold_if_held())
        return 0;

    /* In this order, so that no wait begins whose end would be missed. */
    auto_close int wakeups = link_program("on_wakeup");
    auto_close int switches = wakeups < 0 ? wakeups : link_program("on_switch");
    if (switches < 0)
        return switches;

    g_autoptr(GMutexLocker) counting = g_mutex_locker_new(&probes.counting);
    probes.holders = 1;
    probes.wakeups = fd_take(&wakeups);
    probes.switches = fd_take(&switches);
    return 0;
}

void off_cpu_probes_share(void) {
    hold_if_held();
}

void off_cpu_probes_release(void) {
    g_autoptr(GMutexLocker) counting = g_mutex_locker_new(&probes.counting);

    if (--probes.holders)
        return;
    fd_close(&probes.switches);
    fd_close(&probes.wakeups);
}
