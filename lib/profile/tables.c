#include "lib/profile/tables.h"

#define MEMORY_MAX (256u << 20) /* for one segment */
#define UINT32_LIMIT (UINT64_C(1) << 32)

static const struct profile_process no_process = {
    .comm = "", .exe = "", .cgroup = "", .runtime = "", .hint = "", .host = ""};
static const struct profile_thread no_thread = {.name = "", .labels = ""};
static const struct profile_owner no_owner = {
    .name = "", .script = "", .module = "", .build_id = ""};
static const struct profile_frame no_frame = {.variant = ""};
static const struct version no_version = {0};
static const uint32_t no_id = 0;

#define new_table(none) g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(none)), &(none), 1)

void tables_init(struct tables *tables) {
    *tables = (struct tables){
        .texts = g_ptr_array_new_with_free_func(g_free),
        .strings = g_ptr_array_new(),
        .processes = new_table(no_process),
        .threads = new_table(no_thread),
        .owners = new_table(no_owner),
        .frames = new_table(no_frame),
        .versions = new_table(no_version),
        .origins = new_table(no_id),
        .owner_ids = new_table(no_id),
        .frame_ids = new_table(no_id),
        .kernel_ids = new_table(no_id),
    };
    g_ptr_array_add(tables->strings, "");
}

void tables_clear(struct tables *tables) {
    g_ptr_array_unref(tables->texts);
    g_ptr_array_unref(tables->strings);
    g_array_unref(tables->processes);
    g_array_unref(tables->threads);
    g_array_unref(tables->owners);
    g_array_unref(tables->frames);
    g_array_unref(tables->versions);
    g_array_unref(tables->origins);
    g_array_unref(tables->owner_ids);
    g_array_unref(tables->frame_ids);
    g_array_unref(tables->kernel_ids);
}

bool tables_charge(struct tables *tables, size_t size) {
    tables->memory += size;
    return tables->memory <= MEMORY_MAX;
}

void tables_keep_text(struct tables *tables, struct columns_in *in, enum column column) {
    struct cursor *text = &in->columns[column].cursor;

    if (!text->size || !tables_charge(tables, text->size))
        return;

    void *copy = g_memdup2(text->data, text->size);
    g_ptr_array_add(tables->texts, copy);
    text->data = copy;
}

const char *tables_get_text(struct columns_in *in, enum column column) {
    const char *text = columns_get_string(in, column);

    in->failed |= strlen(text) > PROFILE_NAME_MAX;
    return text;
}

/* Whether the table that `first` leads has another row, and there is memory for it. */
static bool next_row(struct tables *tables, struct columns_in *in, enum column first, size_t size) {
    if (!columns_more(in, first))
        return false;
    in->failed = !tables_charge(tables, size);
    return !in->failed;
}

COLUMNS_INLINE uint32_t get_u32(struct columns_in *in, enum column column) {
    return columns_get_below(in, column, UINT32_LIMIT);
}

static const char *get_string(struct tables *tables, struct columns_in *in, enum column column) {
    return tables->strings->pdata[columns_get_below(in, column, tables->strings->len)];
}

static void read_process(struct tables *tables, struct columns_in *in) {
    uint64_t boot_id[] = {columns_get(in, COLUMN_PROCESS_BOOT_LOW),
                          columns_get(in, COLUMN_PROCESS_BOOT_HIGH)};
    struct profile_process process = {
        .pid = get_u32(in, COLUMN_PROCESS_PID),
        .start_ns = columns_get(in, COLUMN_PROCESS_START),
        .exec_count = get_u32(in, COLUMN_PROCESS_EXEC_COUNT),
        .uid = get_u32(in, COLUMN_PROCESS_UID),
        .comm = get_string(tables, in, COLUMN_PROCESS_COMM),
        .exe = get_string(tables, in, COLUMN_PROCESS_EXE),
        .cgroup = get_string(tables, in, COLUMN_PROCESS_CGROUP),
        .runtime = get_string(tables, in, COLUMN_PROCESS_RUNTIME),
        .hint = get_string(tables, in, COLUMN_PROCESS_HINT),
        .root = get_u32(in, COLUMN_PROCESS_ROOT),
        .image_ns = columns_get(in, COLUMN_PROCESS_IMAGE),
        .host = get_string(tables, in, COLUMN_PROCESS_HOST),
    };

    memcpy(process.boot_id, boot_id, sizeof(boot_id));
    g_array_append_val(tables->processes, process);
}

static void read_thread(struct tables *tables, struct columns_in *in) {
    struct profile_thread thread = {
        .process = columns_get_below(in, COLUMN_THREAD_PROCESS, tables->processes->len),
        .tid = get_u32(in, COLUMN_THREAD_TID),
        .name = get_string(tables, in, COLUMN_THREAD_NAME),
        .labels = get_string(tables, in, COLUMN_THREAD_LABELS),
    };

    for (unsigned i = 0; i < PROFILE_RECORDINGS_MAX; i++)
        thread.recordings[i] = columns_get(in, COLUMN_THREAD_RECORDING + i);
    in->failed |= !thread.process;
    g_array_append_val(tables->threads, thread);
}

uint32_t tables_add_owner(struct tables *tables, const struct profile_owner *owner) {
    return g_array_append_vals(tables->owners, owner, 1)->len - 1;
}

static void read_owner(struct tables *tables, struct columns_in *in) {
    struct profile_owner owner = {
        .name = get_string(tables, in, COLUMN_OWNER_NAME),
        .script = get_string(tables, in, COLUMN_OWNER_SCRIPT),
        .line = get_u32(in, COLUMN_OWNER_LINE),
        .column = get_u32(in, COLUMN_OWNER_COLUMN),
        .module = get_string(tables, in, COLUMN_OWNER_MODULE),
        .build_id = get_string(tables, in, COLUMN_OWNER_BUILD_ID),
    };
    uint32_t id = tables_add_owner(tables, &owner);

    g_array_append_val(tables->owner_ids, id);
}

static void read_version(struct tables *tables, struct columns_in *in) {
    struct version version = {columns_get(in, COLUMN_VERSION_ID),
                              columns_get(in, COLUMN_VERSION_START)};

    g_array_append_val(tables->versions, version);
}

uint32_t tables_add_frame(struct tables *tables, const struct profile_frame *frame,
                          uint32_t origin) {
    g_array_append_val(tables->origins, origin);
    return g_array_append_vals(tables->frames, frame, 1)->len - 1;
}

static uint32_t hidden_frame(struct tables *tables) {
    if (!tables->hidden_frame) {
        struct profile_owner owner = {
            .name = "[kernel]", .script = "", .module = "[kernel]", .build_id = ""};
        struct profile_frame frame = {.owner = tables_add_owner(tables, &owner),
                                      .variant = "",
                                      .tier = PROFILE_TIER_KERNEL,
                                      .walker = PROFILE_WALKER_KERNEL};

        /* No rename refers to so high an id. */
        tables->hidden_frame = tables_add_frame(tables, &frame, UINT32_MAX);
    }
    return tables->hidden_frame;
}

/* Returns 0 for a kernel frame whose name is not at hand. */
static uint32_t get_frame_owner(struct tables *tables, struct columns_in *in) {
    uint32_t owner = columns_get_below(in, COLUMN_FRAME_OWNER, tables->owner_ids->len);
    uint64_t aside = columns_get(in, COLUMN_FRAME_KERNEL_OWNER);

    if (owner)
        return g_array_index(tables->owner_ids, uint32_t, owner);
    return aside < tables->kernel_ids->len ? g_array_index(tables->kernel_ids, uint32_t, aside) : 0;
}

static void read_frame(struct tables *tables, struct columns_in *in) {
    struct profile_frame frame = {
        .owner = get_frame_owner(tables, in),
        .line = get_u32(in, COLUMN_FRAME_LINE),
        .column = get_u32(in, COLUMN_FRAME_COLUMN),
        .address = columns_get(in, COLUMN_FRAME_ADDRESS),
        .process = columns_get_below(in, COLUMN_FRAME_PROCESS, tables->processes->len),
        .variant = get_string(tables, in, COLUMN_FRAME_VARIANT),
        .tier = columns_get_enum(in, COLUMN_FRAME_TIER, PROFILE_TIER_COUNT, PROFILE_TIER_JIT),
        .walker = columns_get_enum(in, COLUMN_FRAME_WALKER, PROFILE_WALKER_COUNT,
                                   PROFILE_WALKER_INFERRED),
        .unnamed = columns_get_enum(in, COLUMN_FRAME_UNNAMED, PROFILE_UNNAMED_COUNT,
                                    PROFILE_UNNAMED_NO_SYMBOL),
        .osr = columns_get(in, COLUMN_FRAME_OSR) != 0,
    };
    uint32_t origin = get_u32(in, COLUMN_FRAME_ORIGIN);
    const struct version *version =
        &g_array_index(tables->versions, struct version,
                       columns_get_below(in, COLUMN_FRAME_VERSION, tables->versions->len));

    frame.version = version->id;
    frame.offset = version->id ? (uint32_t)frame.address : 0;
    frame.address += version->start;
    if (!origin)
        origin = tables->frame_ids->len;

    uint32_t id = frame.owner ? tables_add_frame(tables, &frame, origin) : hidden_frame(tables);
    g_array_append_val(tables->frame_ids, id);
}

void tables_add(struct tables *tables, struct columns_in *in) {
    tables_keep_text(tables, in, COLUMN_STRING);
    while (next_row(tables, in, COLUMN_STRING, sizeof(char *)))
        g_ptr_array_add(tables->strings, (char *)tables_get_text(in, COLUMN_STRING));
    while (next_row(tables, in, COLUMN_PROCESS_PID, sizeof(struct profile_process)))
        read_process(tables, in);
    while (next_row(tables, in, COLUMN_THREAD_PROCESS, sizeof(struct profile_thread)))
        read_thread(tables, in);
    while (next_row(tables, in, COLUMN_OWNER_NAME, sizeof(struct profile_owner)))
        read_owner(tables, in);
    while (next_row(tables, in, COLUMN_VERSION_ID, sizeof(struct version)))
        read_version(tables, in);
    while (next_row(tables, in, COLUMN_FRAME_OWNER, 2 * sizeof(struct profile_frame)))
        read_frame(tables, in);
}

void tables_end_side_file(struct tables *tables) {
    GArray *empty = tables->kernel_ids;

    tables->kernel_ids = tables->owner_ids;
    tables->owner_ids = empty;
    g_ptr_array_set_size(tables->strings, 1);
    g_array_set_size(tables->processes, 1);
    g_array_set_size(tables->threads, 1);
    g_array_set_size(tables->frames, 1);
    g_array_set_size(tables->versions, 1);
    g_array_set_size(tables->origins, 1);
    g_array_set_size(tables->frame_ids, 1);
    tables->hidden_frame = 0;
}
