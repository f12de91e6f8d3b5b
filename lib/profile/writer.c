#include "lib/profile/writer.h"

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/profile/block.h"
#include "lib/profile/intern.h"
#include "lib/profile/tree.h"

#define SEAL_SIZE (256u << 10)      /* of columns, at which they are compressed */
#define CLOCK_STEP_MIN_NS NS_PER_MS /* a smaller change is the noise of reading two clocks */

enum table {
    TABLE_STRINGS,
    TABLE_PROCESSES,
    TABLE_THREADS,
    TABLE_OWNERS,
    TABLE_VERSIONS,
    TABLE_FRAMES,
    N_TABLES
};

/* Each kind has blocks of its own, so that a reader decompresses only what it wants. */
struct records {
    struct columns_out columns;
    struct profile_span times;
};

struct profile_writer {
    int fd;
    int error;
    struct profile_writer *kernel; /* of the side file, which holds only strings and owners */
    struct intern tables[N_TABLES];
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

    if (file.kernel_fd >= 0)
        writer->kernel = new_segment(file.kernel_fd);
    return writer;
}

void profile_writer_mark_totals(struct profile_writer *writer) {
    g_byte_array_set_size(writer->sealed, 0);
    block_put_segment_header(writer->sealed, SEGMENT_TOTALS);
}

static void free_one(struct profile_writer *writer) {
    if (!writer)
        return;
    for (size_t i = 0; i < N_TABLES; i++)
        intern_clear(&writer->tables[i]);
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
    seal_block(writer, stacks, COLUMN_BRANCH_PARENT, COLUMN_NODE_FRAME);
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

static uint32_t define_string(struct profile_writer *writer, const char *text) {
    size_t length = strnlen(text, PROFILE_NAME_MAX);
    uint32_t id = 0;

    if (length && intern_add(&writer->tables[TABLE_STRINGS], text, length, &id))
        columns_put_string(&writer->columns, COLUMN_STRING, text, length);
    return id;
}

/* `row` is indexed by column. */
static uint32_t define(struct profile_writer *writer, enum table table, const uint64_t *row,
                       enum column first, enum column last) {
    uint8_t key[COLUMN_COUNT * VARINT_SIZE_MAX];
    uint8_t *end = varint_put(key, row[first]);
    uint32_t id;

    for (enum column i = first + 1; i <= last; i++)
        end = varint_put(end, row[i]);
    if (intern_add(&writer->tables[table], key, (size_t)(end - key), &id)) {
        for (enum column i = first; i <= last; i++)
            columns_put(&writer->columns, i, row[i]);
        seal_if_large(writer);
    }
    return id;
}

uint32_t profile_writer_process(struct profile_writer *writer,
                                const struct profile_process *process) {
    uint64_t row[COLUMN_COUNT];

    row[COLUMN_PROCESS_PID] = process->pid;
    memcpy(&row[COLUMN_PROCESS_BOOT_LOW], process->boot_id, sizeof(process->boot_id));
    row[COLUMN_PROCESS_START] = process->start_ns;
    row[COLUMN_PROCESS_EXEC_COUNT] = process->exec_count;
    row[COLUMN_PROCESS_UID] = process->uid;
    row[COLUMN_PROCESS_COMM] = define_string(writer, process->comm);
    row[COLUMN_PROCESS_EXE] = define_string(writer, process->exe);
    row[COLUMN_PROCESS_CGROUP] = define_string(writer, process->cgroup);
    row[COLUMN_PROCESS_RUNTIME] = define_string(writer, process->runtime);
    row[COLUMN_PROCESS_HINT] = define_string(writer, process->hint);
    row[COLUMN_PROCESS_ROOT] = process->root;
    row[COLUMN_PROCESS_IMAGE] = process->image_ns;
    row[COLUMN_PROCESS_HOST] = define_string(writer, process->host ?: "");
    return define(writer, TABLE_PROCESSES, row, COLUMN_PROCESS_PID, COLUMN_PROCESS_HOST);
}

uint32_t profile_writer_thread(struct profile_writer *writer, const struct profile_thread *thread) {
    G_STATIC_ASSERT(COLUMN_THREAD_RECORDING + PROFILE_RECORDINGS_MAX == COLUMN_THREAD_LABELS);
    uint64_t row[COLUMN_COUNT];

    row[COLUMN_THREAD_PROCESS] = thread->process;
    row[COLUMN_THREAD_TID] = thread->tid;
    row[COLUMN_THREAD_NAME] = define_string(writer, thread->name);
    memcpy(&row[COLUMN_THREAD_RECORDING], thread->recordings, sizeof(thread->recordings));
    row[COLUMN_THREAD_LABELS] = define_string(writer, thread->labels);
    return define(writer, TABLE_THREADS, row, COLUMN_THREAD_PROCESS, COLUMN_THREAD_LABELS);
}

static uint32_t define_owner(struct profile_writer *writer, const struct profile_owner *owner) {
    uint64_t row[COLUMN_COUNT];

    row[COLUMN_OWNER_NAME] = define_string(writer, owner->name);
    row[COLUMN_OWNER_SCRIPT] = define_string(writer, owner->script);
    row[COLUMN_OWNER_LINE] = owner->line;
    row[COLUMN_OWNER_COLUMN] = owner->column;
    row[COLUMN_OWNER_MODULE] = define_string(writer, owner->module);
    row[COLUMN_OWNER_BUILD_ID] = define_string(writer, owner->build_id);
    return define(writer, TABLE_OWNERS, row, COLUMN_OWNER_NAME, COLUMN_OWNER_BUILD_ID);
}

static uint32_t define_version(struct profile_writer *writer, const struct profile_frame *frame) {
    uint64_t row[COLUMN_COUNT];

    row[COLUMN_VERSION_ID] = frame->version;
    row[COLUMN_VERSION_START] = frame->address - frame->offset;
    return define(writer, TABLE_VERSIONS, row, COLUMN_VERSION_ID, COLUMN_VERSION_START);
}

uint32_t profile_writer_frame_from(struct profile_writer *writer, const struct profile_owner *owner,
                                   const struct profile_frame *frame, uint32_t origin) {
    bool aside = writer->kernel && frame->tier == PROFILE_TIER_KERNEL;
    uint64_t row[COLUMN_COUNT];

    row[COLUMN_FRAME_OWNER] = aside ? 0 : define_owner(writer, owner);
    row[COLUMN_FRAME_KERNEL_OWNER] = aside ? define_owner(writer->kernel, owner) : 0;
    row[COLUMN_FRAME_LINE] = frame->line;
    row[COLUMN_FRAME_COLUMN] = frame->column;
    row[COLUMN_FRAME_ADDRESS] = frame->version ? frame->offset : frame->address;
    row[COLUMN_FRAME_PROCESS] = frame->process;
    row[COLUMN_FRAME_VARIANT] = define_string(writer, frame->variant);
    row[COLUMN_FRAME_TIER] = frame->tier;
    row[COLUMN_FRAME_WALKER] = frame->walker;
    row[COLUMN_FRAME_UNNAMED] = frame->unnamed;
    row[COLUMN_FRAME_OSR] = frame->osr;
    row[COLUMN_FRAME_ORIGIN] = origin;
    row[COLUMN_FRAME_VERSION] = frame->version ? define_version(writer, frame) : 0;
    return define(writer, TABLE_FRAMES, row, COLUMN_FRAME_OWNER, COLUMN_FRAME_VERSION);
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

/* The blocks that are being filled share one wall offset, so a step of the clock ends them. */
static void follow_clock(struct profile_writer *writer) {
    if (writer->wall_offset_is_set)
        return;

    /* Preemption between the two clocks makes an offset too low, so the higher of two is best. */
    uint64_t one = clock_wall_offset();
    uint64_t other = clock_wall_offset();
    uint64_t offset = MAX(one, other);

    if (MAX(offset, writer->wall_offset) - MIN(offset, writer->wall_offset) >= CLOCK_STEP_MIN_NS) {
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
        for (size_t i = 0; i < N_TABLES; i++)
            size += intern_memory(&writer->tables[i]);
    return size;
}

struct profile_span profile_writer_span(const struct profile_writer *writer) {
    return writer->span;
}
