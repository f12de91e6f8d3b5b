#include "daemon/sampler/sampler.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "bpf/collector.skel.h"
#include "daemon/offcpu/waits.h"
#include "lib/base/clock.h"

#define AWAITING_FREQUENCY 999

static struct {
    const struct grant *grant;
    struct ring_buffer *ring;
    GQueue *draining_to;
    void (*offer)(const struct taken *taken);
    uint64_t drained_at;
    uint64_t frequency;
    uint64_t recording_frequency;
    bool stopped;
} sampler;

struct collector_control *sampler_control(void) {
    return &sampler.grant->collector->bss->control;
}

int sampler_map(const char *name) {
    return bpf_object__find_map_fd_by_name(sampler.grant->collector->obj, name);
}

int sampler_program(const char *name) {
    return bpf_program__fd(bpf_object__find_program_by_name(sampler.grant->collector->obj, name));
}

struct taken *taken_new(size_t size) {
    struct taken *taken = g_malloc(offsetof(struct taken, sample) + size);

    *taken = (struct taken){{taken}, offsetof(struct taken, sample) + size};
    return taken;
}

struct taken *taken_copy_of(const struct taken *taken) {
    struct taken *copy = g_memdup2(taken, taken->size);

    copy->link = (GList){copy};
    return copy;
}

static int take(void *unused, void *record, size_t size) {
    if (size == sizeof(struct off_cpu_wakeup)) {
        waits_end(record, sampler.draining_to);
        return 0;
    }

    struct taken *taken = taken_new(size);

    memcpy((char *)taken + offsetof(struct taken, sample), record, size);
    if (taken->sample.awaited)
        sampler.offer(taken);
    if (taken->sample.kind == PROFILE_KIND_OFF_CPU)
        waits_begin(taken);
    else if (taken->sample.due)
        g_queue_push_tail_link(sampler.draining_to, &taken->link);
    else
        g_free(taken);
    return 0;
}

int sampler_init(const struct grant *grant) {
    sampler.grant = grant;
    sampler_control()->code_bits = arch_code_bits();
    sampler_control()->context_pages = CONTEXT_FLAG_SIZE / (uint64_t)getpagesize();
    sampler.ring = ring_buffer__new(sampler_fd(), take, NULL, NULL);
    return sampler.ring ? 0 : -errno;
}

int sampler_fd(void) {
    return bpf_map__fd(sampler.grant->collector->maps.samples);
}

void sampler_drain(GQueue *samples) {
    sampler.drained_at = clock_now();
    sampler.draining_to = samples;
    ring_buffer__consume(sampler.ring);
}

uint64_t sampler_horizon(void) {
    return sampler.drained_at - MIN(sampler.drained_at, SAMPLER_DISORDER_NS);
}

static uint64_t period_of(uint64_t frequency) {
    return frequency ? NS_PER_S / frequency : 0;
}

void sampler_start_cpu(const struct grant_cpu *cpu) {
    uint64_t tick = sampler_control()->tick_ns;

    if (!tick)
        return;
    ioctl(cpu->ticks, PERF_EVENT_IOC_PERIOD, &tick);
    ioctl(cpu->ticks, PERF_EVENT_IOC_ENABLE, 0);
}

static void retune(void) {
    struct collector_control *control = sampler_control();
    uint64_t wanted = MAX(sampler.recording_frequency, control->awaiting ? AWAITING_FREQUENCY : 0);
    uint64_t tick = sampler.stopped ? 0 : period_of(MAX(sampler.frequency, wanted));

    control->period_ns = period_of(sampler.frequency);
    if (tick == control->tick_ns)
        return;

    /* Stopped first, so that no tick is counted at the wrong period. */
    for (guint i = 0; i < sampler.grant->cpus->len; i++)
        ioctl(g_array_index(sampler.grant->cpus, struct grant_cpu, i).ticks, PERF_EVENT_IOC_DISABLE,
              0);
    control->tick_ns = tick;
    for (guint i = 0; i < sampler.grant->cpus->len; i++)
        sampler_start_cpu(&g_array_index(sampler.grant->cpus, struct grant_cpu, i));
}

void sampler_set_frequency(uint64_t frequency) {
    sampler.frequency = frequency;
    retune();
}

void sampler_set_recording_frequency(uint64_t frequency) {
    sampler.recording_frequency = frequency;
    retune();
}

void sampler_stop(void) {
    sampler.stopped = true;
    retune();
}

void sampler_on_awaited(void (*offer)(const struct taken *taken)) {
    sampler.offer = offer;
}

void sampler_await(pid_t tid, bool awaited) {
    int map = bpf_map__fd(sampler.grant->collector->maps.awaited);

    if (awaited)
        bpf_map_update_elem(map, &tid, &(uint32_t){1}, BPF_ANY);
    else
        bpf_map_delete_elem(map, &tid);
}

void sampler_count_awaiting(int change) {
    sampler_control()->awaiting += change;
    retune();
}

struct collector_stats sampler_stats(void) {
    int n_cpus = libbpf_num_possible_cpus();
    g_autofree struct collector_stats *cpus = g_new0(struct collector_stats, n_cpus);
    struct collector_stats sum = {0};
    uint32_t key = 0;

    bpf_map_lookup_elem(bpf_map__fd(sampler.grant->collector->maps.stats), &key, cpus);
    for (int i = 0; i < n_cpus; i++) {
        sum.taken += cpus[i].taken;
        sum.ring_full += cpus[i].ring_full;
        sum.no_pid += cpus[i].no_pid;
        sum.cpu_ns += cpus[i].cpu_ns;
    }
    return sum;
}

const char *sampler_kernel_symbol(uint64_t address) {
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
    int program = bpf_program__fd(sampler.grant->collector->progs.name_kernel_address);
    const char *symbol = sampler_control()->symbol;

    /* Without a name the kernel prints the address, which must go no further. */
    return bpf_prog_test_run_opts(program, &run) < 0 || g_str_has_prefix(symbol, "0x") ? ""
                                                                                       : symbol;
}
