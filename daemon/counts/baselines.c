#include "daemon/counts/baselines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/cursor.h"
#include "lib/base/fd.h"

#define ENTRY_COST 32

static size_t size_of(uint32_t n_blocks) {
    return sizeof(struct baseline) + n_blocks * sizeof(uint64_t);
}

void baselines_clear(struct baselines *baselines) {
    g_clear_pointer(&baselines->by_unit, g_hash_table_unref);
    baselines->bytes = 0;
}

static void insert(struct baselines *baselines, struct baseline *baseline) {
    if (!baselines->by_unit)
        baselines->by_unit = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    const struct baseline *old =
        g_hash_table_lookup(baselines->by_unit, GUINT_TO_POINTER(baseline->unit));
    baselines->bytes -= old ? ENTRY_COST + size_of(old->n_blocks) : 0;
    baselines->bytes += ENTRY_COST + size_of(baseline->n_blocks);
    g_hash_table_insert(baselines->by_unit, GUINT_TO_POINTER(baseline->unit), baseline);
}

void baselines_set(struct baselines *baselines, uint32_t unit, const struct ledger_tally *tally,
                   bool hides) {
    struct baseline *baseline = g_malloc(size_of(tally->n_blocks));

    *baseline =
        (struct baseline){unit, tally->n_blocks, tally->serial, tally->zeroed, clock_now(), hides};
    memcpy(baseline->counts, tally->counters, tally->n_blocks * sizeof(uint64_t));
    insert(baselines, baseline);
}

const struct baseline *baselines_find(const struct baselines *baselines, uint32_t unit,
                                      const struct ledger_tally *tally) {
    const struct baseline *found =
        baselines->by_unit ? g_hash_table_lookup(baselines->by_unit, GUINT_TO_POINTER(unit)) : NULL;

    return found && found->serial == tally->serial && found->zeroed == tally->zeroed &&
                   found->n_blocks == tally->n_blocks
               ? found
               : NULL;
}

static char *path_of(const char *name) {
    return g_build_filename(BASELINES_DIRECTORY, name, NULL);
}

void baselines_load(struct baselines *baselines, int store, const char *name) {
    g_autofree char *path = path_of(name);
    auto_close int fd = openat(store, path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, FALSE, NULL);

    if (!file)
        return;

    struct cursor in =
        cursor_over(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    while (cursor_left(&in)) {
        const struct baseline *baseline = cursor_bytes(&in, sizeof(*baseline));

        if (baseline && cursor_bytes(&in, baseline->n_blocks * sizeof(uint64_t)))
            insert(baselines, g_memdup2(baseline, size_of(baseline->n_blocks)));
    }
}

static void write_one(void *unit, void *data, void *out) {
    const struct baseline *baseline = data;

    fwrite(baseline, size_of(baseline->n_blocks), 1, out);
}

int baselines_save(const struct baselines *baselines, int store, const char *name) {
    g_autofree char *path = path_of(name);
    g_autofree char *draft = g_strconcat(path, ".new", NULL);

    if (!baselines->by_unit)
        return 0;
    mkdirat(store, BASELINES_DIRECTORY, S_IRWXU);

    auto_close int fd =
        openat(store, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out)
        return -errno;
    fd_take(&fd);
    g_hash_table_foreach(baselines->by_unit, write_one, out);

    bool failed = ferror(out);
    if (fclose(out) == 0 && !failed && renameat(store, draft, store, path) == 0)
        return 0;
    unlinkat(store, draft, 0);
    return -EIO;
}

void baselines_remove(int store, const char *name) {
    g_autofree char *path = path_of(name);

    unlinkat(store, path, 0);
}

void baselines_sweep(int store, bool (*is_held)(uint64_t inode)) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/" BASELINES_DIRECTORY, store);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);

    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (!is_held(g_ascii_strtoull(name, NULL, 10)))
            baselines_remove(store, name);
}
