#include "daemon/monitor/collector.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <unistd.h>

#include "bpf/collector.skel.h"
#include "daemon/monitor/cgroup.h"
#include "daemon/monitor/events.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define RING_SIZE_MIN (2U << 20)
#define RING_SIZE_PER_CPU (128U << 10)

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

static int open_cpu(struct grant_cpu *cpu, int number) {
    uint64_t spell = cpu_spell(number);
    auto_close int ticks = events_open_ticks(number);
    auto_close int sideband = ticks < 0 ? ticks : events_open_sideband(number);

    if (sideband < 0)
        return sideband;
    *cpu = (struct grant_cpu){fd_take(&ticks), fd_take(&sideband), .spell = spell};
    return 0;
}

static int open_cpus(struct grant *grant, int n_cpus) {
    grant->cpus = g_array_new(FALSE, FALSE, sizeof(struct grant_cpu));
    for (int number = 0; number < n_cpus; number++) {
        struct grant_cpu cpu = {-1, -1};
        int r = open_cpu(&cpu, number);

        if (r == -EACCES || r == -EPERM)
            return log_fail(r, "the kernel refuses perf events: run as root, with CAP_SYS_ADMIN "
                               "where kernel.perf_event_paranoid is above 2");
        if (r < 0 && r != -ENODEV) /* the CPU is offline */
            return log_fail(r, "cannot open a perf event on CPU %d: %s", number, strerror(-r));
        g_array_append_val(grant->cpus, cpu);
        grant->kernel_bytes += r < 0 ? 0 : EVENTS_RING_SIZE;
    }
    return 0;
}

int collector_open(const struct config *config, struct grant *grant) {
    auto_close int cgroup = -1;
    int n_cpus = libbpf_num_possible_cpus();

    if (n_cpus < 0)
        return log_fail(n_cpus, "cannot count the CPUs: %s; is /sys mounted?", strerror(-n_cpus));
    if (config->cgroup) {
        cgroup = cgroup_open(config->cgroup, &grant->scope);
        if (cgroup < 0)
            return log_fail(cgroup, "%s is not a cgroup (v2): create it first, or check the path",
                            config->cgroup);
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

    events_init(bpf_program__fd(grant->collector->progs.on_tick), fd_take(&cgroup), config->pid);
    return open_cpus(grant, n_cpus);
}

int collector_map_rings(struct grant *grant) {
    for (guint i = 0; i < grant->cpus->len; i++) {
        struct grant_cpu *cpu = &g_array_index(grant->cpus, struct grant_cpu, i);

        if (cpu->sideband >= 0 && !(cpu->ring = events_map_ring(cpu->sideband)))
            return log_fail(-errno, "cannot map a perf buffer: %m; it needs CAP_IPC_LOCK");
    }
    return 0;
}

void collector_close(struct grant *grant) {
    for (guint i = 0; i < grant->cpus->len; i++) {
        fd_close(&g_array_index(grant->cpus, struct grant_cpu, i).ticks);
        fd_close(&g_array_index(grant->cpus, struct grant_cpu, i).sideband);
    }
    g_clear_pointer(&grant->cpus, g_array_unref);
}
