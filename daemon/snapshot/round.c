#include "daemon/snapshot/round.h"

#include <errno.h>

#include "daemon/sampler/peek.h"
#include "daemon/unwind/remote.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/started.h"

#define ROUND_BYTES (1U << 20)
/* Its samples must not be overdue by the time that they are resolved. */
#define ROUND_NS (500 * NS_PER_MS)
#define GROUP_SIZE 128
#define RETRIES 2

struct round {
    struct target target;
    struct remote *remote;
    uint32_t exec_count; /* of the image whose memory it has */
    uint64_t end;
    size_t bytes;
};

struct subject {
    int thread;
    struct collector_peek peek;
};

/* Open memory stays that of one image, so it is opened between two peeks that agree on which. */
static bool open_memory(struct round *round, const struct subject *subject) {
    const struct collector_peek *peek = &subject->peek;
    struct collector_peek after;

    if (round->remote && round->exec_count == peek->sample.exec_count)
        return true;
    g_clear_pointer(&round->remote, remote_free);
    round->target.tid = (pid_t)peek->sample.tid;
    round->exec_count = peek->sample.exec_count;

    auto_close int memory = request_call(&(struct request){REQUEST_PROC, round->target}, "mem", -1);
    if (memory >= 0 && peek_read(subject->thread, &after) == 0 && after.has_registers &&
        after.sample.exec_count == round->exec_count)
        round->remote = remote_new(fd_take(&memory));
    return round->remote;
}

static struct taken *take_kernel_only(const struct collector_peek *peek) {
    size_t size = peek->sample.n_kernel * sizeof(uint64_t);
    struct taken *taken = taken_new(sizeof(peek->sample) + size);

    taken->sample = peek->sample;
    memcpy(taken->frames, peek->kernel_frames, size);
    return taken;
}

/* The result is SIGHTING_NOT_TRIED if the thread is worth a walk. */
static enum sighting_result look(const struct round *round, struct subject *subject,
                                 struct sighting *sighting) {
    const struct collector_peek *peek = &subject->peek;

    subject->thread = peek_open(sighting->tid);

    int r = subject->thread < 0 ? subject->thread : peek_read(subject->thread, &subject->peek);
    if (r < 0)
        return r == -ESRCH ? SIGHTING_GONE : SIGHTING_FAILED;
    if (peek->sample.pid != (uint32_t)round->target.pid ||
        (round->target.start_ns &&
         !started_together(peek->sample.start_ns, round->target.start_ns)))
        return SIGHTING_GONE;
    sighting->state = peek_state_name(peek->state);
    sighting->blocked = peek_is_blocked(peek->state);
    g_strlcpy(sighting->name, peek->sample.thread, sizeof(sighting->name));
    return peek->on_cpu ? SIGHTING_MOVING : SIGHTING_NOT_TRIED;
}

static enum sighting_result take(struct round *round, const struct subject *subject,
                                 struct sighting *sighting) {
    const struct collector_peek *peek = &subject->peek;

    if (peek->has_registers && !open_memory(round, subject))
        return SIGHTING_FAILED;

    g_autofree struct taken *taken =
        peek->has_registers ? remote_take(round->remote, peek) : take_kernel_only(peek);
    /* The resolver doubts a walk that used a table from after its time, as this one may have. */
    if (taken)
        taken->sample.time = clock_now();
    if (!taken || !peek_is_unmoved(subject->thread, peek))
        return SIGHTING_MOVING;
    round->bytes += taken->size;
    sighting->taken = g_steal_pointer(&taken);
    return SIGHTING_TAKEN;
}

static bool has_room(const struct round *round) {
    return round->bytes < ROUND_BYTES && clock_now() < round->end;
}

/*
 * All are looked at before any is walked. So whatever one walk reads was read while each of the
 * threads that turn out not to have moved was still, and can serve their walks too.
 */
static void sight_together(struct round *round, struct sighting *sightings, size_t count) {
    g_autofree struct subject *subjects = g_new(struct subject, count);

    for (size_t i = 0; i < count; i++)
        sightings[i].result = look(round, &subjects[i], &sightings[i]);
    if (round->remote)
        remote_forget(round->remote);
    for (size_t i = 0; i < count; i++) {
        if (sightings[i].result == SIGHTING_NOT_TRIED && has_room(round))
            sightings[i].result = take(round, &subjects[i], &sightings[i]);
        fd_close(&subjects[i].thread);
    }
}

void round_run(const struct target *target, struct sighting *sightings, size_t n_sightings) {
    struct round round = {*target, .end = clock_now() + ROUND_NS};

    for (size_t i = 0; i < n_sightings && has_room(&round); i += GROUP_SIZE)
        sight_together(&round, sightings + i, MIN(GROUP_SIZE, n_sightings - i));
    /* Alone, a thread need not keep still for as long. */
    for (size_t i = 0; i < n_sightings; i++)
        for (int n = 0; n < RETRIES && sightings[i].result == SIGHTING_MOVING && has_room(&round);
             n++)
            sight_together(&round, sightings + i, 1);
    remote_free(round.remote);
}
