/*
 * Usage: floor CGROUP HZ
 *
 * The least that a sampler can cost: a timer on each CPU, which runs an empty BPF program while the
 * cgroup runs there. Prints a line once it ticks, and goes on until it is killed.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: floor CGROUP HZ");

    const struct bpf_insn return_0[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                        {.code = BPF_JMP | BPF_EXIT}};
    struct perf_event_attr tick = {.size = sizeof(tick),
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .freq = 1,
                                   .sample_freq = strtoul(argv[2], NULL, 0)};
    int program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "floor", "GPL", return_0, 2, NULL);
    int cgroup = open(argv[1], O_RDONLY | O_DIRECTORY);

    if (program < 0 || cgroup < 0)
        err(1, "%s", program < 0 ? "the BPF program" : argv[1]);
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        int event = (int)syscall(SYS_perf_event_open, &tick, cgroup, cpu, -1, PERF_FLAG_PID_CGROUP);

        if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program) < 0)
            err(1, "CPU %d", cpu);
    }
    puts("ticking");
    fflush(stdout);
    return pause();
}
