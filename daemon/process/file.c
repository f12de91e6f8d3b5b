#include "daemon/process/file.h"

#include <errno.h>

#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "lib/base/clock.h"

#define REFUSAL_NS (30 * NS_PER_S)
#define OPENINGS_KEPT 1024

/*
 * Counted. Short processes come in crowds, with the same few libraries. One opening serves all of
 * them that had the file mapped by then, if it has not changed since.
 */
struct opening {
    struct mapped_file *file;
    struct target target;
    uint64_t started;
    struct request *request; /* until it is finished */
    GPtrArray *waiting;      /* the same; other files */
    struct stat status;
    int fd;
};

/* The latest of each file. */
static GHashTable *openings;

struct mapped_file *file_new(char *path, uint64_t device, uint64_t inode, uint64_t mapped) {
    struct mapped_file file = {path, device, inode, mapped};

    return g_rc_box_dup(sizeof(file), &file);
}

static void take_binary(struct mapped_file *file, const struct mapped_file *from) {
    file->module = g_rc_box_acquire(from->module);
    file->state = FILE_BINARY;
    file->user = from->user;
}

struct mapped_file *file_inherit(const struct mapped_file *file) {
    struct mapped_file *copy =
        file_new(g_ref_string_acquire(file->path), file->device, file->inode, file->mapped);

    if (file->module)
        take_binary(copy, file);
    return copy;
}

struct mapped_file *file_ref(struct mapped_file *file) {
    return file ? g_rc_box_acquire(file) : NULL;
}

static void clear_file(void *data) {
    struct mapped_file *file = data;

    g_ref_string_release(file->path);
    module_unref(file->module);
}

void file_unref(struct mapped_file *file) {
    if (file)
        g_rc_box_release_full(file, clear_file);
}

bool file_must_reopen(const struct mapped_file *file) {
    if (file->state == FILE_REFUSED)
        return clock_now() > file->opened + REFUSAL_NS;
    return file->module &&
           (file->module->state == MODULE_EVICTED || !module_serves(file->module, file->user));
}

static guint hash_opening(const void *data) {
    const struct opening *opening = data;

    return (guint)opening->file->inode ^ opening->target.root ^ opening->target.uid;
}

/* The subvolumes of Btrfs share a device and reuse inode numbers, so the place counts too. */
static gboolean equal_openings(const void *left, const void *right) {
    const struct opening *a = left, *b = right;

    return a->file->device == b->file->device && a->file->inode == b->file->inode &&
           a->target.uid == b->target.uid && a->target.root == b->target.root &&
           a->target.mount_namespace == b->target.mount_namespace &&
           g_str_equal(a->file->path, b->file->path);
}

static void clear_opening(void *opening) {
    file_unref(((struct opening *)opening)->file);
}

static void unref_opening(void *opening) {
    g_rc_box_release_full(opening, clear_opening);
}

static bool share(const struct opening *finished, struct mapped_file *file) {
    const struct mapped_file *opened = finished->file;

    /* If that file has been opened again, the status is not its binary's. */
    if (!opened->module || opened->opened != finished->started || file_must_reopen(opened) ||
        clock_from_timespec(finished->status.st_ctim) > file->mapped + clock_wall_offset())
        return false;
    take_binary(file, opened);
    return true;
}

static void run_opening(void *data) {
    struct opening *opening = data;

    opening->fd = request_call(opening->request, opening->file->path, -1);
    if (opening->fd >= 0)
        fstat(opening->fd, &opening->status);
}

static void finish_opening(void *data) {
    struct opening *opening = data;
    struct mapped_file *file = opening->file;

    if (opening->fd >= 0) {
        file->module = module_get(opening->fd, &opening->status, file->path, &opening->target);
        file->state = file->module ? FILE_BINARY : FILE_REFUSED;
        file->user = quota_payer(opening->target.uid);
        file->opened = opening->started;
    } else if (opening->fd == -ENOEXEC || g_str_has_prefix(file->path, "/memfd:")) {
        file->state = FILE_GENERATED;
    } else {
        file->state = FILE_UNREADABLE;
        counters.events[EVENT_BINARIES_UNREADABLE]++;
    }
    for (guint i = 0; i < opening->waiting->len; i++) {
        struct mapped_file *other = opening->waiting->pdata[i];

        other->state = FILE_UNOPENED;
        other->alone = !share(opening, other);
        file_unref(other);
    }
    g_clear_pointer(&opening->waiting, g_ptr_array_unref);
    g_clear_pointer(&opening->request, g_free);
    unref_opening(opening);
}

static bool join(const struct opening *wanted) {
    const struct opening *latest = g_hash_table_lookup(openings, wanted);
    struct mapped_file *file = wanted->file;

    if (!latest || file->alone || !wanted->target.root || latest->started < file->mapped)
        return false;
    if (!latest->waiting)
        return share(latest, file);
    g_ptr_array_add(latest->waiting, file_ref(file));
    return true;
}

void file_open(struct mapped_file *file, const struct request *request) {
    struct opening wanted = {file, request->target, clock_now()};

    if (!file->inode) {
        file->module = module_get_vdso();
        file->state = FILE_BINARY;
        return;
    }
    openings = openings ?: g_hash_table_new_full(hash_opening, equal_openings, unref_opening, NULL);
    file->state = FILE_OPENING;
    if (join(&wanted))
        return;

    struct opening *opening = g_rc_box_dup(sizeof(wanted), &wanted);
    file_ref(file);
    opening->request = g_memdup2(request, sizeof(*request));
    opening->waiting = g_ptr_array_new();
    if (g_hash_table_size(openings) == OPENINGS_KEPT)
        g_hash_table_remove_all(openings);
    g_hash_table_add(openings, g_rc_box_acquire(opening));
    job_submit_for(opening->target.uid, run_opening, finish_opening, opening);
}
