#include "daemon/monitor/events.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"

#define TOPOLOGY_PATH "/sys/devices/system/cpu/cpu%d/topology"
#define PATH_SIZE 64

/* In the terms of perf_event_open(). */
static struct {
    int program;
    int target;
    unsigned long flags;
    bool inherit;
} scope;

void events_init(int program, int cgroup, pid_t pid) {
    scope.program = program;
    scope.target = cgroup >= 0 ? cgroup : pid ?: -1;
    scope.flags = PERF_FLAG_FD_CLOEXEC | (cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0);
    scope.inherit = cgroup < 0 && pid;
}

static int open_event(struct perf_event_attr attributes, int cpu) {
    attributes.size = sizeof(attributes);
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.inherit = scope.inherit;

    int event = (int)syscall(SYS_perf_event_open, &attributes, scope.target, cpu, -1, scope.flags);
    return event < 0 ? -errno : event;
}

int events_open_ticks(int cpu) {
    const struct perf_event_attr tick = {.config = PERF_COUNT_SW_CPU_CLOCK,
                                         .sample_period = NS_PER_S,
                                         .disabled = 1,
                                         .exclude_idle = 1};
    auto_close int event = open_event(tick, cpu);

    if (event >= 0 && ioctl(event, PERF_EVENT_IOC_SET_BPF, scope.program) < 0)
        return -errno;
    return fd_take(&event);
}

int events_open_sideband(int cpu) {
    /*
     * No build ids: the kernel's mark for them spills into the records of other tools' events,
     * which then misread their own.
     */
    const struct perf_event_attr records = {.config = PERF_COUNT_SW_DUMMY,
                                            .sample_type = PERF_SAMPLE_TIME,
                                            .sample_id_all = 1,
                                            .mmap = 1,
                                            .mmap2 = 1,
                                            .comm = 1,
                                            .comm_exec = 1,
                                            .task = 1,
                                            .use_clockid = 1,
                                            .clockid = CLOCK_MONOTONIC,
                                            .watermark = 1,
                                            .wakeup_watermark = GRANT_SIDEBAND_SIZE / 4};

    return open_event(records, cpu);
}

void *events_map_ring(int sideband) {
    void *ring = mmap(NULL, EVENTS_RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, sideband, 0);

    return ring == MAP_FAILED ? NULL : ring;
}

/* The kernel makes that folder anew each time, after a suspend too, which sends no uevent. */
uint64_t cpu_spell(int cpu) {
    char path[PATH_SIZE];
    struct stat folder;

    snprintf(path, sizeof(path), TOPOLOGY_PATH, cpu);
    return stat(path, &folder) < 0 ? 0 : folder.st_ino;
}
