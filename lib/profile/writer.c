#include "lib/profile/writer.h"

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/profile/block.h"
#include "lib/profile/names.h"
#include "lib/profile/tree.h"

#define SEAL_SIZE (256u << 10)      /* of columns, at which they are compressed */
#define CLOCK_STEP_MIN_NS NS_PER_MS /* a smaller change is the noise of reading two clocks */

/* Each kind has blocks of its own, so that a reader decompresses only what it wants. */
struct records {
    struct columns_out columns;
    struct profile_span times;
};

struct profile_writer {
    int fd;
    int error;
    struct profile_writer *kernel; /* of the side file, which holds only strings and owners */
    struct names names;
    struct tree tree;
    struct columns_out columns;
    GByteArray *sealed; /* blocks that wait for a flush */
    struct profile_span span;
    uint64_t wall_offset;
    bool wall_offset_is_set;

    /* Of the blocks being filled. */
    struct profile_span times;
    uint32_t n_samples;
    uint32_t highest_stack;
    bool tree_restarted;
    bool has_times;
    struct records *records[PROFILE_RECORD_COUNT];
};

struct profile_writer *profile_writer_new_appendix(void) {
    struct profile_writer *writer = g_new0(struct profile_writer, 1);

    writer->names.out = &writer->columns;
    writer->sealed = g_byte_array_new();
    writer->span = writer->times = PROFILE_SPAN_EMPTY;
    return writer;
}

static struct profile_writer *new_segment(int fd) {
    struct profile_writer *writer = profile_writer_new_appendix();

    writer->fd = fd;
    block_put_segment_header(writer->sealed, 0);
    return writer;
}

struct profile_writer *profile_writer_new(struct profile_file file) {
    struct profile_writer *writer = new_segment(file.fd);

    if (file.kernel_fd >= 0) {
        writer->kernel = new_segment(file.kernel_fd);
        writer->names.kernel = &writer->kernel->names;
    }
    return writer;
}

void profile_writer_mark_totals(struct profile_writer *writer) {
    g_byte_array_set_size(writer->sealed, 0);
    block_put_segment_header(writer->sealed, SEGMENT_TOTALS);
}

static void free_one(struct profile_writer *writer) {
    if (!writer)
        return;
    names_clear(&writer->names);
    tree_clear(&writer->tree);
    columns_clear(&writer->columns);
    for (size_t kind = 0; kind < PROFILE_RECORD_COUNT; kind++) {
        if (writer->records[kind])
            columns_clear(&writer->records[kind]->columns);
        g_free(writer->records[kind]);
    }
    g_byte_array_unref(writer->sealed);
    g_free(writer);
}

void profile_writer_free(struct profile_writer *writer) {
    if (writer)
        free_one(writer->kernel);
    free_one(writer);
}

static void seal_columns(struct profile_writer *writer, struct block_header header,
                         struct columns_out *columns, enum column first, enum column last) {
    g_autoptr(GByteArray) body = columns_take(columns, first, last);

    if (body && !writer->error)
        writer->error = block_put(writer->sealed, header, body);
}

static void seal_block(struct profile_writer *writer, struct block_header header, enum column first,
                       enum column last) {
    seal_columns(writer, header, &writer->columns, first, last);
}

static void seal_records(struct profile_writer *writer, enum profile_record_kind kind) {
    g_autofree struct records *records = g_steal_pointer(&writer->records[kind]);

    if (records)
        seal_columns(writer,
                     (struct block_header){.type = BLOCK_RECORDS,
                                           .flags = (uint16_t)kind,
                                           .first = records->times.first,
                                           .last = records->times.last,
                                           .wall_offset = writer->wall_offset},
                     &records->columns, COLUMN_RECORD_SIZE, COLUMN_RECORD_VERSION);
}

static void seal(struct profile_writer *writer) {
    struct block_header names = {.type = BLOCK_NAMES};
    struct block_header stacks = {.type = BLOCK_STACKS,
                                  .flags = writer->tree_restarted ? BLOCK_RESTARTS : 0};
    struct block_header samples = {.type = BLOCK_SAMPLES,
                                   .n_samples = writer->n_samples,
                                   .first = writer->times.first,
                                   .last = writer->times.last,
                                   .wall_offset = writer->wall_offset};

    seal_block(writer, names, COLUMN_STRING, COLUMN_FRAME_VERSION);
    seal_block(writer, stacks, COLUMN_BRANCH_PARENT, COLUMN_NODE_NEW_FRAME);
    seal_block(writer, samples, COLUMN_SAMPLE_TIME, COLUMN_SAMPLE_KIND);
    seal_block(writer, (struct block_header){.type = BLOCK_RENAMES}, COLUMN_RENAME_FRAME,
               COLUMN_RENAME_OFFSET);
    seal_block(writer, (struct block_header){.type = BLOCK_NOTES}, COLUMN_NOTE, COLUMN_NOTE);
    for (int kind = 0; kind < PROFILE_RECORD_COUNT; kind++)
        seal_records(writer, kind);
    writer->times = PROFILE_SPAN_EMPTY;
    writer->n_samples = writer->highest_stack = 0;
    writer->tree_restarted = writer->has_times = false;
}

/* Called after each whole row. */
static void seal_if_large(struct profile_writer *writer) {
    if (writer->columns.size >= SEAL_SIZE || writer->n_samples == BLOCK_SAMPLES_MAX)
        seal(writer);
}

static uint32_t defined(struct profile_writer *writer, uint32_t id) {
    if (writer->kernel)
        seal_if_large(writer->kernel);
    seal_if_large(writer);
    return id;
}

uint32_t profile_writer_process(struct profile_writer *writer,
                                const struct profile_process *process) {
    return defined(writer, names_process(&writer->names, process));
}

uint32_t profile_writer_thread(struct profile_writer *writer, const struct profile_thread *thread) {
    return defined(writer, names_thread(&writer->names, thread));
}

uint32_t profile_writer_frame_from(struct profile_writer *writer, const struct profile_owner *owner,
                                   const struct profile_frame *frame, uint32_t origin) {
    return defined(writer, names_frame(&writer->names, owner, frame, origin));
}

uint32_t profile_writer_frame(struct profile_writer *writer, const struct profile_owner *owner,
                              const struct profile_frame *frame) {
    return profile_writer_frame_from(writer, owner, frame, 0);
}

void profile_writer_set_wall_offset(struct profile_writer *writer, uint64_t wall_offset) {
    if (writer->has_times && wall_offset != writer->wall_offset)
        seal(writer);
    writer->wall_offset = wall_offset;
    writer->wall_offset_is_set = true;
}

static bool is_step(uint64_t one, uint64_t other) {
    return MAX(one, other) - MIN(one, other) >= CLOCK_STEP_MIN_NS;
}

/* The blocks that are being filled share one wall offset, so a step of the clock ends them. */
static void follow_clock(struct profile_writer *writer) {
    if (writer->wall_offset_is_set)
        return;

    /* Preemption between the two clocks makes an offset too low, so a step is measured twice. */
    uint64_t offset = clock_wall_offset();
    if (!is_step(offset, writer->wall_offset))
        return;

    uint64_t again = clock_wall_offset();
    offset = MAX(offset, again);
    if (is_step(offset, writer->wall_offset)) {
        if (writer->has_times)
            seal(writer);
        writer->wall_offset = offset;
    }
}

static void note_time(struct profile_writer *writer, struct profile_span *times, uint64_t time) {
    writer->has_times = true;
    profile_span_include(times, time);
    profile_span_include(&writer->span, time + writer->wall_offset);
}

void profile_writer_sample(struct profile_writer *writer, const struct profile_sample *sample,
                           const uint32_t *frames, size_t n_frames) {
    struct columns_out *out = &writer->columns;
    uint8_t end = sample->end;

    follow_clock(writer);
    if (n_frames > PROFILE_DEPTH_MAX) {
        frames += n_frames - PROFILE_DEPTH_MAX;
        n_frames = PROFILE_DEPTH_MAX;
        end = PROFILE_END_DEPTH_LIMIT;
    }
    if (n_frames && tree_is_full(&writer->tree, n_frames)) {
        seal(writer);
        tree_clear(&writer->tree);
        writer->tree_restarted = true;
    }
    writer->n_samples++;

    /* A new stack lies just above the highest so far; an old one repeats as the same bytes. */
    uint32_t stack = tree_add(&writer->tree, sample->thread, frames, n_frames, out);
    uint32_t highest = writer->highest_stack;
    columns_put(out, COLUMN_SAMPLE_STACK, stack > highest ? (stack - highest) * 2 - 1 : stack * 2);
    writer->highest_stack = MAX(highest, stack);

    columns_put(out, COLUMN_SAMPLE_TIME, sample->time);
    columns_put(out, COLUMN_SAMPLE_THREAD, sample->thread);
    columns_put(out, COLUMN_SAMPLE_WEIGHT, sample->weight);
    columns_put(out, COLUMN_SAMPLE_MORE, MAX(sample->count, 1) - 1);
    columns_put(out, COLUMN_SAMPLE_END, end);
    columns_put(out, COLUMN_SAMPLE_KIND, sample->kind);
    note_time(writer, &writer->times, sample->time);
    seal_if_large(writer);
}

void profile_writer_rename(struct profile_writer *writer, const struct profile_rename *rename) {
    const struct profile_owner *owner = &rename->owner;
    const char *texts[] = {owner->name, owner->script, owner->module, owner->build_id,
                           rename->as.variant};
    struct columns_out *out = &writer->columns;

    if (rename->since > rename->until)
        return;
    columns_put(out, COLUMN_RENAME_FRAME, rename->frame);
    columns_put(out, COLUMN_RENAME_SINCE, rename->since);
    columns_put(out, COLUMN_RENAME_SPAN, rename->until - rename->since);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        columns_put_string(out, COLUMN_RENAME_TEXT, texts[i], strnlen(texts[i], PROFILE_NAME_MAX));
    columns_put(out, COLUMN_RENAME_OWNER_LINE, owner->line);
    columns_put(out, COLUMN_RENAME_OWNER_COLUMN, owner->column);
    columns_put(out, COLUMN_RENAME_LINE, rename->as.line);
    columns_put(out, COLUMN_RENAME_COLUMN, rename->as.column);
    columns_put(out, COLUMN_RENAME_TIER, rename->as.tier);
    columns_put(out, COLUMN_RENAME_UNNAMED, rename->as.unnamed);
    columns_put(out, COLUMN_RENAME_OSR, rename->as.osr);
    columns_put(out, COLUMN_RENAME_VERSION, rename->as.version);
    columns_put(out, COLUMN_RENAME_OFFSET, rename->as.offset);
    seal_if_large(writer);
}

bool profile_writer_record(struct profile_writer *writer, const struct profile_record *record) {
    follow_clock(writer);

    struct records *records = writer->records[record->kind];
    size_t size = g_variant_get_size(record->value);

    if (size > PROFILE_RECORD_SIZE_MAX)
        return false;
    if (!records) {
        records = writer->records[record->kind] = g_new0(struct records, 1);
        records->times = PROFILE_SPAN_EMPTY;
    }
    columns_put(&records->columns, COLUMN_RECORD_SIZE, size);
    columns_put_bytes(&records->columns, COLUMN_RECORD_VALUE, g_variant_get_data(record->value),
                      size);
    columns_put(&records->columns, COLUMN_RECORD_THREAD, record->thread);
    columns_put(&records->columns, COLUMN_RECORD_TIME, record->time);
    columns_put(&records->columns, COLUMN_RECORD_VERSION, record->version);
    if (!record->version)
        note_time(writer, &records->times, record->time);
    if (records->columns.size >= SEAL_SIZE)
        seal(writer);
    return true;
}

void profile_writer_note(struct profile_writer *writer, const char *json) {
    columns_put_string(&writer->columns, COLUMN_NOTE, json, strlen(json));
    seal_if_large(writer);
}

size_t profile_writer_seal(struct profile_writer *writer) {
    for (struct profile_writer *part = writer; part; part = part->kernel)
        seal(part);
    return profile_writer_pending(writer);
}

static int write_sealed(struct profile_writer *writer) {
    g_autoptr(GByteArray) sealed = writer->sealed;

    writer->sealed = g_byte_array_new();
    if (!writer->error)
        writer->error = fd_write_all(writer->fd, sealed->data, sealed->len);
    return writer->error;
}

int profile_writer_flush(struct profile_writer *writer) {
    profile_writer_seal(writer);
    /* The side file goes first, so that a reader never meets a frame before its name. */
    if (writer->kernel && write_sealed(writer->kernel) < 0)
        writer->error = writer->kernel->error;
    return write_sealed(writer);
}

int profile_writer_append(struct profile_writer *appendix, int fd) {
    appendix->fd = fd;
    return profile_writer_flush(appendix);
}

size_t profile_writer_pending(const struct profile_writer *writer) {
    size_t size = 0;

    for (size_t kind = 0; kind < PROFILE_RECORD_COUNT; kind++)
        size += writer->records[kind] ? writer->records[kind]->columns.size : 0;
    for (; writer; writer = writer->kernel)
        size += writer->sealed->len + writer->columns.size;
    return size;
}

size_t profile_writer_memory(const struct profile_writer *writer) {
    size_t size = tree_memory(&writer->tree);

    for (; writer; writer = writer->kernel)
        size += names_memory(&writer->names);
    return size;
}

uint32_t profile_writer_count_frames(const struct profile_writer *writer) {
    return names_count_frames(&writer->names);
}

struct profile_span profile_writer_span(const struct profile_writer *writer) {
    return writer->span;
}
