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
#define ATTEMPTS 3

struct round {
    struct target target;
    struct remote *remote;
    uint32_t exec_count; /* of the image whose memory it has */
};

/* Open memory stays that of one image, so it is opened between two peeks that agree on which. */
static bool open_memory(struct round *round, int thread, const struct collector_peek *peek) {
    struct collector_peek after;

    if (round->remote && round->exec_count == peek->sample.exec_count)
        return true;
    g_clear_pointer(&round->remote, remote_free);
    round->target.tid = (pid_t)peek->sample.tid;
    round->exec_count = peek->sample.exec_count;

    auto_close int memory = request_call(&(struct request){REQUEST_PROC, round->target}, "mem", -1);
    if (memory >= 0 && peek_read(thread, &after) == 0 && after.has_registers &&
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

static enum sighting_result attempt(struct round *round, int thread, struct sighting *sighting) {
    struct collector_peek peek;
    int r = peek_read(thread, &peek);

    if (r < 0)
        return r == -ESRCH ? SIGHTING_GONE : SIGHTING_FAILED;
    if (peek.sample.pid != (uint32_t)round->target.pid ||
        !started_together(peek.sample.start_ns, round->target.start_ns))
        return SIGHTING_GONE;
    sighting->state = peek_state_name(peek.state);
    g_strlcpy(sighting->name, peek.sample.thread, sizeof(sighting->name));
    if (peek.on_cpu)
        return SIGHTING_MOVING;
    if (peek.has_registers && !open_memory(round, thread, &peek))
        return SIGHTING_FAILED;

    g_autofree struct taken *taken =
        peek.has_registers ? remote_take(round->remote, &peek) : take_kernel_only(&peek);
    if (!taken || !peek_is_unmoved(thread, &peek))
        return SIGHTING_MOVING;
    sighting->taken = g_steal_pointer(&taken);
    return SIGHTING_TAKEN;
}

static void sight(struct round *round, struct sighting *sighting) {
    auto_close int thread = peek_open(sighting->tid);

    sighting->result = thread < 0 ? SIGHTING_FAILED : SIGHTING_MOVING;
    for (int i = 0; i < ATTEMPTS && sighting->result == SIGHTING_MOVING; i++)
        sighting->result = attempt(round, thread, sighting);
}

void round_run(const struct target *target, struct sighting *sightings, size_t n_sightings) {
    struct round round = {*target};
    uint64_t end = clock_now() + ROUND_NS;
    size_t bytes = 0;

    for (size_t i = 0; i < n_sightings && bytes < ROUND_BYTES && clock_now() < end; i++) {
        sight(&round, &sightings[i]);
        bytes += sightings[i].taken ? sightings[i].taken->size : 0;
    }
    remote_free(round.remote);
}
