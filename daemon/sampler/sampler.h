/* The engine's end of the collector: its rates, its ring of samples and its counts. */
#pragma once

#include <stdbool.h>

#include "daemon/monitor/grant.h"
#include "lib/profile/model.h"

/* CPUs take the time before they queue for the ring, so samples are at most this far out of order.
 */
#define SAMPLER_DISORDER_NS UINT64_C(100000000)

/* A sample, copied out of the ring. One allocation (g_free), which continues as the record does. */
struct taken {
    GList link;
    size_t size;
    bool asked;                                  /* its runtime has been asked about its notes */
    uint64_t recordings[PROFILE_RECORDINGS_MAX]; /* their ids */
    struct aside *aside;                         /* where it goes in place of the store, or NULL */
    bool rehearsal; /* it goes nowhere, once what its walk needs has been loaded */
    struct collector_sample sample;
    uint64_t frames[];
};

/* With room for a record of `size` bytes, which is the caller's to fill in. */
struct taken *taken_new(size_t size);

struct taken *taken_copy_of(const struct taken *taken);

static inline struct runtime_note *taken_notes(struct taken *taken) {
    return (void *)(taken->frames + taken->sample.n_kernel + taken->sample.n_user);
}

/* NULL if the thread had no scopes or labels. */
static inline struct collector_context *taken_context(struct taken *taken) {
    return taken->sample.context_size ? (void *)(taken_notes(taken) + taken->sample.n_notes) : NULL;
}

static inline struct collector_copy *taken_copy(struct taken *taken) {
    return (void *)((char *)(taken_notes(taken) + taken->sample.n_notes) +
                    taken->sample.context_size);
}

int sampler_init(const struct grant *grant);
struct collector_control *sampler_control(void);

/* The descriptor of one of the collector's maps or programs, borrowed. Safe on any thread. */
int sampler_map(const char *name);
int sampler_program(const char *name);

/* Becomes readable, edge-triggered, when the collector wants the ring drained. */
int sampler_fd(void);

/* Appends what is in the ring to `samples`, by their links. */
void sampler_drain(GQueue *samples);

/* No sample from before this is still to come. */
uint64_t sampler_horizon(void);

/* The always-on frequency, and the highest of any recording. Either may be 0. */
void sampler_set_frequency(uint64_t frequency);
void sampler_set_recording_frequency(uint64_t frequency);
void sampler_stop(void);

/* Has a new event tick as the others do. */
void sampler_start_cpu(const struct grant_cpu *cpu);

/*
 * A thread that is awaited gets one sample from the next tick that finds it, whatever its rate.
 * That is lent to `offer` during a drain. The CPUs tick for as long as the count of those who
 * wait is above 0.
 */
void sampler_on_awaited(void (*offer)(const struct taken *taken));
void sampler_await(pid_t tid, bool awaited);
void sampler_count_awaiting(int change);

/* Summed over the CPUs. */
struct collector_stats sampler_stats(void);

/* The kernel function at `address`, or "". Valid until the next call. */
const char *sampler_kernel_symbol(uint64_t address);
