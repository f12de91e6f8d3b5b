#include "daemon/monitor/collector.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf/collector.skel.h"
#include "daemon/monitor/cgroup.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define RING_SIZE_MIN (2U << 20)
#define RING_SIZE_PER_CPU (128U << 10)
#define SIDEBAND_MAP_SIZE (ARCH_PAGE_SIZE + GRANT_SIDEBAND_SIZE)

/* Whom the events watch, in the terms of perf_event_open(). */
struct scope {
    int target;
    unsigned long flags;
    bool inherit;
};

static int print_warning(enum libbpf_print_level level, const char *format, va_list arguments) {
    return level == LIBBPF_WARN ? vfprintf(stderr, format, arguments) : 0;
}

static uint64_t measure_maps(const struct bpf_object *object, uint64_t n_cpus) {
    struct bpf_map *map;
    uint64_t bytes = 0;

    bpf_object__for_each_map (map, object) {
        enum bpf_map_type type = bpf_map__type(map);
        uint64_t each = type == BPF_MAP_TYPE_RINGBUF ? 1
                        : type == BPF_MAP_TYPE_HASH  ? 2 * sizeof(void *) /* a bucket */
                                                     : bpf_map__value_size(map);

        bytes +=
            each * bpf_map__max_entries(map) * (type == BPF_MAP_TYPE_PERCPU_ARRAY ? n_cpus : 1);
    }
    return bytes;
}

static int load_programs(struct grant *grant, unsigned n_cpus) {
    if (access(KERNEL_BTF, R_OK) < 0)
        return log_fail(-errno, "this kernel has no BTF (" KERNEL_BTF ": %m): use one built with "
                                "CONFIG_DEBUG_INFO_BTF=y, as Debian's are");

    libbpf_set_print(print_warning);
    struct collector_bpf *collector = grant->collector = collector_bpf__open();
    if (!collector)
        return log_fail(-errno, "cannot open the BPF collector: %m");

    bpf_map__set_max_entries(collector->maps.samples,
                             MAX(RING_SIZE_MIN, RING_SIZE_PER_CPU << g_bit_storage(n_cpus - 1)));
    bpf_program__set_autoattach(collector->progs.peek_at_thread, false);
    int r = collector_bpf__load(collector);
    if (r >= 0)
        r = bpf_prog_test_run_opts(bpf_program__fd(collector->progs.learn_namespace),
                                   &(struct bpf_test_run_opts){sizeof(struct bpf_test_run_opts)});
    if (r >= 0)
        r = collector_bpf__attach(collector);
    if (r < 0)
        return log_fail(r,
                        "cannot load the BPF collector: %s; it needs Linux 6.1 or later with BTF, "
                        "outside any user namespace or sandbox that forbids BPF",
                        strerror(-r));
    grant->kernel_bytes = measure_maps(collector->obj, n_cpus);
    return 0;
}

static int open_event(struct perf_event_attr attributes, const struct scope *scope, int cpu) {
    attributes.size = sizeof(attributes);
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.inherit = scope->inherit;
    return (int)syscall(SYS_perf_event_open, &attributes, scope->target, cpu, -1,
                        scope->flags | PERF_FLAG_FD_CLOEXEC);
}

static int open_cpu(struct grant *grant, const struct scope *scope, int number) {
    const struct perf_event_attr tick = {.config = PERF_COUNT_SW_CPU_CLOCK,
                                         .sample_period = NS_PER_S,
                                         .disabled = 1,
                                         .exclude_idle = 1};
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
    int program = bpf_program__fd(grant->collector->progs.on_tick);

    auto_close int ticks = open_event(tick, scope, number);
    if (ticks < 0 || ioctl(ticks, PERF_EVENT_IOC_SET_BPF, program) < 0)
        return -errno;
    auto_close int sideband = open_event(records, scope, number);
    if (sideband < 0)
        return -errno;

    struct grant_cpu cpu = {fd_take(&ticks), fd_take(&sideband)};
    g_array_append_val(grant->cpus, cpu);
    grant->kernel_bytes += SIDEBAND_MAP_SIZE;
    return 0;
}

int collector_open(const struct config *config, struct grant *grant) {
    struct scope scope = {config->pid ?: -1, 0, config->pid};
    auto_close int cgroup = -1;
    int n_cpus = libbpf_num_possible_cpus();

    if (n_cpus < 0)
        return log_fail(n_cpus, "cannot count the CPUs: %s; is /sys mounted?", strerror(-n_cpus));
    if (config->cgroup) {
        cgroup = cgroup_open(config->cgroup, &grant->scope);
        if (cgroup < 0)
            return log_fail(cgroup, "%s is not a cgroup (v2): create it first, or check the path",
                            config->cgroup);
        scope = (struct scope){cgroup, PERF_FLAG_PID_CGROUP};
    }

    int r = load_programs(grant, n_cpus);
    if (r < 0)
        return r;

    /* For the programs on tracepoints, which see every process. */
    if (config->cgroup)
        r = bpf_map_update_elem(bpf_map__fd(grant->collector->maps.scope), &(uint32_t){0}, &cgroup,
                                BPF_ANY);
    if (r < 0)
        return log_fail(r, "cannot confine the collector to %s: %s", config->cgroup, strerror(-r));

    grant->cpus = g_array_new(FALSE, FALSE, sizeof(struct grant_cpu));
    for (int cpu = 0; cpu < n_cpus; cpu++) {
        r = open_cpu(grant, &scope, cpu);
        if (r == -EACCES || r == -EPERM)
            return log_fail(r, "the kernel refuses perf events: run as root, with CAP_SYS_ADMIN "
                               "where kernel.perf_event_paranoid is above 2");
        if (r < 0 && r != -ENODEV) /* the CPU is offline */
            return log_fail(r, "cannot open a perf event on CPU %d: %s", cpu, strerror(-r));
    }
    return 0;
}

int collector_map_rings(struct grant *grant) {
    for (guint i = 0; i < grant->cpus->len; i++) {
        struct grant_cpu *cpu = &g_array_index(grant->cpus, struct grant_cpu, i);

        cpu->ring =
            mmap(NULL, SIDEBAND_MAP_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, cpu->sideband, 0);
        if (cpu->ring == MAP_FAILED)
            return log_fail(-errno, "cannot map a perf buffer: %m; it needs CAP_IPC_LOCK");
    }
    return 0;
}

void collector_close(struct grant *grant) {
    for (guint i = 0; i < grant->cpus->len; i++) {
        close(g_array_index(grant->cpus, struct grant_cpu, i).ticks);
        close(g_array_index(grant->cpus, struct grant_cpu, i).sideband);
    }
    g_clear_pointer(&grant->cpus, g_array_unref);
}
