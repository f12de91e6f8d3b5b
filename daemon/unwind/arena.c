#include "daemon/unwind/arena.h"

#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bpf/collector.h"

#define ALIGNMENT 64U

static struct {
    int fd;
    GArray *holes;    /* in order, and never adjacent */
    GArray *released; /* the first n_cooled may be reused */
    guint n_cooled;
    guint epoch;
} arena;

#define HOLE(i) (&g_array_index(arena.holes, struct arena_block, i))

void arena_init(int map_fd) {
    /* Offset 0 means none, and the collector reads a little past the end of a table. */
    struct arena_block all = {ALIGNMENT, COLLECTOR_ARENA_SIZE - 2 * ALIGNMENT};

    arena.fd = map_fd;
    arena.holes = g_array_new(FALSE, FALSE, sizeof(struct arena_block));
    arena.released = g_array_new(FALSE, FALSE, sizeof(struct arena_block));
    g_array_append_val(arena.holes, all);
}

/* The kernel fills a mapping in at once, so one that stayed would count twice in our memory. */
static gboolean copy_in(uint32_t offset, const void *data, size_t size) {
    size_t lead = offset % (size_t)getpagesize();
    char *window = mmap(NULL, lead + size, PROT_READ | PROT_WRITE, MAP_SHARED, arena.fd,
                        (off_t)(offset - lead));

    if (window == MAP_FAILED)
        return FALSE;
    memcpy(window + lead, data, size);
    munmap(window, lead + size);
    return TRUE;
}

static size_t round_up(size_t size) {
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Root has no limit, since its processes serve everyone. */
static bool pay(struct charge *charge, uid_t uid, size_t size) {
    return uid == 0 || quota_set(charge, uid, QUOTA_TABLE_BYTES, round_up(size));
}

bool arena_is_past_share(uid_t uid, size_t size) {
    __attribute__((cleanup(quota_refund))) struct charge trial = {0};

    return !pay(&trial, uid, size);
}

struct arena_block arena_put(uid_t uid, const void *data, size_t size) {
    size_t rounded = round_up(size);
    struct charge charge = {0};

    if (!pay(&charge, uid, size))
        return (struct arena_block){0};
    for (guint i = 0; i < arena.holes->len; i++) {
        struct arena_block block = {HOLE(i)->offset, (uint32_t)rounded, charge};

        if (HOLE(i)->size < rounded)
            continue;
        if (!copy_in(block.offset, data, size))
            break;
        HOLE(i)->offset += block.size;
        HOLE(i)->size -= block.size;
        if (!HOLE(i)->size)
            g_array_remove_index(arena.holes, i);
        return block;
    }
    quota_refund(&charge);
    return (struct arena_block){0};
}

void arena_release(struct arena_block *block) {
    quota_refund(&block->charge);
    if (block->size)
        g_array_append_vals(arena.released, block, 1);
    *block = (struct arena_block){0};
}

static int by_offset(const void *a, const void *b) {
    return (int)((const struct arena_block *)a)->offset -
           (int)((const struct arena_block *)b)->offset;
}

const void *arena_map(void) {
    void *bytes = mmap(NULL, COLLECTOR_ARENA_SIZE, PROT_READ, MAP_SHARED, arena.fd, 0);

    return bytes == MAP_FAILED ? NULL : bytes;
}

void arena_unmap(const void *bytes) {
    munmap((void *)bytes, COLLECTOR_ARENA_SIZE);
}

uint32_t arena_epoch(void) {
    return g_atomic_int_get(&arena.epoch);
}

void arena_recycle(void) {
    g_atomic_int_inc(&arena.epoch);
    if (arena.n_cooled) {
        guint kept = 0;

        g_array_append_vals(arena.holes, arena.released->data, arena.n_cooled);
        g_array_remove_range(arena.released, 0, arena.n_cooled);
        g_array_sort(arena.holes, by_offset);
        for (guint i = 1; i < arena.holes->len; i++) {
            if (HOLE(kept)->offset + HOLE(kept)->size == HOLE(i)->offset)
                HOLE(kept)->size += HOLE(i)->size;
            else
                *HOLE(++kept) = *HOLE(i);
        }
        g_array_set_size(arena.holes, kept + 1);
    }
    arena.n_cooled = arena.released->len;
}
