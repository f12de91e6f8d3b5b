/* Start-up: fills the ring from the names in the store's directory. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/store/ring.h"
#include "lib/base/fd.h"

/* Adds the names in a directory to `names`. */
static int list(int dir_fd, const char *path, GPtrArray *names) {
    auto_close int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);

    if (!directory)
        return -errno;
    fd_take(&fd);
    for (const struct dirent *item; (item = readdir(directory));)
        if (!g_str_equal(item->d_name, ".") && !g_str_equal(item->d_name, ".."))
            g_ptr_array_add(names, g_strdup(item->d_name));
    closedir(directory);
    return 0;
}

/* Returns false if the file is none of this release's. */
static bool add_segment(struct ring *ring, uid_t owner, const char *name) {
    struct entry entry = {.owner = owner};

    if (!entry_parse_name(&entry, name))
        return false;

    struct entry *twin = ring_find(ring, entry.serial);
    if (twin && (twin->owner != owner || twin->generation == entry.generation))
        return false;

    ring->n_salvaged += entry.state == ENTRY_OPEN;
    /* A crash in a rewrite leaves a new file that is unfinished, or an old one that is replaced. */
    if (entry.state == ENTRY_NEW || (twin && twin->generation > entry.generation) ||
        (entry.state == ENTRY_OPEN && entry_salvage(ring->dir_fd, &entry) == -ENODATA)) {
        entry_remove(ring->dir_fd, &entry);
        return true;
    }
    if (twin)
        ring_remove(ring, twin);
    ring_add(ring, &entry);
    return true;
}

static void add_foreign(struct ring *ring, uid_t owner, const char *name, uint64_t *serial) {
    struct entry entry = {.owner = owner};

    if (entry_parse_side_name(&entry, name)) {
        const struct entry *segment = ring_find(ring, entry.serial);

        if (segment && segment->owner == owner && segment->generation == entry.generation)
            return;
    }

    /* The lowest serials that are free, so that these files are the first to be evicted. */
    do
        ++*serial;
    while (ring_find(ring, *serial));
    entry = (struct entry){
        .serial = *serial, .owner = owner, .state = ENTRY_FOREIGN, .foreign_name = (char *)name};
    if (faccessat(ring->dir_fd, entry_path(&entry).text, F_OK, 0) == 0) {
        entry.foreign_name = g_strdup(name);
        ring_add(ring, &entry);
    }
}

static int scan_user(struct ring *ring, uid_t owner, uint64_t *foreign_serial) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    int result = list(ring->dir_fd, entry_directory(owner).text, names);

    for (guint i = 0; i < names->len; i++)
        if (!add_segment(ring, owner, names->pdata[i]))
            g_ptr_array_add(others, names->pdata[i]);
    for (guint i = 0; i < others->len; i++)
        add_foreign(ring, owner, others->pdata[i], foreign_serial);
    unlinkat(ring->dir_fd, entry_directory(owner).text, AT_REMOVEDIR); /* if it is empty */
    return result == -ENOTDIR ? 0 : result;
}

int ring_scan(struct ring *ring) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    uint64_t foreign_serial = 0;
    int result = list(ring->dir_fd, ".", names);

    for (guint i = 0; i < names->len && result == 0; i++) {
        uid_t owner = (uid_t)g_ascii_strtoull(names->pdata[i], NULL, 10);

        if (g_str_equal(entry_directory(owner).text, names->pdata[i]))
            result = scan_user(ring, owner, &foreign_serial);
    }
    return result;
}
