/* The segments that are being written. The ring does the accounts, and chores do the slow work. */
#include "daemon/store/store.h"

#include <errno.h>

#include "daemon/store/chores.h"
#include "daemon/store/owners.h"
#include "lib/base/clock.h"

#define OPEN_MAX 128
#define OPEN_AGE_MAX_NS (3600 * NS_PER_S)
#define OPEN_IDLE_MAX_NS (600 * NS_PER_S)
#define PENDING_MAX (UINT64_C(512) << 10)
#define WRITER_MEMORY_MAX (UINT64_C(6) << 20)
#define FRAMES_MAX 140000
#define WRITERS_MEMORY_MAX (UINT64_C(24) << 20)
#define RETRY_NS NS_PER_S
#define OWNERS_REFRESH_NS (10 * NS_PER_S)

struct open_segment {
    struct store_segment public; /* first, so that the two convert */
    struct entry *entry;
    struct profile_file file;
    uint64_t opened, used;
    uint64_t unwritten_since; /* or CLOCK_NEVER */
    uint64_t n_unwritten;
};

struct store {
    struct ring ring;
    struct chores *chores;
    struct owners *owners;
    uint64_t owners_due;
    uint64_t retry_at; /* no segment is made before then */
    uint64_t unwritten_samples;

    /* A slot is free if it has no entry. Writing to one segment can evict and free any other. */
    struct open_segment open[OPEN_MAX];
    size_t n_slots; /* that have ever been used */
};

static struct open_segment *find_open(struct store *store, const struct entry *entry) {
    for (size_t i = 0; i < store->n_slots; i++)
        if (store->open[i].entry == entry)
            return &store->open[i];
    return NULL;
}

static void release(struct store *store, struct open_segment *open) {
    store->unwritten_samples += open->n_unwritten;
    profile_writer_free(open->public.writer);
    entry_close(&open->file);
    *open = (struct open_segment){0};
}

static void on_remove(void *context, struct entry *entry) {
    struct store *store = context;
    struct open_segment *open = find_open(store, entry);

    if (open)
        release(store, open);
    chores_forget(store->chores, entry);
}

/* Ends a segment with what has reached its file. */
static void finish(struct store *store, struct open_segment *open, bool is_whole) {
    struct entry *entry = open->entry;
    struct profile_span span = profile_writer_span(open->public.writer);
    int result = -ENODATA;

    release(store, open);
    entry->tail_is_sound = is_whole;
    if (!is_whole)
        result = entry_salvage(store->ring.dir_fd, entry);
    else if (!profile_span_is_empty(span))
        result = entry_finish(store->ring.dir_fd, entry, ENTRY_SAMPLES, span);

    if (result == -ENODATA) {
        ring_remove(&store->ring, entry);
        return;
    }
    ring_measure(&store->ring, entry);
    chores_sync(store->chores, entry->serial);
}

/* If that fails, the segment is closed: what follows would refer to names that were lost. */
static void write_out(struct store *store, struct open_segment *open) {
    size_t size = open->entry ? profile_writer_seal(open->public.writer) : 0;

    if (open->entry && !size)
        open->unwritten_since = CLOCK_NEVER;
    if (!size)
        return;

    bool fits = ring_make_room(&store->ring, size);
    if (!open->entry)
        return;
    if (!fits || profile_writer_flush(open->public.writer) < 0) {
        finish(store, open, false);
        return;
    }
    open->n_unwritten = 0;
    open->unwritten_since = CLOCK_NEVER;
    ring_measure(&store->ring, open->entry);
}

static void close_segment(struct store *store, struct open_segment *open) {
    write_out(store, open);
    if (open->entry)
        finish(store, open, true);
}

static bool is_full(const struct store *store, const struct open_segment *open) {
    return open->entry->bytes >= ring_segment_size(&store->ring) ||
           profile_writer_memory(open->public.writer) >= WRITER_MEMORY_MAX ||
           profile_writer_count_frames(open->public.writer) >= FRAMES_MAX;
}

static void write_if_large(struct store *store, struct open_segment *open) {
    if (profile_writer_pending(open->public.writer) >=
        MIN(PENDING_MAX, ring_segment_size(&store->ring)))
        write_out(store, open);
    if (open->entry && is_full(store, open))
        close_segment(store, open);
}

int store_open(int dir_fd, uint64_t size, struct store **store) {
    if (size < STORE_SIZE_MIN)
        return -EINVAL;

    struct store *opened = g_new0(struct store, 1);
    ring_init(&opened->ring, dir_fd, size);
    opened->ring.on_remove = on_remove;
    opened->ring.context = opened;
    opened->chores = chores_new(&opened->ring);
    opened->owners = owners_new("/etc/subuid", "/etc/passwd");

    int result = ring_scan(&opened->ring);
    if (result < 0) {
        store_close(opened);
        return result;
    }
    /* The clock keeps serials rising even when the segments that had the highest are gone. */
    opened->ring.last_serial =
        MAX(opened->ring.last_serial, clock_read(CLOCK_REALTIME) / NS_PER_US);
    ring_make_room(&opened->ring, 0);
    *store = opened;
    return 0;
}

void store_close(struct store *store) {
    if (!store)
        return;
    for (size_t i = 0; i < store->n_slots; i++)
        close_segment(store, &store->open[i]);
    chores_free(store->chores);
    owners_free(store->owners);
    ring_clear(&store->ring);
    g_free(store);
}

bool store_is_busy(const struct store *store) {
    return chores_are_running(store->chores);
}

void store_set_size(struct store *store, uint64_t size) {
    if (size < store->ring.size)
        chores_cancel(store->chores);
    store->ring.size = MAX(size, STORE_SIZE_MIN);
    ring_make_room(&store->ring, 0);
}

struct store_stats store_stats(const struct store *store) {
    return (struct store_stats){.bytes = store->ring.bytes,
                                .unwritten_samples = store->unwritten_samples,
                                .evicted_segments = store->ring.n_evicted,
                                .salvaged_segments = store->ring.n_salvaged};
}

uid_t store_owner_of(struct store *store, uid_t uid) {
    return owners_find(store->owners, uid);
}

static struct open_segment *free_slot(struct store *store, uint64_t now) {
    struct open_segment *slot = find_open(store, NULL);

    if (slot)
        return slot;
    if (store->n_slots < OPEN_MAX)
        return &store->open[store->n_slots++];

    slot = &store->open[0];
    for (size_t i = 1; i < OPEN_MAX; i++)
        if (store->open[i].used < slot->used)
            slot = &store->open[i];
    /* If busy users took turns, each sample would get a file, and evict somebody's history. */
    if (slot->used + STORE_FLUSH_AGE_NS > now)
        return NULL;
    close_segment(store, slot);
    return slot;
}

static struct store_segment *open_segment(struct store *store, uid_t owner, bool recorded) {
    struct entry entry = {.owner = owner, .recorded = recorded, .span = PROFILE_SPAN_EMPTY};
    uint64_t now = clock_now();
    struct open_segment *slot = now < store->retry_at ? NULL : free_slot(store, now);
    struct profile_file file;

    if (!slot)
        return NULL;
    entry.serial = store->ring.last_serial + 1;
    if (!ring_make_room(&store->ring, 0) || entry_create(store->ring.dir_fd, &entry, &file) < 0) {
        store->retry_at = now + RETRY_NS;
        return NULL;
    }
    *slot = (struct open_segment){.public = {entry.serial, profile_writer_new(file)},
                                  .entry = ring_add(&store->ring, &entry),
                                  .file = file,
                                  .opened = now,
                                  .used = now,
                                  .unwritten_since = CLOCK_NEVER};
    return &slot->public;
}

struct store_segment *store_segment(struct store *store, uid_t owner, bool recorded) {
    for (size_t i = 0; i < store->n_slots; i++) {
        struct open_segment *open = &store->open[i];

        if (!open->entry || open->entry->owner != owner || open->entry->recorded != recorded)
            continue;
        write_if_large(store, open);
        if (open->entry)
            return &open->public;
    }
    return open_segment(store, owner, recorded);
}

uint64_t store_spare_serial(struct store *store) {
    return ++store->ring.last_serial;
}

void store_add_sample(struct store_segment *segment, const struct profile_sample *sample,
                      const uint32_t *frames, size_t n_frames) {
    struct open_segment *open = (struct open_segment *)segment;

    profile_writer_sample(segment->writer, sample, frames, n_frames);
    open->entry->span = profile_writer_span(segment->writer);
    open->n_unwritten += MAX(sample->count, 1);
    open->unwritten_since = MIN(open->unwritten_since, sample->time);
    open->used = MAX(open->used, sample->time);
}

bool store_add_record(struct store_segment *segment, const struct profile_record *record) {
    struct open_segment *open = (struct open_segment *)segment;

    if (!profile_writer_record(segment->writer, record))
        return false;
    open->entry->span = profile_writer_span(segment->writer);
    open->unwritten_since = MIN(open->unwritten_since, record->time);
    open->used = MAX(open->used, record->time);
    return true;
}

bool store_is_whole(const struct store *store, uint64_t serial) {
    const struct entry *entry = ring_find(&store->ring, serial);

    return entry && entry->state != ENTRY_TOTALS && entry->state != ENTRY_FOREIGN;
}

static int add(struct store *store, uint64_t serial, const struct additions *additions) {
    struct entry *entry = ring_find(&store->ring, serial);

    if (!store_is_whole(store, serial))
        return -ENOENT;

    struct open_segment *open = find_open(store, entry);
    if (!open)
        return chores_append(store->chores, entry, additions);
    additions_write(additions, open->public.writer);
    open->unwritten_since = MIN(open->unwritten_since, clock_now());
    write_if_large(store, open);
    return 0;
}

int store_rename(struct store *store, uint64_t serial, const struct profile_rename *renames,
                 size_t n_renames) {
    return add(store, serial, &(struct additions){renames, n_renames});
}

int store_add_records(struct store *store, uint64_t serial, const struct profile_record *records,
                      size_t n_records) {
    return add(store, serial, &(struct additions){.records = records, .n_records = n_records});
}

static uint64_t close_time(const struct open_segment *open) {
    return MIN(open->opened + OPEN_AGE_MAX_NS, open->used + OPEN_IDLE_MAX_NS);
}

static uint64_t write_time(const struct open_segment *open) {
    return MIN(open->unwritten_since, CLOCK_NEVER - STORE_FLUSH_AGE_NS) + STORE_FLUSH_AGE_NS;
}

static void limit_memory(struct store *store) {
    struct open_segment *largest = NULL;
    size_t most = 0, total = 0;

    for (size_t i = 0; i < store->n_slots; i++) {
        struct open_segment *open = &store->open[i];
        size_t memory = open->entry ? profile_writer_memory(open->public.writer) : 0;

        total += memory;
        if (memory > most) {
            most = memory;
            largest = open;
        }
    }
    if (largest && total > WRITERS_MEMORY_MAX)
        close_segment(store, largest);
}

uint64_t store_tick(struct store *store, uint64_t now) {
    uint64_t next = CLOCK_NEVER;

    if (now >= store->owners_due) {
        owners_refresh(store->owners);
        store->owners_due = now + OWNERS_REFRESH_NS;
    }
    limit_memory(store);
    for (size_t i = 0; i < store->n_slots; i++) {
        struct open_segment *open = &store->open[i];

        if (open->entry && now >= write_time(open))
            write_out(store, open);
        if (open->entry && (now >= close_time(open) || is_full(store, open)))
            close_segment(store, open);
        if (open->entry)
            next = MIN(next, MIN(write_time(open), close_time(open)));
    }
    ring_make_room(&store->ring, 0);

    uint64_t chores_due = chores_tick(store->chores, now);
    return MIN(next, chores_due);
}

void store_flush(struct store *store) {
    for (size_t i = 0; i < store->n_slots; i++)
        write_out(store, &store->open[i]);
}

uint64_t store_written_until(const struct store *store, const struct store_viewer *viewer) {
    uint64_t until = clock_now();

    for (size_t i = 0; i < store->n_slots; i++) {
        const struct open_segment *open = &store->open[i];

        if (open->entry && (viewer->all_users || viewer->uid == open->entry->owner))
            until = MIN(until, open->unwritten_since);
    }
    return until;
}

GArray *store_list(struct store *store, const struct store_viewer *viewer,
                   const struct profile_selection *selection) {
    GArray *serials = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    for (GTreeNode *node = g_tree_node_first(store->ring.entries); node;
         node = g_tree_node_next(node)) {
        const struct entry *entry = g_tree_node_value(node);

        if (entry_is_selected(entry, viewer, selection))
            g_array_append_val(serials, entry->serial);
    }
    return serials;
}

int store_open_segment(struct store *store, uint64_t serial, const struct store_viewer *viewer,
                       struct profile_file *file) {
    const struct profile_selection all = {0};
    const struct entry *entry = ring_find(&store->ring, serial);

    if (!entry || !entry_is_selected(entry, viewer, &all))
        return -ENOENT;
    return entry_open(store->ring.dir_fd, entry, viewer->kernel_names, file);
}

struct store_version store_version(struct store *store, uint64_t serial) {
    const struct entry *entry = ring_find(&store->ring, serial);

    return (struct store_version){entry->generation, !find_open(store, entry)};
}

void store_reset(struct store *store, const struct store_viewer *viewer,
                 struct profile_selection *selection,
                 void (*done)(void *context, int result, uint64_t n_deleted), void *context) {
    /* Whatever their times are now: a segment that stayed open could be selected later on. */
    for (size_t i = 0; i < store->n_slots; i++) {
        struct open_segment *open = &store->open[i];

        if (open->entry && (viewer->all_users || viewer->uid == open->entry->owner))
            close_segment(store, open);
    }
    chores_reset(store->chores, viewer, selection, done, context);
}
