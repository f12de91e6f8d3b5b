#include "daemon/offcpu/off_cpu.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>

#include "daemon/offcpu/outside.h"
#include "daemon/resolver/backlog.h"
#include "daemon/sampler/recording.h"

#define SWEEP_INTERVAL_NS (50 * NS_PER_MS)
/* Threads that were blocked before a recording have no stack until they are swept. */
#define EAGER_INTERVAL_NS (5 * NS_PER_MS)
#define EAGER_NS (50 * NS_PER_MS)

/* A wait is paid this often, or less where so many threads wait that it would be costly. */
#define SLICE_NS NS_PER_S
#define SLICE_NS_PER_THREAD (2 * NS_PER_MS)
/* How long its first slice is held back for a better stack. */
#define PATIENCE_NS (3 * NS_PER_S)
/* The ring may yet hold the end of a wait that has just left the map. */
#define MISSES_MAX 4

static struct {
    bool on;
    uint64_t eager_until;
    uint64_t next_sweep;
} off_cpu;

struct payday {
    uint64_t now;
    uint64_t slice_ns;
    uid_t owner;
    GQueue samples;
};

/* Until `now` is taken and the ring then drained, a wait may have ended unseen. */
static void pay_each(bool (*visit)(struct wait *wait, void *payday), struct payday payday) {
    backlog_take();
    waits_each(visit, &payday);
    backlog_add(&payday.samples);
}

static uint64_t recordings_of(pid_t pid) {
    return waits_wanted_by(recording_mask(pid));
}

static bool follow_recordings(struct wait *wait, void *context) {
    struct payday *payday = context;
    uint64_t recordings = recordings_of(wait->pid);

    if (recordings != wait->recordings) {
        waits_pay(wait, payday->now, &payday->samples);
        wait->paid_until = MAX(wait->paid_until, payday->now);
        wait->recordings = recordings;
    }
    return recordings;
}

/* A new array of struct blocked, which has the waits that are over too. */
static GArray *list_entries(void) {
    g_autofree pid_t *tids = g_new(pid_t, OFF_CPU_WAITS_MAX);
    g_autofree struct off_cpu_wait *waits = g_new(struct off_cpu_wait, OFF_CPU_WAITS_MAX);
    GArray *blocked = g_array_new(FALSE, FALSE, sizeof(struct blocked));
    uint32_t count = OFF_CPU_WAITS_MAX, position;
    int r = bpf_map_lookup_batch(sampler_map("waits"), NULL, &position, tids, waits, &count, NULL);

    for (uint32_t i = 0; (r == 0 || r == -ENOENT) && i < count; i++)
        g_array_append_val(blocked, ((struct blocked){tids[i], waits[i]}));
    return blocked;
}

/* Or a later recording would be paid for them from when they began. */
static void forget_blocked(bool all) {
    g_autoptr(GArray) blocked = list_entries();

    for (guint i = 0; i < blocked->len; i++) {
        const struct blocked *each = &g_array_index(blocked, struct blocked, i);

        if (all || !recordings_of((pid_t)each->wait.pid))
            bpf_map_delete_elem(sampler_map("waits"), &each->tid);
    }
}

void off_cpu_review(void) {
    bool wanted = waits_wanted_by(recording_live());
    uint64_t now = clock_now();

    if (!wanted && !off_cpu.on)
        return;
    bool starting = !off_cpu.on;
    off_cpu.on = wanted;
    off_cpu.eager_until = now + EAGER_NS;
    off_cpu.next_sweep = now;
    pay_each(follow_recordings, (struct payday){now});
    forget_blocked(starting || !wanted);
}

/* One with longer odds is left until it ends: it may yet be walked, and stand for just itself. */
static bool is_payable(const struct wait *wait) {
    return wait->stack && wait->odds == 1 && wait->misses <= 1;
}

static bool pay_owner(struct wait *wait, void *context) {
    struct payday *payday = context;

    if (is_payable(wait) && (payday->owner == 0 || payday->owner == wait->stack->sample.uid))
        waits_pay(wait, payday->now, &payday->samples);
    return true;
}

void off_cpu_settle(uid_t owner) {
    if (off_cpu.on)
        pay_each(pay_owner, (struct payday){clock_now(), .owner = owner});
}

/* The first slice comes early, to have its names read while the process still lives. */
static bool pay_slice(struct wait *wait, void *context) {
    struct payday *payday = context;
    uint64_t now = payday->now;

    if (!wait->misses && is_payable(wait) && wait->next_slice <= now &&
        wait->since + OUTSIDE_AGE_NS < now &&
        (wait->since + PATIENCE_NS < now || !outside_could_improve(wait))) {
        waits_pay(wait, now, &payday->samples);
        wait->next_slice = now + payday->slice_ns;
    }
    return wait->misses++ < MISSES_MAX;
}

static GArray *list_blocked(void) {
    __atomic_add_fetch(&sampler_control()->waits.sweeps, 1, __ATOMIC_SEQ_CST);

    GArray *entries = list_entries();
    for (guint i = entries->len; i-- > 0;) {
        const struct blocked *each = &g_array_index(entries, struct blocked, i);

        if (each->wait.since)
            continue;
        if (kill(each->tid, 0) < 0 && errno == ESRCH)
            bpf_map_delete_elem(sampler_map("waits"), &each->tid);
        g_array_remove_index_fast(entries, i);
    }
    return entries;
}

static void sweep(uint64_t now) {
    g_autoptr(GArray) blocked = list_blocked();
    uint64_t slice_ns = MAX(SLICE_NS, blocked->len * SLICE_NS_PER_THREAD);

    backlog_take();
    for (guint i = 0; i < blocked->len; i++) {
        const struct blocked *each = &g_array_index(blocked, struct blocked, i);
        struct wait *wait = waits_find(each->tid, each->wait.since);

        if (wait)
            wait->misses = 0;
    }
    pay_each(pay_slice, (struct payday){now, slice_ns});
    outside_walk(blocked, now, slice_ns);
}

uint64_t off_cpu_tick(uint64_t now) {
    if (!off_cpu.on)
        return CLOCK_NEVER;
    if (now >= off_cpu.next_sweep) {
        sweep(now);
        off_cpu.next_sweep =
            now + (now < off_cpu.eager_until ? EAGER_INTERVAL_NS : SWEEP_INTERVAL_NS);
    }
    return off_cpu.next_sweep;
}
