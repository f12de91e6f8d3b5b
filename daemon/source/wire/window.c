/*
 * A read may copy its bytes in any order, so a word that vouches for others (a stamp, the
 * generation) is taken from one read, and those others from a later one.
 */
#include "daemon/source/wire/window.h"

#include <errno.h>
#include <glib.h>

#include "lib/base/cursor.h"
#include "lib/base/fd.h"

#define WINDOW_SIZE (UINT64_C(64) << 10) /* unless an entry needs more */

static int read_exactly(int fd, void *data, size_t size, uint64_t offset) {
    ssize_t n = fd_read_at(fd, data, size, offset);

    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* a system call need not keep loads in order */
    if (n < 0)
        return (int)n;
    return (size_t)n == size ? 0 : -EIO;
}

static bool is_sound(const struct registry_header *header) {
    struct registry_checkpoint checkpoint = registry_checkpoint(header);
    uint64_t size = header->ring_size;

    return header->magic == REGISTRY_MAGIC && size >= REGISTRY_ALIGN && size <= REGISTRY_RING_MAX &&
           (size & (size - 1)) == 0 && header->tail <= checkpoint.base &&
           checkpoint.base <= checkpoint.carried_end && checkpoint.carried_end <= header->head &&
           header->head - header->tail <= size && header->head <= INT64_MAX &&
           (checkpoint.base | checkpoint.carried_end | header->head) % REGISTRY_ALIGN == 0;
}

int window_read_header(int fd, struct registry_header *header) {
    struct registry_header before, after;
    int error = read_exactly(fd, &before, sizeof(before), 0)
                    ?: read_exactly(fd, header, sizeof(*header), 0)
                           ?: read_exactly(fd, &after, sizeof(after), 0);

    if (error)
        return error;
    if (before.generation != after.generation || before.tail != after.tail)
        return -EAGAIN;
    return is_sound(header) ? 0 : -EPROTO;
}

struct window window_over(int fd, const struct registry_header *header) {
    return (struct window){.fd = fd, .ring_size = header->ring_size, .salt = header->salt};
}

void window_clear(struct window *window) {
    g_clear_pointer(&window->copies, g_free);
}

/* Makes the window hold `needed` bytes from `position`. */
static int cover(struct window *window, uint64_t position, uint64_t needed, uint64_t end) {
    uint64_t offset = position & (window->ring_size - 1);
    uint64_t available = MIN(end - position, window->ring_size - offset);
    uint64_t tail;

    if (needed > available)
        return -EBADMSG;
    if (position >= window->position && position + needed <= window->position + window->size)
        return 0;

    size_t size = MIN(MAX(needed, WINDOW_SIZE), available);
    window_clear(window);
    window->copies = g_malloc(2 * size);
    window->size = 0;
    window->bytes_read += size;
    offset += REGISTRY_RING_OFFSET;
    int error = read_exactly(window->fd, window->copies, size, offset)
                    ?: read_exactly(window->fd, window->copies + size, size, offset)
                           ?: read_exactly(window->fd, &tail, sizeof(tail),
                                           offsetof(struct registry_header, tail));
    if (error)
        return error;
    if (tail > position)
        return -ESTALE;
    window->position = position;
    window->size = size;
    return 0;
}

enum copy {
    EARLIER,
    LATER,
};

static struct cursor view(const struct window *window, enum copy copy, uint64_t position) {
    struct cursor cursor = cursor_over(window->copies + copy * window->size, window->size);

    cursor_seek(&cursor, position - window->position);
    return cursor;
}

int window_entry(struct window *window, uint64_t position, uint64_t end,
                 struct window_entry *entry) {
    const size_t record_offset = offsetof(struct registry_entry, record);

    *entry = (struct window_entry){.size = REGISTRY_ALIGN};
    int error = cover(window, position, record_offset, end);
    if (error)
        return error;
    struct cursor stamp = view(window, EARLIER, position);
    entry->kind = registry_stamp_kind(window->salt, position, cursor_u64(&stamp));
    if (entry->kind == REGISTRY_GAP)
        return 0;

    error = cover(window, position, sizeof(struct registry_entry), end);
    if (error)
        return error;
    struct cursor size =
        view(window, LATER, position + offsetof(struct registry_entry, record.size));
    entry->record_size = cursor_u32(&size);

    if (entry->kind != REGISTRY_PADDING) {
        if (entry->record_size > JITPROF_WIRE_RECORD_MAX)
            return -EBADMSG;
        error = cover(window, position, registry_entry_size(entry->record_size), end);
        if (error)
            return error;
        struct cursor record = view(window, LATER, position + record_offset);
        entry->record = cursor_bytes(&record, entry->record_size);
    }
    entry->size = registry_entry_size(entry->record_size);
    return 0;
}
