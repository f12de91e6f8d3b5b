#include "lib/profile/names.h"

/*
 * Most frames are seen once, so only this many are remembered: as many as fill a table. One that
 * comes back later is defined again, but its strings and its owner are not.
 */
#define FRAMES_REMEMBERED (3u << 14)

/* A `row` is indexed by column. */
static void set_string(struct names *names, uint64_t *row, enum column column, const char *text) {
    struct intern *strings = &names->tables[NAMES_STRINGS];
    size_t length = *text ? strnlen(text, PROFILE_NAME_MAX) : 0;
    uint32_t *id = &names->last_strings[column];

    if (length && !(*id && intern_is(strings, *id, text, length)) &&
        intern_add(strings, text, length, id))
        columns_put_string(names->out, COLUMN_STRING, text, length);
    row[column] = length ? *id : 0;
}

static uint32_t define(struct names *names, enum names_table table, const uint64_t *row,
                       enum column first, enum column last) {
    uint8_t key[COLUMN_COUNT * VARINT_SIZE_MAX];
    uint8_t *end = varint_put(key, row[first]);
    uint32_t id;

    for (enum column i = first + 1; i <= last; i++)
        end = varint_put(end, row[i]);
    if (intern_add(&names->tables[table], key, (size_t)(end - key), &id))
        for (enum column i = first; i <= last; i++)
            columns_put(names->out, i, row[i]);
    return id;
}

uint32_t names_process(struct names *names, const struct profile_process *process) {
    uint64_t row[COLUMN_COUNT];

    row[COLUMN_PROCESS_PID] = process->pid;
    memcpy(&row[COLUMN_PROCESS_BOOT_LOW], process->boot_id, sizeof(process->boot_id));
    row[COLUMN_PROCESS_START] = process->start_ns;
    row[COLUMN_PROCESS_EXEC_COUNT] = process->exec_count;
    row[COLUMN_PROCESS_UID] = process->uid;
    set_string(names, row, COLUMN_PROCESS_COMM, process->comm);
    set_string(names, row, COLUMN_PROCESS_EXE, process->exe);
    set_string(names, row, COLUMN_PROCESS_CGROUP, process->cgroup);
    set_string(names, row, COLUMN_PROCESS_RUNTIME, process->runtime);
    set_string(names, row, COLUMN_PROCESS_HINT, process->hint);
    row[COLUMN_PROCESS_ROOT] = process->root;
    row[COLUMN_PROCESS_IMAGE] = process->image_ns;
    set_string(names, row, COLUMN_PROCESS_HOST, process->host ?: "");
    return define(names, NAMES_PROCESSES, row, COLUMN_PROCESS_PID, COLUMN_PROCESS_HOST);
}

uint32_t names_thread(struct names *names, const struct profile_thread *thread) {
    G_STATIC_ASSERT(COLUMN_THREAD_RECORDING + PROFILE_RECORDINGS_MAX == COLUMN_THREAD_LABELS);
    uint64_t row[COLUMN_COUNT];

    row[COLUMN_THREAD_PROCESS] = thread->process;
    row[COLUMN_THREAD_TID] = thread->tid;
    set_string(names, row, COLUMN_THREAD_NAME, thread->name);
    memcpy(&row[COLUMN_THREAD_RECORDING], thread->recordings, sizeof(thread->recordings));
    set_string(names, row, COLUMN_THREAD_LABELS, thread->labels);
    return define(names, NAMES_THREADS, row, COLUMN_THREAD_PROCESS, COLUMN_THREAD_LABELS);
}

static uint32_t define_owner(struct names *names, const struct profile_owner *owner) {
    uint64_t row[COLUMN_COUNT];

    set_string(names, row, COLUMN_OWNER_NAME, owner->name);
    set_string(names, row, COLUMN_OWNER_SCRIPT, owner->script);
    row[COLUMN_OWNER_LINE] = owner->line;
    row[COLUMN_OWNER_COLUMN] = owner->column;
    set_string(names, row, COLUMN_OWNER_MODULE, owner->module);
    set_string(names, row, COLUMN_OWNER_BUILD_ID, owner->build_id);
    return define(names, NAMES_OWNERS, row, COLUMN_OWNER_NAME, COLUMN_OWNER_BUILD_ID);
}

static uint32_t define_version(struct names *names, const struct profile_frame *frame) {
    uint64_t row[COLUMN_COUNT];

    row[COLUMN_VERSION_ID] = frame->version;
    row[COLUMN_VERSION_START] = frame->address - frame->offset;
    return define(names, NAMES_VERSIONS, row, COLUMN_VERSION_ID, COLUMN_VERSION_START);
}

uint32_t names_frame(struct names *names, const struct profile_owner *owner,
                     const struct profile_frame *frame, uint32_t origin) {
    bool aside = names->kernel && frame->tier == PROFILE_TIER_KERNEL;
    uint64_t row[COLUMN_COUNT];

    row[COLUMN_FRAME_OWNER] = aside ? 0 : define_owner(names, owner);
    row[COLUMN_FRAME_KERNEL_OWNER] = aside ? define_owner(names->kernel, owner) : 0;
    row[COLUMN_FRAME_LINE] = frame->line;
    row[COLUMN_FRAME_COLUMN] = frame->column;
    row[COLUMN_FRAME_ADDRESS] = frame->version ? frame->offset : frame->address;
    row[COLUMN_FRAME_PROCESS] = frame->process;
    set_string(names, row, COLUMN_FRAME_VARIANT, frame->variant);
    row[COLUMN_FRAME_TIER] = frame->tier;
    row[COLUMN_FRAME_WALKER] = frame->walker;
    row[COLUMN_FRAME_UNNAMED] = frame->unnamed;
    row[COLUMN_FRAME_OSR] = frame->osr;
    row[COLUMN_FRAME_ORIGIN] = origin;
    row[COLUMN_FRAME_VERSION] = frame->version ? define_version(names, frame) : 0;
    if (names->tables[NAMES_FRAMES].n_ids == FRAMES_REMEMBERED) {
        intern_forget(&names->tables[NAMES_FRAMES]);
        names->n_forgotten += FRAMES_REMEMBERED;
    }
    return names->n_forgotten +
           define(names, NAMES_FRAMES, row, COLUMN_FRAME_OWNER, COLUMN_FRAME_VERSION);
}

uint32_t names_count_frames(const struct names *names) {
    return names->n_forgotten + names->tables[NAMES_FRAMES].n_ids;
}

size_t names_memory(const struct names *names) {
    size_t size = 0;

    for (size_t i = 0; i < NAMES_TABLE_COUNT; i++)
        size += intern_memory(&names->tables[i]);
    return size;
}

void names_clear(struct names *names) {
    for (size_t i = 0; i < NAMES_TABLE_COUNT; i++)
        intern_clear(&names->tables[i]);
}
