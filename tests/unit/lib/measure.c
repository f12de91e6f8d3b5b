/*
 * Measures the format on real stacks: it writes the samples of a saved profile again, as the store
 * would, and reads them back. Prints bytes and CPU nanoseconds for each sample.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/store/store.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/profile/rewrite.h"

struct replay {
    struct profile_writer *writer;
    GArray *frames; /* of uint32_t, by the source's id */
    uint64_t flushed_at;
    uint64_t n_samples, n_frames, write_ns;
    size_t memory;
};

static uint64_t cpu_now(void) {
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

/* Each sample's frames, outermost first, and then a 0. */
static GArray *expand(struct replay *replay, const struct profile_batch *batch) {
    GArray *paths = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t path[PROFILE_DEPTH_MAX + 1] = {0};

    for (size_t i = 0; i < batch->n_samples; i++) {
        size_t start = PROFILE_DEPTH_MAX;

        for (uint32_t id = batch->samples[i].stack; id; id = batch->stacks[id].parent)
            path[--start] = g_array_index(replay->frames, uint32_t, batch->stacks[id].frame);
        g_array_append_vals(paths, path + start, PROFILE_DEPTH_MAX + 1 - start);
    }
    return paths;
}

static void replay_batch(void *context, const struct profile_batch *batch) {
    struct replay *replay = context;
    uint64_t start = cpu_now();

    if (batch->new_names)
        g_array_set_size(replay->frames, 1);
    for (uint32_t i = replay->frames->len; i < batch->n_frames; i++) {
        struct profile_frame frame = batch->frames[i];

        if (frame.process)
            frame.process =
                profile_writer_process(replay->writer, &batch->processes[frame.process]);

        uint32_t id = profile_writer_frame(replay->writer, &batch->owners[frame.owner], &frame);
        g_array_append_val(replay->frames, id);
    }

    g_autofree uint32_t *threads = g_new(uint32_t, batch->n_threads);
    for (uint32_t i = 1; i < batch->n_threads; i++) {
        struct profile_thread thread = batch->threads[i];

        thread.process = profile_writer_process(replay->writer, &batch->processes[thread.process]);
        threads[i] = profile_writer_thread(replay->writer, &thread);
    }
    replay->write_ns += cpu_now() - start;

    g_autoptr(GArray) paths = expand(replay, batch);
    const uint32_t *path = (void *)paths->data;
    start = cpu_now();
    for (size_t i = 0; i < batch->n_samples; i++) {
        struct profile_sample sample = batch->samples[i];
        size_t depth = 0;

        while (path[depth])
            depth++;
        sample.thread = threads[sample.thread];
        profile_writer_sample(replay->writer, &sample, path, depth);
        path += depth + 1;
        replay->n_frames += depth;
        if (sample.time >= replay->flushed_at + STORE_FLUSH_AGE_NS) {
            replay->flushed_at = sample.time;
            profile_writer_flush(replay->writer);
        }
    }
    replay->write_ns += cpu_now() - start;
    replay->n_samples += batch->n_samples;
    replay->memory = MAX(replay->memory, profile_writer_memory(replay->writer));
}

static void ignore_batch(void *context, const struct profile_batch *batch) {
}

int main(int argc, char **argv) {
    const struct profile_selection all = {0};
    struct profile_file source = {argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1, -1};
    struct profile_file segment = {memfd_create("segment", MFD_CLOEXEC), -1};
    g_autoptr(GArray) frames = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    struct replay replay = {profile_writer_new(segment), frames};
    struct profile_damage damage = {0};

    int result =
        profile_read(source, &all, &(struct profile_visitor){replay_batch, NULL, &replay}, &damage);
    profile_writer_flush(replay.writer);
    profile_writer_free(replay.writer);
    if (result < 0 || !replay.n_samples)
        return log_fail(EXIT_USAGE, "give one saved profile that has samples");

    struct profile_rewrite shrink = {
        segment, {memfd_create("totals", MFD_CLOEXEC), -1}, &all, .totals = true};
    uint64_t start = cpu_now();
    profile_read(segment, &all, &(struct profile_visitor){ignore_batch}, &damage);
    uint64_t read_end = cpu_now();
    profile_rewrite(&shrink);

    double n = (double)replay.n_samples;
    printf("%.0f samples, %.1f frames deep; the writer held %.1f MB\n", n, replay.n_frames / n,
           replay.memory / 1e6);
    printf("write  %6.0f ns %6.1f bytes\n", replay.write_ns / n,
           lseek(segment.fd, 0, SEEK_CUR) / n);
    printf("read   %6.0f ns\n", (read_end - start) / n);
    printf("shrink %6.0f ns %6.1f bytes\n", (cpu_now() - read_end) / n,
           lseek(shrink.to.fd, 0, SEEK_CUR) / n);
    return 0;
}
