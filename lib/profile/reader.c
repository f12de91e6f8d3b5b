/*
 * Each segment is walked twice. The first walk reads headers, renames and notes, and finds the part
 * that the selected samples depend on. The second decodes only that part. If records are wanted, a
 * third reads those, now that it is known which versions the samples are in.
 */
#include "lib/profile/reader.h"

#include <errno.h>

#include "lib/profile/overlap.h"
#include "lib/profile/reading.h"

static bool may_hold_selected(const struct reader *reader, const struct block_header *block) {
    return block->type == BLOCK_SAMPLES &&
           (reader->selection->inverted ||
            (!reader->selection->only_records &&
             profile_selection_overlaps(reader->selection, block_span(block))));
}

static bool has_wanted_records(const struct reader *reader, const struct block_header *block) {
    return block->type == BLOCK_RECORDS && block->flags < PROFILE_RECORD_COUNT &&
           reader->visitor->record_kinds >> block->flags & 1;
}

/* `kinds` is a record's bit, or 0 for a sample. */
static bool is_selected(const struct reader *reader, unsigned kinds, uint32_t thread,
                        uint64_t wall) {
    const struct profile_selection *selection = reader->selection;
    bool matches = reader->matches->data[thread] &&
                   (!selection->only_records || selection->only_records & kinds) &&
                   profile_selection_overlaps(selection, (struct profile_span){wall, wall});

    return matches != selection->inverted;
}

static void read_names(struct reader *reader, struct columns_in *in) {
    const struct tables *tables = &reader->tables;

    tables_add(&reader->tables, in);
    for (guint i = reader->matches->len; i < tables->threads->len && !in->failed; i++) {
        const struct profile_thread *thread =
            &g_array_index(tables->threads, struct profile_thread, i);
        uint8_t matches = profile_selection_has_thread(
            reader->selection,
            &g_array_index(tables->processes, struct profile_process, thread->process), thread);

        g_byte_array_append(reader->matches, &matches, 1);
    }
}

static void next_profile(const struct profile_selection *selection) {
    if (selection->overlap)
        overlap_next_profile(selection->overlap);
}

/* Whether no earlier profile had it. One of `sample` and `record` is NULL. */
static bool is_fresh(const struct reader *reader, struct profile_sample *sample,
                     const struct profile_record *record) {
    struct overlap *overlap = reader->selection->overlap;

    if (!overlap)
        return true;

    const struct profile_thread *thread = &g_array_index(
        reader->tables.threads, struct profile_thread, sample ? sample->thread : record->thread);
    const struct profile_process *process =
        &g_array_index(reader->tables.processes, struct profile_process, thread->process);
    return sample
               ? overlap_admit_sample(overlap, process, thread, reader->batch.wall_offset, sample)
               : overlap_admit_record(overlap, process, thread, record);
}

/* Each saved profile has one. */
static void read_notes(const struct reader *reader, struct columns_in *in) {
    next_profile(reader->selection);
    while (reader->visitor->note && columns_more(in, COLUMN_NOTE)) {
        const char *json = columns_get_string(in, COLUMN_NOTE);

        if (!in->failed)
            reader->visitor->note(reader->visitor->context, json);
    }
}

static void fill_batch(struct reader *reader, size_t n_samples) {
    const struct tables *tables = &reader->tables;
    struct profile_batch *batch = &reader->batch;

    batch->processes = (void *)tables->processes->data;
    batch->threads = (void *)tables->threads->data;
    batch->owners = (void *)tables->owners->data;
    batch->frames = (void *)tables->frames->data;
    batch->origins = (void *)tables->origins->data;
    batch->stacks = reader->stacks.out;
    batch->samples = reader->samples;
    batch->n_processes = tables->processes->len;
    batch->n_threads = tables->threads->len;
    batch->n_owners = tables->owners->len;
    batch->n_frames = tables->frames->len;
    batch->n_stacks = reader->stacks.n_out;
    batch->n_samples = n_samples;
}

static void deliver(struct reader *reader, size_t n_samples) {
    struct profile_batch *batch = &reader->batch;

    if (!n_samples)
        return;
    fill_batch(reader, n_samples);
    if (batch->new_stacks)
        reader->n_noted = 1;
    for (; reader->records_end && reader->n_noted < batch->n_stacks; reader->n_noted++)
        g_hash_table_add(
            reader->versions,
            GSIZE_TO_POINTER(batch->frames[batch->stacks[reader->n_noted].frame].version));
    reader->visitor->batch(reader->visitor->context, batch);
    batch->new_names = batch->new_stacks = false;
}

/* Leaves the file's own times and stack ids in `reader->samples`. */
static void decode_samples(struct reader *reader, const struct block_header *block,
                           struct columns_in *in) {
    uint32_t highest = 0;

    for (uint32_t i = 0; i < block->n_samples && !in->failed; i++) {
        uint32_t code = columns_get_below(in, COLUMN_SAMPLE_STACK, INT32_MAX);
        struct profile_sample sample = {
            .time = columns_get(in, COLUMN_SAMPLE_TIME),
            .weight = columns_get(in, COLUMN_SAMPLE_WEIGHT),
            .count = columns_get_below(in, COLUMN_SAMPLE_MORE, UINT32_MAX) + 1,
            .thread = columns_get_below(in, COLUMN_SAMPLE_THREAD, reader->tables.threads->len),
            .stack = code % 2 ? highest + code / 2 + 1 : code / 2,
            .end = columns_get_enum(in, COLUMN_SAMPLE_END, PROFILE_END_COUNT,
                                    PROFILE_END_UNSUPPORTED_RULE),
            .kind =
                columns_get_enum(in, COLUMN_SAMPLE_KIND, PROFILE_KIND_COUNT, PROFILE_KIND_COUNT),
        };

        in->failed |= !sample.thread || sample.stack >= reader->stacks.n_nodes ||
                      sample.time < block->first || sample.time > block->last;
        highest = MAX(highest, sample.stack);
        reader->samples[i] = sample;
    }
}

static void read_samples(struct reader *reader, const struct block_header *block,
                         struct columns_in *in) {
    unsigned kinds = reader->visitor->sample_kinds ?: 1U << PROFILE_KIND_CPU;
    size_t n_selected = 0;

    in->failed |= block->n_samples > BLOCK_SAMPLES_MAX;
    decode_samples(reader, block, in);
    reader->batch.wall_offset = block->wall_offset;
    for (uint32_t i = 0; i < block->n_samples && !in->failed; i++) {
        struct profile_sample sample = reader->samples[i];
        uint64_t wall = sample.time + block->wall_offset;

        if (!(kinds >> sample.kind & 1) || !is_selected(reader, 0, sample.thread, wall) ||
            !is_fresh(reader, &sample, NULL))
            continue;
        if (stacks_out_is_full(&reader->stacks)) {
            deliver(reader, n_selected);
            n_selected = 0;
            stacks_restart_out(&reader->stacks);
            reader->batch.new_stacks = true;
        }
        in->failed = stacks_resolve(&reader->stacks, sample.stack, sample.time, &sample.stack) < 0;
        sample.time = wall;
        reader->samples[n_selected++] = sample;
    }
    if (!in->failed)
        deliver(reader, n_selected);
}

static void deliver_record(struct reader *reader, struct profile_record record, const void *data,
                           size_t size) {
    g_autoptr(GBytes) copy = g_bytes_new(data, size);
    g_autoptr(GVariant) value = g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(profile_record_types[record.kind]), copy, FALSE));

    record.value = value;
    if (!record.version && !is_fresh(reader, NULL, &record))
        return;
    fill_batch(reader, 0);
    reader->visitor->record(reader->visitor->context, &reader->batch, &record);
    reader->batch.new_names = reader->batch.new_stacks = false;
}

static void read_records(struct reader *reader, const struct block_header *block,
                         struct columns_in *in) {
    reader->batch.wall_offset = block->wall_offset;
    while (columns_more(in, COLUMN_RECORD_SIZE)) {
        size_t size = columns_get_below(in, COLUMN_RECORD_SIZE, PROFILE_RECORD_SIZE_MAX + 1);
        const void *data = columns_get_bytes(in, COLUMN_RECORD_VALUE, size);
        struct profile_record record = {
            .kind = block->flags,
            .thread = columns_get_below(in, COLUMN_RECORD_THREAD, reader->tables.threads->len),
            .time = columns_get(in, COLUMN_RECORD_TIME),
            .version = columns_get(in, COLUMN_RECORD_VERSION),
        };

        in->failed |= !record.version &&
                      (!record.thread || record.time < block->first || record.time > block->last);
        if (in->failed)
            return;
        record.time = record.version ? 0 : record.time + block->wall_offset;
        if (record.version
                ? g_hash_table_contains(reader->versions, GSIZE_TO_POINTER(record.version))
                : is_selected(reader, 1U << record.kind, record.thread, record.time))
            deliver_record(reader, record, data, size);
    }
}

int reading_take_block(struct reader *reader, const struct block_walk *walk) {
    g_autofree uint8_t *body = NULL;
    struct columns_in in;
    int result = block_load(walk, &body, &in);

    if (result < 0)
        return result == -EBADMSG ? BLOCK_STEP_DAMAGED : result;
    switch ((enum block_type)walk->block.type) {
    case BLOCK_NAMES:
        read_names(reader, &in);
        break;
    case BLOCK_STACKS:
        if (walk->block.flags & BLOCK_RESTARTS) {
            stacks_restart(&reader->stacks);
            reader->batch.new_stacks = true;
        }
        stacks_add(&reader->stacks, &in);
        break;
    case BLOCK_SAMPLES:
        reader->batch.part_read = (double)walk->next / (double)walk->size;
        reader->batch.offset = walk->offset;
        read_samples(reader, &walk->block, &in);
        break;
    case BLOCK_RENAMES:
        renames_add(&reader->renames, &in);
        break;
    case BLOCK_NOTES:
        read_notes(reader, &in);
        break;
    case BLOCK_RECORDS:
        read_records(reader, &walk->block, &in);
        break;
    }
    return in.failed ? BLOCK_STEP_DAMAGED : BLOCK_STEP_BLOCK;
}

/* Whatever is wrong with the side file, the worst outcome is "[kernel]" in place of a name. */
static void read_side_file(struct reader *reader) {
    struct block_walk walk;

    if (reader->kernel_fd < 0 || block_walk_start(&walk, reader->kernel_fd) < 0 ||
        block_walk_step(&walk) != BLOCK_STEP_SEGMENT)
        return;
    while (block_walk_step(&walk) == BLOCK_STEP_BLOCK) {
        guint n_sound = reader->tables.owner_ids->len;

        if (walk.block.type == BLOCK_NAMES &&
            reading_take_block(reader, &walk) != BLOCK_STEP_BLOCK) {
            g_array_set_size(reader->tables.owner_ids, n_sound);
            break;
        }
    }
    tables_end_side_file(&reader->tables);
    g_byte_array_set_size(reader->matches, 0);
}

/* Returns the step that ended the segment, where it leaves `walk`. */
static int first_walk(struct reader *reader, struct block_walk *walk) {
    int step;

    while ((step = block_walk_step(walk)) == BLOCK_STEP_BLOCK) {
        const struct block_header *block = &walk->block;

        if (may_hold_selected(reader, block))
            reader->samples_end = walk->next;
        else if (block->type == BLOCK_STACKS && block->flags & BLOCK_RESTARTS &&
                 !reader->samples_end)
            reader->stacks_start = walk->offset;
        else if (has_wanted_records(reader, block))
            reader->records_end = walk->next;
        else if (block->type == BLOCK_RENAMES || block->type == BLOCK_NOTES)
            step = reading_take_block(reader, walk);
        if (step != BLOCK_STEP_BLOCK)
            break;
    }
    return step;
}

/* Returns BLOCK_STEP_BLOCK if all went well. */
static int second_walk(struct reader *reader, struct block_walk *walk) {
    int step = BLOCK_STEP_BLOCK;

    read_side_file(reader);
    renames_index(&reader->renames);
    while (step == BLOCK_STEP_BLOCK && walk->next < reader->samples_end) {
        step = block_walk_step(walk);
        if (step == BLOCK_STEP_BLOCK &&
            (walk->block.type == BLOCK_NAMES || may_hold_selected(reader, &walk->block) ||
             (walk->block.type == BLOCK_STACKS && walk->offset >= reader->stacks_start)))
            step = reading_take_block(reader, walk);
    }
    return step;
}

/* Likewise. */
static int third_walk(struct reader *reader, struct block_walk *walk) {
    int step = BLOCK_STEP_BLOCK;

    while (step == BLOCK_STEP_BLOCK && walk->next < reader->records_end) {
        step = block_walk_step(walk);
        if (step == BLOCK_STEP_BLOCK &&
            (has_wanted_records(reader, &walk->block) ||
             (walk->block.type == BLOCK_NAMES && walk->offset >= reader->samples_end)))
            step = reading_take_block(reader, walk);
    }
    return step;
}

void reading_init(struct reader *reader) {
    tables_init(&reader->tables);
    renames_init(&reader->renames, &reader->tables);
    stacks_init(&reader->stacks, &reader->renames);
    reader->matches = g_byte_array_new();
    reader->versions = g_hash_table_new(NULL, NULL);
    reader->samples = g_new(struct profile_sample, BLOCK_SAMPLES_MAX);
    reader->batch.new_names = reader->batch.new_stacks = true;
}

void reading_clear(struct reader *reader) {
    g_free(reader->samples);
    g_hash_table_unref(reader->versions);
    g_byte_array_unref(reader->matches);
    stacks_clear(&reader->stacks);
    renames_clear(&reader->renames);
    tables_clear(&reader->tables);
}

/* `walk` is at a segment's header. Returns the step that ended it, where it leaves `walk`. */
static int read_segment(struct reader reader, struct block_walk *walk) {
    const struct block_walk start = *walk;
    struct block_walk again = start;
    int earlier = BLOCK_STEP_BLOCK;

    reading_init(&reader);

    int step = first_walk(&reader, walk);
    if (reader.samples_end)
        earlier = second_walk(&reader, &again);
    if (earlier == BLOCK_STEP_BLOCK) {
        again = start;
        earlier = third_walk(&reader, &again);
    }
    if (earlier != BLOCK_STEP_BLOCK) {
        *walk = again;
        step = earlier;
    }

    reading_clear(&reader);
    return step;
}

int profile_read(struct profile_file file, const struct profile_selection *selection,
                 const struct profile_visitor *visitor, struct profile_damage *damage) {
    struct reader reader = {
        .selection = selection, .visitor = visitor, .kernel_fd = file.kernel_fd};
    struct block_walk walk;
    int step = block_walk_start(&walk, file.fd);

    if (step < 0)
        return step;
    next_profile(selection);
    for (step = block_walk_step(&walk); step == BLOCK_STEP_SEGMENT; reader.kernel_fd = -1)
        step = read_segment(reader, &walk);

    if (step == BLOCK_STEP_TORN)
        damage->torn_bytes += walk.size - walk.offset;
    else if (step == BLOCK_STEP_DAMAGED)
        damage->damaged_bytes += walk.size - walk.offset;
    return MIN(step, 0);
}
