#include "daemon/sampler/sideband.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include "daemon/engine/counters.h"
#include "daemon/process/tracker.h"
#include "daemon/sampler/recording.h"
#include "lib/base/cursor.h"

#define RING_MASK (GRANT_SIDEBAND_SIZE - 1)

/* One CPU's buffer, with the time of its next record, or CLOCK_NEVER. */
struct ring {
    struct perf_event_mmap_page *page;
    uint64_t head;
    uint64_t tail;
    uint64_t time;
};

static GArray *rings;

void sideband_init(const struct grant *grant) {
    rings = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct ring)), grant->cpus->len);
    for (guint i = 0; i < grant->cpus->len; i++)
        sideband_use_ring(i, g_array_index(grant->cpus, struct grant_cpu, i).ring);
}

void sideband_use_ring(unsigned cpu, void *ring) {
    g_array_index(rings, struct ring, cpu) = (struct ring){ring};
}

static void copy_out(const struct ring *ring, uint64_t position, void *to, size_t size) {
    const char *data = (const char *)ring->page + getpagesize();
    size_t first = MIN(size, GRANT_SIDEBAND_SIZE - (position & RING_MASK));

    memcpy(mempcpy(to, data + (position & RING_MASK), first), data, size - first);
}

static struct perf_event_header next_header(const struct ring *ring) {
    struct perf_event_header header;

    copy_out(ring, ring->tail, &header, sizeof(header));
    return header;
}

/* Every record ends with its time. */
static void peek(struct ring *ring) {
    ring->time = CLOCK_NEVER;
    if (ring->tail < ring->head)
        copy_out(ring, ring->tail + next_header(ring).size - sizeof(ring->time), &ring->time,
                 sizeof(ring->time));
}

static void apply_mapping(pid_t pid, struct cursor *record, uint64_t time) {
    struct procfs_mapping mapped = {.executable = true};

    cursor_u32(record); /* thread */
    mapped.start = cursor_u64(record);
    mapped.end = mapped.start + cursor_u64(record);
    mapped.offset = cursor_u64(record);

    uint32_t major = cursor_u32(record);
    mapped.device = makedev(major, cursor_u32(record));
    mapped.inode = cursor_u64(record);
    cursor_u64(record); /* inode generation */
    cursor_u64(record); /* protection and flags */
    mapped.path = cursor_string(record);
    tracker_map(pid, &mapped, time);
}

static void apply(struct perf_event_header header, struct cursor *record, uint64_t time) {
    if (header.type == PERF_RECORD_LOST) {
        cursor_u64(record); /* event id */
        counters.events[EVENT_PROCESS_RECORDS_LOST] += cursor_u64(record);
        tracker_lose_track();
        return;
    }

    pid_t pid = (pid_t)cursor_u32(record);
    if (pid <= 0) /* outside our namespace */
        return;
    if (header.type == PERF_RECORD_MMAP2) {
        apply_mapping(pid, record, time);
    } else if (header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        tracker_exec(pid, time);
        recording_note_exec(pid);
    } else if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) {
        pid_t parent = (pid_t)cursor_u32(record);

        if ((pid_t)cursor_u32(record) != pid) /* just a thread */
            return;
        if (header.type == PERF_RECORD_FORK)
            tracker_fork(parent, pid, time);
        else
            tracker_exit(pid);
    }
}

static struct ring *earliest(GPtrArray *busy, uint64_t until) {
    struct ring *found = NULL;

    for (guint i = 0; i < busy->len; i++) {
        struct ring *ring = busy->pdata[i];

        if (ring->time <= until && (!found || ring->time < found->time))
            found = ring;
    }
    return found;
}

void sideband_drain(void) {
    /* Whatever led to a record from before now is in some buffer by the time we look. */
    uint64_t now = clock_now();
    g_autoptr(GPtrArray) busy = g_ptr_array_new();
    static char bytes[UINT16_MAX];

    for (guint i = 0; i < rings->len; i++) {
        struct ring *ring = &g_array_index(rings, struct ring, i);

        if (!ring->page)
            continue;
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        peek(ring);
        if (ring->time <= now)
            g_ptr_array_add(busy, ring);
    }

    for (struct ring *ring; (ring = earliest(busy, now));) {
        struct perf_event_header header = next_header(ring);
        struct cursor record = cursor_over(bytes, header.size - sizeof(header));

        copy_out(ring, ring->tail + sizeof(header), bytes, record.size);
        apply(header, &record, ring->time);
        ring->tail += header.size;
        __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
        peek(ring);
    }
}
