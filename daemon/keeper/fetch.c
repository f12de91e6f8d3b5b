#include "daemon/keeper/fetch.h"

#include "daemon/engine/job.h"
#include "daemon/keeper/records.h"
#include "daemon/process/process.h"
#include "daemon/sampler/sideband.h"
#include "lib/base/fd.h"

#define NAME_BYTES_FREE 1024 /* of a version's targets, beyond its own size */

struct fetch {
    struct process *process;
    struct target target;
    GPtrArray *wanted;
    GHashTable *dumps; /* descriptors, by the number of the dump */
    bool has_reader;
    int memory;
    uint64_t opened;            /* the memory, if it is not the reader's */
    struct span_map executable; /* the process's own mappings do not hear of munmap or mprotect */
};

static GBytes *read_bytes(int fd, uint64_t offset, uint64_t size) {
    g_autofree void *bytes = g_malloc(size);

    return fd_read_at(fd, bytes, size, offset) == (ssize_t)size
               ? g_bytes_new_take(g_steal_pointer(&bytes), size)
               : NULL;
}

/* All of one version's share one allowance of reading. */
static void name_targets(const struct reader *reader, struct wanted_code *wanted) {
    const GArray *targets = wanted->targets;
    struct memory memory = memory_over(reader->memory);
    size_t held = 0;

    wanted->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < targets->len && held < wanted->version.size + NAME_BYTES_FREE; i++) {
        uint64_t target = g_array_index(targets, uint64_t, i);
        char *name = reader->ops->name_at(reader->own, &memory, target);

        if (name)
            g_hash_table_insert(wanted->names, GSIZE_TO_POINTER(target), name);
        held += name ? strlen(name) : 0;
        memory.failed = false;
    }
}

static void read_noted(const struct fetch *fetch, struct wanted_code *wanted) {
    const struct version *version = &wanted->version;
    const struct reader *reader = &fetch->process->reader;

    wanted->bytes = read_bytes(reader->memory, version->start, version->size);
    if (wanted->bytes && !reader_still_has(reader, &version->note, version->start))
        g_clear_pointer(&wanted->bytes, g_bytes_unref);
}

static void note_executable(void *context, const struct procfs_mapping *mapping) {
    struct span_map *executable = context;
    struct span *before =
        span_map_find(executable, mapping->start - 1, mapping->start, CLOCK_NEVER);
    struct span span = span_new(mapping->start, mapping->end, 0);

    if (!mapping->executable || span_map_find(executable, span.start, span.end, CLOCK_NEVER))
        return;
    if (before)
        before->end = span.end;
    else
        span_map_insert(executable, g_memdup2(&span, sizeof(span)));
}

static void read_mapped(struct fetch *fetch, struct wanted_code *wanted) {
    struct request proc = {REQUEST_PROC, fetch->target};
    uint64_t start = wanted->version.start;

    if (!fetch->opened) {
        fetch->memory = request_call(&proc, "mem", -1);
        procfs_each_mapping(request_call(&proc, "maps", -1), note_executable, &fetch->executable);
        fetch->opened = clock_now();
    }

    /* Another process of its user can write its perf map, and must not get its data that way. */
    const struct span *around = span_map_find(&fetch->executable, start, start + 1, CLOCK_NEVER);
    if (!around || around->end - start < wanted->version.size)
        return;
    wanted->bytes = read_bytes(fetch->memory, wanted->version.start, wanted->version.size);
    wanted->checked = clock_now();
}

static void close_dump(void *number, void *fd, void *unused) {
    fd_close(&(int){GPOINTER_TO_INT(fd)});
}

static void fetch_one(struct fetch *fetch, struct wanted_code *wanted) {
    const struct version *version = &wanted->version;
    const struct reader *reader = &fetch->process->reader;

    if (version->code->bytes)
        wanted->bytes = g_bytes_ref(version->code->bytes);
    else if (wanted->dump >= 0)
        wanted->bytes = read_bytes(wanted->dump, version->code->dump_offset, version->size);
    else if (!version->noted)
        read_mapped(fetch, wanted);
    else if (fetch->has_reader)
        read_noted(fetch, wanted);
    if (!wanted->bytes)
        return;
    wanted->targets = records_possible_targets(wanted);
    if (version->noted && fetch->has_reader && reader->ops->name_at)
        name_targets(reader, wanted);
}

static void run_fetch(void *data) {
    struct fetch *fetch = data;

    for (guint i = 0; i < fetch->wanted->len; i++)
        fetch_one(fetch, fetch->wanted->pdata[i]);
    g_hash_table_foreach(fetch->dumps, close_dump, NULL);
    fd_close(&fetch->memory);
    span_map_clear(&fetch->executable, g_free);
}

static void finish_fetch(void *data) {
    g_autofree struct fetch *fetch = data;
    struct process *process = fetch->process;

    /* If it has called exec meanwhile, the memory may be another program's, and another user's. */
    sideband_drain();
    for (guint i = 0; process->ended <= fetch->opened && i < fetch->wanted->len; i++) {
        struct wanted_code *wanted = fetch->wanted->pdata[i];

        if (wanted->checked)
            g_clear_pointer(&wanted->bytes, g_bytes_unref);
    }
    if (fetch->has_reader)
        process->reader.busy = false;
    process->keeper.fetching = false;
    process->keeper.n_fetched = fetch->wanted->len;
    g_ptr_array_unref(fetch->wanted);
    g_hash_table_unref(fetch->dumps);
    process_unref(process);
}

static int open_dump(struct fetch *fetch, uint32_t number) {
    void *key = GUINT_TO_POINTER(number);

    if (number && !g_hash_table_contains(fetch->dumps, key))
        g_hash_table_insert(fetch->dumps, key,
                            GINT_TO_POINTER(feed_open_dump(fetch->process, number)));
    return number ? GPOINTER_TO_INT(g_hash_table_lookup(fetch->dumps, key)) : -1;
}

static void prepare(struct fetch *fetch, struct wanted_code *wanted) {
    const struct code *code = wanted->version.code;

    wanted->dump = code->bytes ? -1 : open_dump(fetch, code->dump);
    fetch->has_reader |= wanted->version.noted && fetch->process->reader.state == READER_OPEN;
    g_ptr_array_add(fetch->wanted, wanted);
}

void fetch_start(struct process *process) {
    if (process->reader.busy)
        return;

    struct fetch *fetch = g_new(struct fetch, 1);
    *fetch = (struct fetch){process_ref(process), process->target, g_ptr_array_new(),
                            g_hash_table_new(NULL, NULL), .memory = -1};
    for (GList *link = process->keeper.wanted.head; link; link = link->next)
        prepare(fetch, link->data);
    process->keeper.fetching = true;
    process->reader.busy = fetch->has_reader;
    job_submit_for(fetch->target.uid, run_fetch, finish_fetch, fetch);
}
