#include "daemon/unwind/publish.h"

#include <bpf/bpf.h>

#include "bpf/collector.skel.h"
#include "daemon/engine/counters.h"
#include "daemon/runtime/runtime.h"

/* A process whose code keeps changing may take this fraction of a CPU to publish. */
#define DUTY_CYCLE 50
#define IDLE_NS (300 * NS_PER_S)
#define RANGES_MAX (1U << COLLECTOR_RANGE_BITS)

struct listing {
    uid_t uid;
    GArray *ranges;
    GPtrArray *spans;   /* those whose tables are in it */
    GHashTable *tables; /* of generated code, which often has equal ones, to their offsets */
    GArray *blocks;
};

static int processes_fd;

void publish_init(const struct grant *grant) {
    processes_fd = bpf_map__fd(grant->collector->maps.processes);
}

static void add_range(struct listing *listing, struct collector_range range) {
    GArray *ranges = listing->ranges;
    struct collector_range *last =
        ranges->len ? &g_array_index(ranges, struct collector_range, ranges->len - 1) : NULL;

    if (range.start >= range.end)
        return;
    if (last && last->end == range.start && last->place == range.place && !last->table &&
        !range.table)
        last->end = range.end;
    else if (ranges->len < RANGES_MAX)
        g_array_append_val(ranges, range);
}

static void add_plain(struct listing *listing, uint64_t start, uint64_t end,
                      enum unwind_place place) {
    add_range(listing, (struct collector_range){start, end, .place = place});
}

static void add_tabled(struct listing *listing, struct span *span, struct collector_range range) {
    if (!range.table)
        range.place = UNWIND_PLACE_PENDING;
    else
        g_ptr_array_add(listing->spans, span);
    add_range(listing, range);
}

static uint32_t place_table(struct listing *listing, GBytes *table) {
    uint32_t offset = GPOINTER_TO_UINT(g_hash_table_lookup(listing->tables, table));

    if (!offset) {
        struct arena_block block =
            arena_put(listing->uid, g_bytes_get_data(table, NULL), g_bytes_get_size(table));

        offset = block.offset;
        g_array_append_val(listing->blocks, block);
        g_hash_table_insert(listing->tables, table, GUINT_TO_POINTER(offset));
    }
    return offset;
}

/*
 * Where some code needs a rule, the frame pointer is no safe guess for code that we have not heard
 * of yet. So only regions that stacks have been through are listed, and the rest is pending,
 * unless the runtime is one whose rules are rare exceptions.
 */
static void add_regions(struct listing *listing, const struct process *process,
                        const struct span *within, guint *next) {
    const GArray *walked = process->published.walked;
    uint64_t at = within->start;
    bool framed = process->runtime && process->runtime->frame_pointers;
    int unlisted = framed ? UNWIND_PLACE_GENERATED : UNWIND_PLACE_PENDING;

    for (; walked && *next < walked->len; ++*next) {
        uint64_t address = g_array_index(walked, uint64_t, *next);
        if (address >= within->end)
            break;

        struct region *region =
            address < at ? NULL : codemap_find(&process->code, address, CLOCK_NEVER, NULL);
        if (!region)
            continue;

        uint64_t start = MAX(at, region->span.start);
        add_plain(listing, at, start, unlisted);
        at = MIN(within->end, region->span.end);
        if (region->code->unwind)
            add_tabled(listing, &region->span,
                       (struct collector_range){start, at, region->span.start,
                                                place_table(listing, region->code->unwind),
                                                UNWIND_PLACE_GENERATED});
        else
            add_plain(listing, start, at, UNWIND_PLACE_GENERATED);
    }
    add_plain(listing, at, within->end, unlisted);
}

static int by_address(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Keeps one address for each region that is still there. */
static void tidy_walked(struct process *process) {
    GArray *walked = process->published.walked;
    const struct region *last = NULL;
    guint kept = 0;

    if (!walked)
        return;
    g_array_sort(walked, by_address);
    for (guint i = 0; i < walked->len; i++) {
        uint64_t address = g_array_index(walked, uint64_t, i);
        const struct region *region = codemap_find(&process->code, address, CLOCK_NEVER, NULL);

        if (region && region != last)
            g_array_index(walked, uint64_t, kept++) = address;
        last = region;
    }
    g_array_set_size(walked, kept);
}

/*
 * A walk that stalls in a new page of code loses its runtime's names from there on. So the room
 * that such code grows into is listed in advance. The resolver catches a wrong guess.
 */
static uint64_t end_with_growth(struct process *process, const struct span *span) {
    const struct span *next = span_map_next(&process->space.mappings, span->end);
    uint64_t growth = process->reader.state == READER_OPEN ? process->reader.ops->code_growth : 0;

    return MIN(span->end + growth, next ? next->start : UINT64_MAX);
}

static void list_ranges(struct listing *listing, struct process *process) {
    bool has_rules = codemap_has_rules(&process->code);
    guint next_walked = 0;

    tidy_walked(process);
    for (struct mapping *mapping = span_map_next(&process->space.mappings, 0); mapping;
         mapping = span_map_next(&process->space.mappings, mapping->span.end)) {
        /* Files wait until a stack reaches them. The vDSO needs no opening. */
        struct placement found =
            mapping_place(mapping, mapping_inode(mapping) ? NULL : &process->target);
        struct span *span = &mapping->span;

        if (found.place == UNWIND_PLACE_NATIVE)
            add_tabled(listing, span,
                       (struct collector_range){
                           span->start, span->end, found.bias + found.module->binary->unwind_base,
                           module_publish(found.module, listing->uid), found.place});
        else if (found.place == UNWIND_PLACE_GENERATED && has_rules)
            add_regions(listing, process, span, &next_walked);
        else if (found.place == UNWIND_PLACE_GENERATED)
            add_plain(listing, span->start, end_with_growth(process, span), found.place);
        else
            add_plain(listing, span->start, span->end, found.place);
    }
}

static void release_block(void *block) {
    arena_release(block);
}

static void replace_blocks(struct process *process, GArray *blocks) {
    g_clear_pointer(&process->published.blocks, g_array_unref);
    process->published.blocks = blocks;
}

void publish_process(struct process *process) {
    uint64_t started = clock_now();

    if (!process->published.wanted || started < process->published.not_before ||
        !process->identified || process->ended != CLOCK_NEVER || !process->space.known ||
        process_has_gone(process, false))
        return;

    uint64_t cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct collector_range));
    g_autoptr(GPtrArray) spans = g_ptr_array_new();
    g_autoptr(GHashTable) tables = g_hash_table_new(g_bytes_hash, g_bytes_equal);
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(struct arena_block));
    g_array_set_clear_func(blocks, release_block);
    list_ranges(&(struct listing){process->target.uid, ranges, spans, tables, blocks}, process);

    struct arena_block list =
        arena_put(process->target.uid, ranges->data, ranges->len * sizeof(struct collector_range));
    struct collector_process entry = {process->target.start_ns, process->exec_count, list.offset,
                                      ranges->len};
    if (process->reader.state == READER_OPEN) {
        entry.runtime = process->reader.ops->id;
        entry.layout = *process->reader.layout;
    }

    uint64_t listed = clock_now();
    g_array_append_val(blocks, list);
    replace_blocks(process, blocks);
    if (list.size &&
        bpf_map_update_elem(processes_fd, &process->target.pid, &entry, BPF_ANY) == 0) {
        for (guint i = 0; i < spans->len; i++) {
            struct span *span = spans->pdata[i];

            span->published = MIN(span->published, listed);
        }
    } else {
        counters.events[EVENT_TABLES_NOT_IN_KERNEL]++;
        publish_withdraw(process);
    }

    process->published.wanted = false;
    process->published.not_before =
        started + (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu) * DUTY_CYCLE;
}

void publish_withdraw(struct process *process) {
    if (process->published.blocks)
        bpf_map_delete_elem(processes_fd, &process->target.pid);
    replace_blocks(process, NULL);
}

void publish_review(struct process *process) {
    if (!process->published.blocks)
        return;
    /* One that is read from outside stays: its next sample would be without names. */
    if (process->reader.state != READER_OPEN &&
        process->backlog.latest_sample + IDLE_NS < clock_now()) {
        publish_withdraw(process);
    } else if (space_has_evicted(&process->space)) {
        publish_withdraw(process);
        process->other_stamp = process_new_stamp();
        process->published.wanted = true;
        publish_process(process);
    }
}
