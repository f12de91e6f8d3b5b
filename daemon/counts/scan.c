#include "daemon/counts/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jitprof/counters.h>
#include <unistd.h>
#include <xxhash.h>

#include "lib/base/fd.h"

#define WINDOW_SIZE (UINT64_C(2) << 20) /* the largest tally fits */
#define BATCH_BYTES (UINT64_C(1) << 20)
#define READING_COST 256

struct step {
    struct scan *scan;
    struct scan_batch *batch;
    uint64_t cost;
};

static bool read_exactly(int fd, void *data, size_t size, uint64_t offset) {
    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* a system call need not keep loads in order */
    return fd_read_at(fd, data, size, offset) == (ssize_t)size;
}

bool scan_recognise(int fd) {
    uint64_t magic;

    /* Only a memfd has seals. */
    return fcntl(fd, F_GET_SEALS) >= 0 && read_exactly(fd, &magic, sizeof(magic), 0) &&
           magic == LEDGER_MAGIC;
}

struct scan *scan_new(int fd, int store) {
    auto_close int owned = fd;
    struct scan scan = {.store = store};
    struct stat file;

    if (!scan_recognise(fd) || fstat(fd, &file) < 0 ||
        !read_exactly(fd, &scan.header, sizeof(scan.header), 0))
        return NULL;
    scan.fd = fd_take(&owned);
    scan.maker = file.st_uid;
    scan.name = g_strdup_printf("%" PRIu64 "-%" PRIu64, (uint64_t)file.st_ino, scan.header.created);
    scan.marks = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    baselines_load(&scan.baselines, store, scan.name);
    return g_memdup2(&scan, sizeof(scan));
}

void scan_free(struct scan *scan) {
    if (!scan)
        return;
    fd_close(&scan->fd);
    g_free(scan->name);
    g_array_unref(scan->marks);
    baselines_clear(&scan->baselines);
    g_free(scan);
}

size_t scan_memory(const struct scan *scan) {
    return scan->marks->len * sizeof(uint64_t) + scan->baselines.bytes;
}

static uint64_t *mark_at(struct scan *scan, uint32_t unit) {
    if (unit >= scan->marks->len)
        g_array_set_size(scan->marks, unit + 1);
    return &g_array_index(scan->marks, uint64_t, unit);
}

static uint64_t mark_of(const struct ledger_tally *tally) {
    size_t size = tally->freed
                      ? sizeof(tally->serial)
                      : ledger_tally_size(tally->n_blocks) - offsetof(struct ledger_tally, serial);

    return XXH3_64bits(&tally->serial, size);
}

static bool is_sound(const struct ledger_tally *tally, uint32_t unit) {
    return ledger_is_tally(tally, unit) && tally->n_blocks <= JITPROF_BLOCKS_MAX;
}

/* Returns whether any count is left. */
static bool subtract(struct ledger_tally *tally, const uint64_t *start) {
    uint64_t any = 0;

    for (uint32_t i = 0; i < tally->n_blocks; i++) {
        /* Otherwise the process has itself stored a lower value since. */
        if (tally->counters[i] >= start[i])
            tally->counters[i] -= start[i];
        any |= tally->counters[i];
    }
    return any;
}

/* Returns new memory, or NULL. */
static void *fetch_description(struct scan *scan, uint32_t unit, size_t *size) {
    struct ledger_description fixed;

    if (!read_exactly(scan->fd, &fixed, sizeof(fixed), unit * LEDGER_UNIT) ||
        fixed.size > MIN(JITPROF_DESCRIPTION_MAX, scan->allowance))
        return NULL;
    scan->allowance -= fixed.size;
    *size = sizeof(fixed) + fixed.size;

    g_autofree void *whole = g_malloc(*size);
    return read_exactly(scan->fd, whole, *size, unit * LEDGER_UNIT) ? g_steal_pointer(&whole)
                                                                    : NULL;
}

/* Whether the cell was not given to another while it was being read. */
static bool is_still_there(const struct scan *scan, uint32_t unit, uint64_t serial) {
    uint64_t now;

    return read_exactly(scan->fd, &now, sizeof(now),
                        unit * LEDGER_UNIT + offsetof(struct ledger_tally, serial)) &&
           now == serial;
}

static void give(struct step *step, uint32_t unit, struct ledger_tally *tally) {
    struct scan *scan = step->scan;
    const struct baseline *baseline = baselines_find(&scan->baselines, unit, tally);
    bool has_counted =
        subtract(tally, baseline ? baseline->counts : tally->counters + tally->n_blocks);
    size_t size = 0;

    if (!has_counted && (tally->inherited || (baseline && baseline->hides)))
        return;

    g_autofree void *description =
        tally->description ? fetch_description(scan, tally->description, &size) : NULL;
    struct reading reading;
    step->cost += READING_COST + size + ledger_tally_size(tally->n_blocks);
    if (!is_still_there(scan, unit, tally->serial))
        return;
    if (!reading_make(&reading, XXH3_64bits_withSeed(scan->name, strlen(scan->name), tally->serial),
                      tally, baseline ? baseline->time : tally->zeroed, description, size) ||
        (tally->description && !description))
        step->batch->malformed++;
    g_array_append_val(step->batch->readings, reading);
}

/* May change the copy that it is given. */
static void visit(struct step *step, uint32_t unit, struct ledger_tally *tally) {
    struct scan *scan = step->scan;

    if (!tally->serial || (scan->mode == SCAN_FREED && !tally->freed))
        return;

    uint64_t *mark = mark_at(scan, unit);
    uint64_t now = mark_of(tally);
    if (scan->mode == SCAN_ZERO || scan->mode == SCAN_ERASE)
        baselines_set(&scan->baselines, unit, tally, scan->mode == SCAN_ERASE || tally->freed);
    else if (now != *mark || (scan->mode == SCAN_ALL && !tally->freed))
        give(step, unit, tally);
    *mark = now;
}

/* Looks at the tallies that start in the next window, but for one that it cuts short. */
static int walk(struct step *step) {
    struct scan *scan = step->scan;
    uint32_t first = scan->next;
    size_t size = MIN(WINDOW_SIZE, (scan->end - first) * LEDGER_UNIT);
    g_autofree uint8_t *bytes = g_malloc(size);

    if (!read_exactly(scan->fd, bytes, size, first * LEDGER_UNIT))
        return -EBADMSG;
    for (size_t at = 0; at < size && step->cost < BATCH_BYTES;
         at = (scan->next - first) * LEDGER_UNIT) {
        struct ledger_tally *tally = (void *)(bytes + at);

        if (!is_sound(tally, scan->next)) {
            scan->next++;
            continue;
        }
        if (ledger_tally_size(tally->n_blocks) > size - at)
            return at ? 0 : -EBADMSG;

        uint32_t unit = scan->next;
        scan->next += 1U << tally->cell.order;
        visit(step, unit, tally);
    }
    return 0;
}

/* Takes the next entry of the log. Returns false if that is not there, or not any more. */
static bool follow_log(struct step *step) {
    struct scan *scan = step->scan;
    uint64_t entry = 0;
    struct ledger_tally fixed;

    read_exactly(scan->fd, &entry, sizeof(entry),
                 sizeof(scan->header) + scan->n_freed % LEDGER_LOG_SIZE * sizeof(entry));

    uint32_t unit = (uint32_t)entry;
    if (entry != ledger_log_entry(scan->n_freed, unit) || unit >= scan->end ||
        !read_exactly(scan->fd, &fixed, sizeof(fixed), unit * LEDGER_UNIT) ||
        !is_sound(&fixed, unit))
        return false;

    size_t size = ledger_tally_size(fixed.n_blocks);
    g_autofree struct ledger_tally *tally = g_malloc(size);
    *tally = fixed;
    if (read_exactly(scan->fd, tally->counters, size - sizeof(fixed),
                     unit * LEDGER_UNIT + sizeof(fixed)))
        visit(step, unit, tally);
    step->batch->lost += !fixed.freed;
    step->cost += size;
    scan->n_freed++;
    return true;
}

/* So that a pass costs no more than the memory that the target has really touched. */
static void skip_hole(struct scan *scan) {
    off_t data = lseek(scan->fd, (off_t)(scan->next * LEDGER_UNIT), SEEK_DATA);

    scan->next = data < 0 ? scan->end : (uint32_t)MIN((uint64_t)data / LEDGER_UNIT, scan->end);
}

static void walk_instead_of_log(struct scan *scan) {
    scan->n_freed = scan->header.n_freed;
    scan->next = LEDGER_FIRST_TALLY;
}

int scan_step(struct scan *scan, struct scan_batch *batch) {
    struct step step = {scan, batch};

    while (scan->n_freed != scan->header.n_freed && step.cost < BATCH_BYTES)
        if (!follow_log(&step))
            walk_instead_of_log(scan);

    skip_hole(scan);

    int result = scan->next < scan->end ? walk(&step) : 0;
    batch->more = !result && (scan->next < scan->end || scan->n_freed != scan->header.n_freed);
    if (!result && !batch->more && (scan->mode == SCAN_ZERO || scan->mode == SCAN_ERASE))
        batch->unsaved = baselines_save(&scan->baselines, scan->store, scan->name) < 0;
    return result;
}

int scan_start(struct scan *scan, enum scan_mode mode, struct scan_batch *batch) {
    struct ledger_header *header = &scan->header;
    struct stat file;

    if (fstat(scan->fd, &file) < 0 || !read_exactly(scan->fd, header, sizeof(*header), 0) ||
        header->tallies_end > LEDGER_SIZE_MAX / LEDGER_TALLY_SHARE / LEDGER_UNIT)
        return -EBADMSG;
    scan->mode = mode;
    scan->next = scan->end = header->tallies_end;
    /* With room for those that are written during the pass. */
    scan->allowance = 2 * (uint64_t)file.st_blocks * S_BLKSIZE + JITPROF_DESCRIPTION_MAX;
    if (mode != SCAN_FREED || header->n_freed - scan->n_freed > LEDGER_LOG_SIZE)
        walk_instead_of_log(scan);
    return scan_step(scan, batch);
}
