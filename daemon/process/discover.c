#include "daemon/process/discover.h"

#include <errno.h>
#include <sys/stat.h>

#include "daemon/engine/job.h"
#include "daemon/engine/steps.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"

#define LEADS_MAX 16
#define JITDUMP_PID_OFFSET 20

static void clear_lead(void *data) {
    struct lead *lead = data;

    job_release(lead->sender, &lead->fd);
    g_free(lead->path);
    quota_refund(&lead->charge);
}

static GArray *new_leads(void) {
    GArray *leads = g_array_new(FALSE, FALSE, sizeof(struct lead));

    g_array_set_clear_func(leads, clear_lead);
    return leads;
}

void discover_add_lead(GArray **leads, const struct procfs_mapping *mapped) {
    g_autofree char *path = procfs_strip_deleted(g_strdup(mapped->path));

    if (strcmp(path, "/memfd:" REGISTRY_MEMFD_NAME) != 0 && !request_may_be_dump(path))
        return;
    *leads = *leads ?: new_leads();
    if ((*leads)->len < LEADS_MAX) {
        struct lead lead = {-1, mapped->start, mapped->end, mapped->inode, g_steal_pointer(&path)};

        g_array_append_val(*leads, lead);
    }
}

/* When the process, rather than this image of it, began. */
static uint64_t process_start(const struct discovery *discovery) {
    uint64_t now = clock_now();
    uint64_t since_boot = discovery->target.start_ns;
    uint64_t suspended = clock_read(CLOCK_BOOTTIME) - now;

    if (!since_boot || since_boot == TARGET_GONE)
        return discovery->image_start;
    return since_boot - MIN(since_boot, suspended);
}

/* A map that may be an earlier process's counts as one: no name is better than a wrong one. */
static bool is_stale(const struct discovery *discovery, const struct stat *map) {
    uint64_t since_boot = discovery->target.start_ns;
    int64_t start = (int64_t)discovery->image_start;

    if (!start && (!since_boot || since_boot == TARGET_GONE))
        return false;
    steps_look();
    return !steps_written_since(clock_from_timespec(map->st_mtim),
                                start ?: steps_from_boot(since_boot));
}

static bool is_followed(const struct discovery *discovery, uint64_t inode) {
    for (guint i = 0; i < discovery->inodes->len; i++)
        if (g_array_index(discovery->inodes, uint64_t, i) == inode)
            return true;
    return false;
}

/* A child keeps its parent's dump mapped and open, while the parent goes on writing. */
static bool is_inherited_dump(int fd, const struct target *target) {
    uint32_t writer = 0;

    fd_read_at(fd, &writer, sizeof(writer), JITDUMP_PID_OFFSET);
    return writer && (pid_t)writer != target->inner_pid;
}

static int ask(const struct discovery *discovery, enum request_kind kind, const char *path) {
    return request_call(&(struct request){kind, discovery->target}, path, discovery->tmp);
}

static void note_heap(void *heap, const struct procfs_mapping *mapping) {
    if (!*(uint64_t *)heap && strcmp(mapping->path, "[heap]") == 0)
        *(uint64_t *)heap = mapping->start;
}

static void read_ahead(const struct discovery *discovery, struct source *map) {
    uint64_t heap = 0;

    procfs_each_mapping(ask(discovery, REQUEST_PROC, "maps"), note_heap, &heap);
    if (heap)
        perfmap_read_ahead(map, ask(discovery, REQUEST_PROC, "mem"), heap);
}

/* Takes over `fd`, which may be -errno. `own` says that this image was seen to map it. */
static void follow(struct discovery *discovery, int fd, bool is_perf_map, bool own) {
    auto_close int owned = fd;
    struct stat file;

    if (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) || is_followed(discovery, file.st_ino))
        return;

    struct found found = {.inode = file.st_ino, .writer = file.st_uid, .until = CLOCK_NEVER};
    if (is_perf_map) {
        found.kind = FEED_PERF_MAP;
        found.source = perfmap_source_new(fd_take(&owned),
                                          is_stale(discovery, &file) ? (uint64_t)file.st_size : 0);
        if (perfmap_may_be_buffered((uint64_t)file.st_size))
            read_ahead(discovery, found.source);
    } else if (registry_recognise(fd)) {
        found.kind = FEED_REGISTRY;
        found.writer = file.st_nlink ? file.st_uid : 0;
        found.source = registry_source_new(fd_take(&owned), process_start(discovery));
    } else if (jitdump_recognise(fd)) {
        found.kind = FEED_JITDUMP;
        if (!own && is_inherited_dump(fd, &discovery->target))
            found.until = process_start(discovery);
        found.source = jitdump_source_new(fd_take(&owned));
    } else {
        return;
    }
    g_array_append_val(discovery->inodes, found.inode);
    g_array_append_val(discovery->found, found);
}

static void follow_leads(struct discovery *discovery, GArray *leads, bool own) {
    for (guint i = 0; leads && i < leads->len; i++) {
        struct lead *lead = &g_array_index(leads, struct lead, i);
        struct request request = {REQUEST_MAPPED, discovery->target, .start = lead->start,
                                  .end = lead->end, .inode = lead->inode};

        if (lead->fd < 0 && !is_followed(discovery, lead->inode))
            lead->fd = request_call(&request, lead->path, -1);
        follow(discovery, fd_take(&lead->fd), false, own);
    }
}

static void consider_mapping(void *leads, const struct procfs_mapping *mapping) {
    discover_add_lead(leads, mapping);
}

void discover(struct discovery *discovery) {
    follow_leads(discovery, discovery->leads, true);

    if (discovery->probe && discovery->tmp < 0)
        discovery->tmp = MAX(ask(discovery, REQUEST_TMP, ""), -1);
    if (discovery->probe && discovery->tmp >= 0) {
        int fd = ask(discovery, REQUEST_PERF_MAP, "");

        discovery->refused_map = fd == -EPERM;
        follow(discovery, fd, true, true);
    }

    if (discovery->search) {
        g_autoptr(GArray) leads = NULL;

        procfs_each_mapping(ask(discovery, REQUEST_PROC, "maps"), consider_mapping, &leads);
        follow_leads(discovery, leads, false);
        follow(discovery, ask(discovery, REQUEST_OPEN_DUMP, ""), false, false);
    }
}
