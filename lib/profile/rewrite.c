#include "lib/profile/rewrite.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/profile/intern.h"
#include "lib/profile/writer.h"

#define FLUSH_SIZE (512u << 10)
#define TOTALS_MAX 65536 /* held at once; more makes two rows of what could be one */

struct rewriter {
    struct profile_rewrite *request;
    struct profile_writer *writer;
    uint64_t written;
    int error;

    /* Of uint32_t, by the source's id: the writer's, or 0 if it has not been needed yet. */
    GArray *processes, *threads, *frames;

    /* The source's stacks, kept so that totals can be written after the batch that ends them. */
    GArray *stacks;
    struct intern total_keys;
    GArray *totals; /* of struct profile_sample, by key */
    uint32_t path[PROFILE_DEPTH_MAX];
};

static uint32_t copy_process(struct rewriter *rewriter, const struct profile_batch *batch,
                             uint32_t id) {
    uint32_t *copy = &g_array_index(rewriter->processes, uint32_t, id);

    if (id && !*copy)
        *copy = profile_writer_process(rewriter->writer, &batch->processes[id]);
    return *copy;
}

static uint32_t copy_thread(struct rewriter *rewriter, const struct profile_batch *batch,
                            uint32_t id) {
    uint32_t *copy = &g_array_index(rewriter->threads, uint32_t, id);

    if (!*copy) {
        struct profile_thread thread = batch->threads[id];

        thread.process = copy_process(rewriter, batch, thread.process);
        *copy = profile_writer_thread(rewriter->writer, &thread);
    }
    return *copy;
}

static uint32_t copy_frame(struct rewriter *rewriter, const struct profile_batch *batch,
                           uint32_t id) {
    uint32_t *copy = &g_array_index(rewriter->frames, uint32_t, id);

    if (!*copy) {
        struct profile_frame frame = batch->frames[id];

        frame.process = copy_process(rewriter, batch, frame.process);
        *copy =
            profile_writer_frame_from(rewriter->writer, &batch->owners[frame.owner], &frame,
                                      rewriter->request->keeps_origins ? batch->origins[id] : 0);
    }
    return *copy;
}

/* The reader hands out only stacks that selected samples use, so no other name is copied. */
static void copy_stacks(struct rewriter *rewriter, const struct profile_batch *batch) {
    guint id = MAX(rewriter->stacks->len, 1);

    for (g_array_set_size(rewriter->stacks, batch->n_stacks); id < batch->n_stacks; id++)
        g_array_index(rewriter->stacks, struct profile_stack, id) = (struct profile_stack){
            batch->stacks[id].parent, copy_frame(rewriter, batch, batch->stacks[id].frame)};
}

static void flush(struct rewriter *rewriter) {
    uint64_t limit = rewriter->request->size_limit;

    rewriter->written += profile_writer_seal(rewriter->writer);
    if (!rewriter->error)
        rewriter->error =
            limit && rewriter->written > limit ? -ENOSPC : profile_writer_flush(rewriter->writer);
}

static void write_sample(struct rewriter *rewriter, const struct profile_sample *sample) {
    const struct profile_stack *stacks = (void *)rewriter->stacks->data;
    uint32_t *end = rewriter->path + PROFILE_DEPTH_MAX;
    uint32_t *outermost = end;

    if (rewriter->error)
        return;
    for (uint32_t id = sample->stack; id; id = stacks[id].parent)
        *--outermost = stacks[id].frame;
    profile_writer_sample(rewriter->writer, sample, outermost, (size_t)(end - outermost));
    if (profile_writer_pending(rewriter->writer) >= FLUSH_SIZE)
        flush(rewriter);
}

static void write_totals(struct rewriter *rewriter) {
    for (guint i = 0; i < rewriter->totals->len; i++)
        write_sample(rewriter, &g_array_index(rewriter->totals, struct profile_sample, i));
    g_array_set_size(rewriter->totals, 0);
    intern_clear(&rewriter->total_keys);
}

static void add_to_total(struct rewriter *rewriter, struct profile_sample sample) {
    sample.time -= sample.time % NS_PER_MINUTE;

    uint64_t key[] = {sample.time, (uint64_t)sample.thread << 32 | sample.stack,
                      (uint64_t)sample.kind << 8 | sample.end};
    uint32_t id;
    if (intern_add(&rewriter->total_keys, key, sizeof(key), &id)) {
        if (g_array_append_val(rewriter->totals, sample)->len == TOTALS_MAX)
            write_totals(rewriter);
        return;
    }

    struct profile_sample *total = &g_array_index(rewriter->totals, struct profile_sample, id - 1);
    if (sample.count > UINT32_MAX - total->count) {
        write_sample(rewriter, &sample);
    } else {
        total->count += sample.count;
        total->weight += sample.weight;
    }
}

static void end_segment(struct rewriter *rewriter) {
    if (!rewriter->writer)
        return;
    write_totals(rewriter);
    flush(rewriter);
    g_clear_pointer(&rewriter->writer, profile_writer_free);
}

static void start_segment(struct rewriter *rewriter) {
    rewriter->writer = profile_writer_new(rewriter->request->to);
    if (rewriter->request->totals) {
        profile_writer_mark_totals(rewriter->writer);
        profile_writer_set_wall_offset(rewriter->writer, 0);
    }
    g_array_set_size(rewriter->processes, 0);
    g_array_set_size(rewriter->threads, 0);
    g_array_set_size(rewriter->frames, 0);
}

static void follow_tables(struct rewriter *rewriter, const struct profile_batch *batch) {
    if (batch->new_names) {
        end_segment(rewriter);
        start_segment(rewriter);
    }
    if (batch->new_stacks) {
        write_totals(rewriter);
        g_array_set_size(rewriter->stacks, 0);
    }
    g_array_set_size(rewriter->processes, batch->n_processes);
    g_array_set_size(rewriter->threads, batch->n_threads);
    g_array_set_size(rewriter->frames, batch->n_frames);
    if (!rewriter->request->totals)
        profile_writer_set_wall_offset(rewriter->writer, batch->wall_offset);
}

static void on_batch(void *context, const struct profile_batch *batch) {
    struct rewriter *rewriter = context;

    if (rewriter->error)
        return;
    follow_tables(rewriter, batch);
    copy_stacks(rewriter, batch);
    for (size_t i = 0; i < batch->n_samples; i++) {
        struct profile_sample sample = batch->samples[i];

        rewriter->request->n_samples += sample.count;
        sample.thread = copy_thread(rewriter, batch, sample.thread);
        if (rewriter->request->totals) {
            add_to_total(rewriter, sample);
        } else {
            sample.time -= batch->wall_offset;
            write_sample(rewriter, &sample);
        }
    }
}

static void on_record(void *context, const struct profile_batch *tables,
                      const struct profile_record *record) {
    struct rewriter *rewriter = context;
    struct profile_record copy = *record;

    if (rewriter->error)
        return;
    follow_tables(rewriter, tables);
    copy.thread = copy.thread ? copy_thread(rewriter, tables, copy.thread) : 0;
    if (!copy.version && !rewriter->request->totals)
        copy.time -= tables->wall_offset;
    rewriter->request->n_records += profile_writer_record(rewriter->writer, &copy);
    if (profile_writer_pending(rewriter->writer) >= FLUSH_SIZE)
        flush(rewriter);
}

int profile_rewrite(struct profile_rewrite *rewrite) {
    g_autoptr(GArray) processes = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_autoptr(GArray) threads = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_autoptr(GArray) frames = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_autoptr(GArray) stacks = g_array_new(FALSE, FALSE, sizeof(struct profile_stack));
    g_autoptr(GArray) totals = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
    struct rewriter rewriter = {.request = rewrite,
                                .processes = processes,
                                .threads = threads,
                                .frames = frames,
                                .stacks = stacks,
                                .totals = totals};
    struct profile_visitor visitor = {
        .batch = on_batch,
        .context = &rewriter,
        .record = on_record,
        .sample_kinds = PROFILE_KINDS_ALL,
        .record_kinds = PROFILE_RECORDS_ALL & ~(rewrite->with_code ? 0 : PROFILE_RECORDS_OF_CODE)};
    int result = profile_read(rewrite->from, rewrite->selection, &visitor, &rewrite->damage);

    end_segment(&rewriter);
    return result < 0 ? result : rewriter.error;
}

int profile_copy(struct profile_file file, const struct profile_selection *selection,
                 bool with_code, int out, uint64_t *n_samples, struct profile_damage *damage) {
    struct profile_rewrite rewrite = {.from = file,
                                      .to = {out, -1},
                                      .selection = selection,
                                      .with_code = with_code,
                                      .damage = *damage};
    int result = profile_rewrite(&rewrite);

    *n_samples += rewrite.n_samples;
    *damage = rewrite.damage;
    return result;
}
