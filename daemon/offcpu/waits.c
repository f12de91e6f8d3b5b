#include "daemon/offcpu/waits.h"

#include "daemon/engine/counters.h"
#include "daemon/sampler/recording.h"
#include "lib/control/wants.h"

/* Past the first, there is no room for a stack that has a copy of the thread's memory. */
#define COPIES_UNTIL_BYTES (4U << 20)
#define STACKS_UNTIL_BYTES (12U << 20)

/* More than the collector ever has of its own at the top of the kernel's stack. */
#define OWN_FRAMES_MAX 16

static struct {
    GHashTable *by_tid;
    size_t bytes;
    GHashTable *is_own; /* by a kernel address; they are few */
} waits;

static void drop_stack(struct wait *wait) {
    waits.bytes -= wait->stack ? wait->stack->size : 0;
    g_clear_pointer(&wait->stack, g_free);
}

static void free_wait(void *wait) {
    drop_stack(wait);
    g_free(wait);
}

static GHashTable *table(void) {
    if (!waits.by_tid) {
        waits.by_tid = g_hash_table_new_full(NULL, NULL, NULL, free_wait);
        waits.is_own = g_hash_table_new(NULL, NULL);
    }
    return waits.by_tid;
}

uint64_t waits_wanted_by(uint64_t recordings) {
    return recording_select(recordings, WANT_OFF_CPU, 0);
}

struct wait *waits_find(pid_t tid, uint64_t since) {
    struct wait *wait = g_hash_table_lookup(table(), GINT_TO_POINTER(tid));

    return wait && wait->since == since ? wait : NULL;
}

struct wait *waits_add(pid_t pid, pid_t tid, uint64_t since, uint64_t recordings) {
    struct wait added = {pid, tid, since, since, .recordings = recordings};

    if (g_hash_table_size(table()) >= OFF_CPU_WAITS_MAX) {
        counters.events[EVENT_WAITS_OVER_LIMIT]++;
        return NULL;
    }

    struct wait *wait = g_memdup2(&added, sizeof(added));
    g_hash_table_insert(table(), GINT_TO_POINTER(tid), wait);
    return wait;
}

bool waits_set_stack(struct wait *wait, struct taken *stack, uint32_t odds) {
    if (waits.bytes > (stack->sample.unfinished ? COPIES_UNTIL_BYTES : STACKS_UNTIL_BYTES)) {
        g_free(stack);
        return false;
    }
    drop_stack(wait);
    waits.bytes += stack->size;
    wait->stack = stack;
    wait->odds = odds;
    return true;
}

void waits_pay(struct wait *wait, uint64_t until, GQueue *samples) {
    if (!wait->stack || !wait->recordings || until <= wait->paid_until)
        return;

    struct taken *paid = taken_copy_of(wait->stack);
    paid->sample.kind = PROFILE_KIND_OFF_CPU;
    paid->sample.weight = (until - wait->paid_until) * wait->odds;
    paid->sample.recordings = wait->recordings;
    /* Code that a blocked thread is in stays where it is, so it can be named as of any time. */
    paid->sample.time = MAX(paid->sample.time, until - SAMPLER_DISORDER_NS);
    wait->paid_until = until;
    g_queue_push_tail_link(samples, &paid->link);
}

void waits_each(bool (*visit)(struct wait *wait, void *context), void *context) {
    GHashTableIter each;
    void *wait;

    g_hash_table_iter_init(&each, table());
    while (g_hash_table_iter_next(&each, NULL, &wait))
        if (!visit(wait, context))
            g_hash_table_iter_remove(&each);
}

static bool is_own_frame(uint64_t address) {
    void *own;

    if (!g_hash_table_lookup_extended(waits.is_own, (void *)address, NULL, &own)) {
        own = GINT_TO_POINTER(
            g_regex_match_simple("^$|^_*(bpf_|traceiter_|stack_trace_|arch_stack_)|callchain",
                                 sampler_kernel_symbol(address - 1), 0, 0));
        g_hash_table_insert(waits.is_own, (void *)address, own);
    }
    return own;
}

/* The collector walked the kernel's stack from inside it. */
static void drop_own_frames(struct taken *taken) {
    size_t count = 0;

    while (count < MIN(taken->sample.n_kernel, OWN_FRAMES_MAX) &&
           is_own_frame(taken->frames[count]))
        count++;
    taken->sample.n_kernel -= count;
    taken->size -= count * sizeof(*taken->frames);
    memmove(taken->frames, taken->frames + count, taken->size - offsetof(struct taken, frames));
}

void waits_begin(struct taken *stack) {
    const struct collector_sample *sample = &stack->sample;
    struct wait *wait = waits_add((pid_t)sample->pid, (pid_t)sample->tid, sample->time,
                                  waits_wanted_by(sample->recordings));

    if (!wait) {
        g_free(stack);
        return;
    }
    drop_own_frames(stack);
    if (!waits_set_stack(wait, stack, (uint32_t)sample->weight))
        counters.events[EVENT_WAITS_OVER_LIMIT]++;
}

void waits_end(const struct off_cpu_wakeup *wakeup, GQueue *samples) {
    struct wait *wait = waits_find((pid_t)wakeup->tid, wakeup->since);

    if (!wait)
        return;
    waits_pay(wait, wakeup->until, samples);
    g_hash_table_remove(table(), GINT_TO_POINTER(wait->tid));
}
