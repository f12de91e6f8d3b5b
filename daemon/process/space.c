#include "daemon/process/space.h"

#include "agents/libjitprof/alloc_mark.h"
#include "bpf/collector.h"
#include "daemon/engine/counters.h"
#include "daemon/process/file.h"
#include "lib/base/clock.h"

#define MAPPINGS_MAX (1U << COLLECTOR_RANGE_BITS)

static void free_mapping(void *mapping) {
    file_unref(((struct mapping *)mapping)->file);
    g_free(mapping);
}

void space_clear(struct space *space) {
    span_map_clear(&space->mappings, free_mapping);
    g_clear_pointer(&space->last_file, file_unref);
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
    file_ref(part->file);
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
    file_unref(last);
    return space->last_file = file_new(g_ref_string_new(path), mapped->device, mapped->inode, time);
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

void space_copy(struct space *to, const struct space *from, uint64_t time) {
    to->reports_allocations |= from->reports_allocations;
    for (const struct mapping *mapping = span_map_next(&from->mappings, 0); mapping;
         mapping = span_map_next(&from->mappings, mapping->span.end)) {
        struct mapping copy = {span_new(mapping->span.start, mapping->span.end, 0),
                               mapping->offset};

        if (mapping->span.born > time)
            continue;
        copy.file = mapping->file ? file_inherit(mapping->file) : NULL;
        fill(to, &copy);
        file_unref(copy.file);
    }
}

bool space_has_evicted(const struct space *space) {
    for (const struct mapping *mapping = span_map_next(&space->mappings, 0); mapping;
         mapping = span_map_next(&space->mappings, mapping->span.end))
        if (mapping->file && file_must_reopen(mapping->file))
            return true;
    return false;
}

struct placement mapping_place(struct mapping *mapping, const struct target *target) {
    struct mapped_file *file = mapping->file;
    uint64_t address;

    if (!file || file->state == FILE_GENERATED)
        return (struct placement){UNWIND_PLACE_GENERATED};
    if (file_must_reopen(file)) {
        g_clear_pointer(&file->module, module_unref);
        file->state = FILE_UNOPENED;
    }
    if (file->state == FILE_UNOPENED && target) {
        struct request request = mapping_request(mapping, REQUEST_MAPPED, target);

        file_open(file, &request);
    }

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
