/*
 * Linked into a daemon, this gives it the samples of 256 CPUs at 99 Hz. What the real CPUs do not
 * supply is made up with samples that they took a little earlier.
 */
#include "daemon/engine/counters.h"
#include "daemon/sampler/sampler.h"
#include "lib/base/clock.h"

#define PERIOD_NS (NS_PER_S / (UINT64_C(256) * 99))
#define KEPT 1021

typeof(sampler_drain) real_drain __asm__("__real_sampler_drain");
typeof(sampler_drain) replaying_drain __asm__("__wrap_sampler_drain");

static struct taken *earlier[KEPT];
static size_t n_kept, n_replayed;
static uint64_t supplied_until;

static void replay_until(GQueue *samples, uint64_t time) {
    for (; n_kept >= KEPT && supplied_until + PERIOD_NS < time; supplied_until += PERIOD_NS) {
        struct taken *copy = taken_copy_of(earlier[n_replayed++ % KEPT]);

        copy->sample.time = time;
        counters.other_samples++;
        g_queue_push_tail_link(samples, &copy->link);
    }
}

void replaying_drain(GQueue *samples) {
    GQueue real = G_QUEUE_INIT;

    real_drain(&real);
    for (GList *link; (link = g_queue_pop_head_link(&real));) {
        const struct taken *taken = link->data;

        supplied_until = n_kept < KEPT ? taken->sample.time : supplied_until + PERIOD_NS;
        replay_until(samples, taken->sample.time);
        if (!taken->sample.unfinished) {
            g_free(earlier[n_kept % KEPT]);
            earlier[n_kept++ % KEPT] = taken_copy_of(taken);
        }
        g_queue_push_tail_link(samples, link);
    }
}
