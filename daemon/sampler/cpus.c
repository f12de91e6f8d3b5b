#include "daemon/sampler/cpus.h"

#include <sys/mman.h>

#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "daemon/monitor/events.h"
#include "daemon/process/tracker.h"
#include "daemon/sampler/sampler.h"
#include "daemon/sampler/sideband.h"
#include "lib/base/fd.h"

#define REVIEW_INTERVAL_NS (4 * NS_PER_S)

static struct {
    sd_event *loop;
    GArray *all;
    sd_event_source **watches;
    uint64_t next_review;
    size_t n_opening;
} cpus;

struct opening {
    int number;
    struct grant_cpu cpu;
};

static struct grant_cpu *cpu_at(int number) {
    return &g_array_index(cpus.all, struct grant_cpu, number);
}

static int on_records(sd_event_source *source, int fd, uint32_t events, void *unused) {
    sideband_drain();
    return 0;
}

static int watch(int number) {
    return sd_event_add_io(cpus.loop, &cpus.watches[number], cpu_at(number)->sideband,
                           EPOLLIN | EPOLLET, on_records, NULL);
}

int cpus_init(sd_event *loop, const struct grant *grant) {
    int r = 0;

    cpus.loop = loop;
    cpus.all = grant->cpus;
    cpus.watches = g_new0(sd_event_source *, cpus.all->len);
    for (int number = 0; r >= 0 && number < (int)cpus.all->len; number++)
        r = cpu_at(number)->ring ? watch(number) : 0;
    return r;
}

static void close_cpu(struct grant_cpu *cpu) {
    if (cpu->ring)
        munmap(cpu->ring, EVENTS_RING_SIZE);
    fd_close(&cpu->ticks);
    fd_close(&cpu->sideband);
}

static void run_opening(void *data) {
    struct opening *opening = data;
    struct grant_cpu *cpu = &opening->cpu;

    cpu->ticks = request_call(&(struct request){REQUEST_TICKS, .cpu = opening->number}, "", -1);
    cpu->sideband =
        request_call(&(struct request){REQUEST_SIDEBAND, .cpu = opening->number}, "", -1);
    if (cpu->ticks >= 0 && cpu->sideband >= 0)
        cpu->ring = events_map_ring(cpu->sideband);
}

/* If it failed, the next review tries again. */
static void finish_opening(void *data) {
    g_autofree struct opening *opening = data;
    int number = opening->number;

    cpus.n_opening--;
    if (!opening->cpu.ring) {
        close_cpu(&opening->cpu);
        return;
    }
    sideband_drain();
    cpus.watches[number] = sd_event_source_disable_unref(cpus.watches[number]);
    close_cpu(cpu_at(number));
    *cpu_at(number) = opening->cpu;
    sideband_use_ring((unsigned)number, opening->cpu.ring);
    watch(number);
    sampler_start_cpu(cpu_at(number));
    /* What processes did on it meanwhile went unreported. */
    tracker_lose_track();
    counters.events[EVENT_CPUS_SAMPLED_LATE]++;
}

void cpus_review(uint64_t now) {
    if (now < cpus.next_review || cpus.n_opening)
        return;
    cpus.next_review = now + REVIEW_INTERVAL_NS;
    for (int number = 0; number < (int)cpus.all->len; number++) {
        struct opening opening = {number, {.spell = cpu_spell(number)}};

        if (!opening.cpu.spell || opening.cpu.spell == cpu_at(number)->spell)
            continue;
        cpus.n_opening++;
        job_submit(run_opening, finish_opening, g_memdup2(&opening, sizeof(opening)));
    }
}
