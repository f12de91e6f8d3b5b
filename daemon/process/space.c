#include "daemon/process/space.h"

#include <errno.h>

#include "agents/libjitprof/alloc_mark.h"
#include "bpf/collector.h"
#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "lib/base/fd.h"

#define MAPPINGS_MAX (1U << COLLECTOR_RANGE_BITS)
#define REFUSAL_NS (30 * NS_PER_S)

enum file_state {
    FILE_UNOPENED,
    FILE_OPENING,
    FILE_BINARY,
    FILE_GENERATED, /* not ELF: a JIT's memfd, say */
    FILE_UNREADABLE,
    FILE_REFUSED, /* for now: its user is out of workers' time */
};

/* Counted. */
struct mapped_file {
    enum file_state state;
    char *path; /* a GRefString */
    uint64_t inode;
    uint64_t mapped; /* it was this file at that time */
    struct module *module;
    uid_t user; /* for whom it was opened, and when */
    uint64_t opened;
};

struct opening {
    struct mapped_file *file;
    struct request request;
    struct stat status;
    int fd;
};

static void clear_file(void *data) {
    struct mapped_file *file = data;

    g_ref_string_release(file->path);
    module_unref(file->module);
}

static struct mapped_file *ref_file(struct mapped_file *file) {
    return file ? g_rc_box_acquire(file) : NULL;
}

static void unref_file(struct mapped_file *file) {
    if (file)
        g_rc_box_release_full(file, clear_file);
}

static struct mapped_file *new_file(char *path, uint64_t inode, uint64_t mapped) {
    struct mapped_file file = {FILE_UNOPENED, path, inode, mapped};

    return g_rc_box_dup(sizeof(file), &file);
}

static void free_mapping(void *mapping) {
    unref_file(((struct mapping *)mapping)->file);
    g_free(mapping);
}

void space_clear(struct space *space) {
    span_map_clear(&space->mappings, free_mapping);
    g_clear_pointer(&space->last_file, unref_file);
}

bool space_prune(struct space *space, uint64_t since) {
    return span_map_prune(&space->mappings, (struct span_horizon){since, CLOCK_NEVER},
                          free_mapping);
}

/* Adds the part of `whole` between two addresses, if there is any. */
static void insert_part(struct space *space, const struct mapping *whole, uint64_t start,
                        uint64_t end) {
    if (start >= end)
        return;

    struct mapping *part = g_memdup2(whole, sizeof(*whole));
    part->offset += start - whole->span.start;
    part->span.start = start;
    part->span.end = end;
    part->span.died = CLOCK_NEVER;
    ref_file(part->file);
    span_map_insert(&space->mappings, &part->span);
}

/* Puts `new` in the gaps of its range. */
static bool fill(struct space *space, const struct mapping *new) {
    bool filled = false;

    for (uint64_t at = new->span.start; at < new->span.end;) {
        const struct span *next = span_map_next(&space->mappings, at);
        uint64_t end = next ? MIN(next->start, new->span.end) : new->span.end;

        filled |= at < end;
        insert_part(space, new, at, end);
        at = next ? next->end : end;
    }
    return filled;
}

static bool maps_alike(const struct mapping *a, const struct mapping *b) {
    if (!a->file || !b->file)
        return a->file == b->file;
    return a->file->inode == b->file->inode &&
           a->span.start - a->offset == b->span.start - b->offset;
}

/* A file may be rewritten between two mappings of it, so even its like is replaced, if asked. */
static bool vacate(struct space *space, const struct mapping *new, uint64_t time, bool like_too) {
    bool vacated = false;
    struct mapping *old;

    for (uint64_t at = new->span.start;
         (old = span_map_next(&space->mappings, at)) && old->span.start < new->span.end;) {
        at = old->span.end;
        if (old->span.born > time || (maps_alike(old, new) && !like_too))
            continue;
        span_map_retire(&space->mappings, &old->span, time);
        insert_part(space, old, old->span.start, new->span.start);
        insert_part(space, old, new->span.end, old->span.end);
        vacated = true;
    }
    return vacated;
}

static bool is_anonymous(const struct procfs_mapping *mapped) {
    return !mapped->inode ? strcmp(mapped->path, MODULE_VDSO) != 0
                          : g_str_has_prefix(mapped->path, "/dev/zero") ||
                                g_str_has_prefix(mapped->path, "/anon_hugepage") ||
                                g_str_has_prefix(mapped->path, "/SYSV");
}

/* Borrowed. Thousands of mappings of one memfd share a file, and so are looked into once. */
static struct mapped_file *file_of(struct space *space, const struct procfs_mapping *mapped,
                                   uint64_t time) {
    g_autofree char *path = procfs_strip_deleted(g_strdup(mapped->path));
    struct mapped_file *last = space->last_file;

    if (is_anonymous(mapped))
        return NULL;
    if (last && last->inode == mapped->inode && strcmp(last->path, path) == 0 &&
        (last->state == FILE_UNOPENED || last->state == FILE_GENERATED)) {
        last->mapped = time;
        return last;
    }
    unref_file(last);
    return space->last_file = new_file(g_ref_string_new(path), mapped->inode, time);
}

static bool add(struct space *space, const struct procfs_mapping *mapped, uint64_t time,
                bool witnessed) {
    if (span_map_count(&space->mappings) + 2 >= MAPPINGS_MAX) {
        /* Most are long unmapped. Start again from /proc. */
        const struct mapping everything = {span_new(0, UINT64_MAX, time)};

        counters.events[EVENT_MAPPINGS_OVER_LIMIT]++;
        space->known = false;
        return witnessed && vacate(space, &everything, time, true);
    }

    struct mapping new = {span_new(mapped->start, mapped->end, time), mapped->offset,
                          file_of(space, mapped, time)};
    bool is_binary = new.file &&new.file->state != FILE_GENERATED;
    bool vacated = vacate(space, &new, time, witnessed && is_binary);

    space->reports_allocations |= g_str_has_prefix(mapped->path, "/memfd:" ALLOC_MEMFD_NAME);
    if (!witnessed && !vacated)
        new.span.born = 0;
    return fill(space, &new);
}

bool space_add(struct space *space, const struct procfs_mapping *mapped, uint64_t time) {
    return add(space, mapped, time, true);
}

bool space_add_seen(struct space *space, const struct procfs_mapping *mapped, uint64_t time) {
    return add(space, mapped, time, false);
}

/* No file is shared: what one process fails to open, because it has gone, another may. */
void space_copy(struct space *to, const struct space *from, uint64_t time) {
    to->reports_allocations |= from->reports_allocations;
    for (const struct mapping *mapping = span_map_next(&from->mappings, 0); mapping;
         mapping = span_map_next(&from->mappings, mapping->span.end)) {
        const struct mapped_file *file = mapping->file;
        struct mapping copy = {span_new(mapping->span.start, mapping->span.end, 0),
                               mapping->offset};

        if (mapping->span.born > time)
            continue;
        if (file)
            copy.file = new_file(g_ref_string_acquire(file->path), file->inode, file->mapped);
        if (file && file->module) {
            copy.file->module = g_rc_box_acquire(file->module);
            copy.file->state = FILE_BINARY;
            copy.file->user = file->user;
        }
        fill(to, &copy);
        unref_file(copy.file);
    }
}

static bool must_reopen(const struct mapped_file *file) {
    if (file->state == FILE_REFUSED)
        return clock_now() > file->opened + REFUSAL_NS;
    return file->module &&
           (file->module->state == MODULE_EVICTED || !module_serves(file->module, file->user));
}

bool space_has_evicted(const struct space *space) {
    for (const struct mapping *mapping = span_map_next(&space->mappings, 0); mapping;
         mapping = span_map_next(&space->mappings, mapping->span.end))
        if (mapping->file && must_reopen(mapping->file))
            return true;
    return false;
}

static void run_opening(void *data) {
    struct opening *opening = data;

    opening->fd = request_call(&opening->request, opening->file->path, -1);
    if (opening->fd >= 0)
        fstat(opening->fd, &opening->status);
}

static void finish_opening(void *data) {
    g_autofree struct opening *opening = data;
    struct mapped_file *file = opening->file;

    if (opening->fd >= 0) {
        file->module =
            module_get(opening->fd, &opening->status, file->path, &opening->request.target);
        file->state = file->module ? FILE_BINARY : FILE_REFUSED;
        file->user = quota_payer(opening->request.target.uid);
        file->opened = clock_now();
    } else if (opening->fd == -ENOEXEC || g_str_has_prefix(file->path, "/memfd:")) {
        file->state = FILE_GENERATED;
    } else {
        file->state = FILE_UNREADABLE;
        counters.events[EVENT_BINARIES_UNREADABLE]++;
    }
    unref_file(file);
}

static void open_file(const struct mapping *mapping, const struct target *target) {
    struct mapped_file *file = mapping->file;

    if (!file->inode) {
        file->module = module_get_vdso();
        file->state = FILE_BINARY;
        return;
    }

    struct opening *opening = g_new0(struct opening, 1);
    opening->file = ref_file(file);
    opening->request = mapping_request(mapping, REQUEST_MAPPED, target);
    file->state = FILE_OPENING;
    job_submit_for(target->uid, run_opening, finish_opening, opening);
}

struct placement mapping_place(struct mapping *mapping, const struct target *target) {
    struct mapped_file *file = mapping->file;
    uint64_t address;

    if (!file || file->state == FILE_GENERATED)
        return (struct placement){UNWIND_PLACE_GENERATED};
    if (must_reopen(file)) {
        g_clear_pointer(&file->module, module_unref);
        file->state = FILE_UNOPENED;
    }
    if (file->state == FILE_UNOPENED && target)
        open_file(mapping, target);

    if (file->state == FILE_UNREADABLE || file->state == FILE_REFUSED ||
        (file->module && file->module->state == MODULE_FAILED))
        return (struct placement){UNWIND_PLACE_UNREADABLE};
    if (!file->module || file->module->state == MODULE_LOADING)
        return (struct placement){UNWIND_PLACE_PENDING};
    if (!binary_address_of(file->module->binary, mapping->offset,
                           mapping->span.end - mapping->span.start, &address))
        return (struct placement){UNWIND_PLACE_GENERATED};
    return (struct placement){UNWIND_PLACE_NATIVE, file->module, mapping->span.start - address};
}

uint64_t space_main_bias(const struct space *space, const struct mapping *placed) {
    const struct mapping *largest = placed;
    uint64_t address = 0;

    for (const struct mapping *each = span_map_next(&space->mappings, 0); each;
         each = span_map_next(&space->mappings, each->span.end))
        if (mapping_inode(each) == mapping_inode(placed) &&
            g_str_equal(mapping_path(each), mapping_path(placed)) &&
            each->span.end - each->span.start > largest->span.end - largest->span.start)
            largest = each;
    binary_address_of(placed->file->module->binary, largest->offset,
                      largest->span.end - largest->span.start, &address);
    return largest->span.start - address;
}

const char *mapping_path(const struct mapping *mapping) {
    return mapping->file ? mapping->file->path : "";
}

uint64_t mapping_inode(const struct mapping *mapping) {
    return mapping->file ? mapping->file->inode : 0;
}

struct request mapping_request(const struct mapping *mapping, enum request_kind kind,
                               const struct target *target) {
    return (struct request){kind,
                            *target,
                            .start = mapping->span.start,
                            .end = mapping->span.end,
                            .inode = mapping->file->inode,
                            .mapped_wall_ns = mapping->file->mapped + clock_wall_offset()};
}
