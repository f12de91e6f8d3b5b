#include "client/query/query.h"

#include <errno.h>

#define MEMO_SLOTS_MIN (1 << 16)
#define MEMO_SPREAD UINT32_C(0x9e3779b1) /* 2^32 over the golden ratio */

const char *const query_by_names[] = {
    [QUERY_BY_OWNER] = "owner",   [QUERY_BY_LINE] = "line",     [QUERY_BY_MODULE] = "module",
    [QUERY_BY_TIER] = "tier",     [QUERY_BY_THREAD] = "thread", [QUERY_BY_PROCESS] = "process",
    [QUERY_BY_CGROUP] = "cgroup", [QUERY_STACKS] = NULL,
};

/* The node that a stack became below the node `top`. */
struct memo {
    uint32_t top;
    uint32_t process; /* whose source maps were applied, or 0 */
    uint32_t node;    /* 0 in an empty slot */
};

struct known_frame {
    uint32_t entry;   /* plus one */
    uint32_t process; /* the only one that it holds for, or 0 for all */
};

struct translation {
    uint32_t process; /* of the sample in hand, if source maps are applied; otherwise 0 */

    /* Entries by the segment's id, plus one, so that 0 is not yet known. */
    GArray *frames; /* of struct known_frame */
    GArray *threads;
    uint32_t marks[PROFILE_END_COUNT];

    /*
     * Processes share stacks, but each needs nodes of its own. So this is a cache with a slot for
     * every stack, in which each `top` starts at a different place.
     */
    struct memo *memos;
    size_t n_memos;

    GArray *pending; /* stacks on the way up to one that is known */
};

static void translation_free(struct translation *translation) {
    g_array_unref(translation->frames);
    g_array_unref(translation->threads);
    g_array_unref(translation->pending);
    g_free(translation->memos);
    g_free(translation);
}

struct query *query_new(enum query_by by, bool source_maps) {
    struct query *query = g_new0(struct query, 1);

    query->by = by;
    if (source_maps && (by == QUERY_BY_OWNER || by == QUERY_BY_LINE || by == QUERY_STACKS))
        query->sourcemaps = sourcemaps_new();
    query->entries = entries_new();
    calls_init(&query->calls);
    query->sums = g_array_new(false, true, sizeof(struct times));
    query->translation = g_new0(struct translation, 1);
    query->translation->frames = g_array_new(false, true, sizeof(struct known_frame));
    query->translation->threads = g_array_new(false, true, sizeof(uint32_t));
    query->translation->pending = g_array_new(false, false, sizeof(uint32_t));
    return query;
}

void query_free(struct query *query) {
    if (!query)
        return;
    g_clear_pointer(&query->translation, translation_free);
    counters_clear(&query->counters);
    calls_clear(&query->calls);
    g_array_unref(query->sums);
    sourcemaps_free(query->sourcemaps);
    entries_free(query->entries);
    g_free(query);
}

static struct entry frame_entry(enum query_by by, const struct profile_frame *frame,
                                const struct profile_owner *owner, const struct shown *shown) {
    if (by == QUERY_BY_TIER)
        return (struct entry){.kind = ENTRY_TIER, .name = profile_tier_names[frame->tier]};
    if (by == QUERY_BY_MODULE)
        return (struct entry){.kind = ENTRY_MODULE, .name = owner->module};
    if (frame->unnamed)
        return (struct entry){
            .kind = ENTRY_UNNAMED,
            .name = owner->name,
            .module = owner->module,
            .reason = profile_unnamed_names[frame->unnamed],
        };
    return (struct entry){
        .kind = ENTRY_FUNCTION,
        .name = shown->name,
        .script = shown->script,
        .source_script = by == QUERY_BY_LINE ? shown->source_script : NULL,
        .module = owner->module,
        .line = shown->line,
        .column = shown->column,
        .source_line = by == QUERY_BY_LINE ? shown->source_line : 0,
    };
}

static struct entry thread_entry(enum query_by by, const struct profile_thread *thread,
                                 const struct profile_process *process) {
    if (by == QUERY_BY_CGROUP)
        return (struct entry){.kind = ENTRY_CGROUP, .name = process->cgroup};

    struct entry entry = {.pid = process->pid, .start_ns = process->start_ns};
    if (by == QUERY_BY_THREAD) {
        entry.kind = ENTRY_THREAD;
        entry.name = *thread->name ? thread->name : process->comm;
        entry.tid = thread->tid;
    } else {
        entry.kind = ENTRY_PROCESS;
        entry.name = process->comm;
        entry.processes = 1;
    }
    return entry;
}

static struct site frame_site(struct query *query, const struct profile_batch *batch, uint32_t id) {
    const struct profile_frame *frame = &batch->frames[id];
    struct known_frame *known = &g_array_index(query->translation->frames, struct known_frame, id);
    uint32_t process = query->translation->process;

    if (!known->entry || (known->process && known->process != process)) {
        const struct profile_owner *owner = &batch->owners[frame->owner];
        bool mapped = process && sourcemaps_concern(owner);
        struct shown shown =
            mapped ? sourcemaps_apply(query->sourcemaps, &batch->processes[process], owner, frame)
                   : sourcemaps_unmapped(owner, frame);
        struct entry entry = frame_entry(query->by, frame, owner, &shown);

        *known =
            (struct known_frame){entries_add(query->entries, &entry) + 1, mapped ? process : 0};
    }
    return (struct site){known->entry - 1, frame->tier};
}

static struct site thread_site(struct query *query, const struct profile_batch *batch, uint32_t id,
                               unsigned tier) {
    const struct profile_thread *thread = &batch->threads[id];
    uint32_t *known = &g_array_index(query->translation->threads, uint32_t, id);

    if (!*known) {
        struct entry entry = thread_entry(query->by, thread, &batch->processes[thread->process]);

        *known = entries_add(query->entries, &entry) + 1;
    }
    return (struct site){*known - 1, tier};
}

static struct site mark_site(struct query *query, enum profile_end end) {
    uint32_t *known = &query->translation->marks[end];

    if (!*known) {
        struct entry entry = {.kind = ENTRY_TRUNCATED, .reason = profile_end_names[end]};

        *known = entries_add(query->entries, &entry) + 1;
    }
    return (struct site){*known - 1, TIER_NONE};
}

/* Stands in for an empty stack, so that self times add up to the whole. */
static struct site empty_site(struct query *query) {
    struct entry entry = {.kind = ENTRY_UNNAMED, .name = "[no frames]", .reason = "no_frames"};

    return (struct site){entries_add(query->entries, &entry), TIER_NONE};
}

static struct memo *memo_slot(const struct translation *translation, uint32_t top, uint32_t stack) {
    uint32_t start = (top + translation->process) * MEMO_SPREAD;

    return &translation->memos[(start + stack) & (translation->n_memos - 1)];
}

static uint32_t stack_node(struct query *query, const struct profile_batch *batch, uint32_t top,
                           uint32_t stack) {
    struct translation *translation = query->translation;
    uint32_t *pending = (void *)translation->pending->data;
    size_t n_pending = 0;
    uint32_t node = top;

    if (!stack)
        return calls_child(&query->calls, top, empty_site(query));

    for (; stack; stack = batch->stacks[stack].parent) {
        const struct memo *memo = memo_slot(translation, top, stack);

        if (memo->node && memo->top == top && memo->process == translation->process) {
            node = memo->node;
            break;
        }
        pending[n_pending++] = stack;
    }
    while (n_pending > 0) {
        stack = pending[--n_pending];
        node =
            calls_child(&query->calls, node, frame_site(query, batch, batch->stacks[stack].frame));
        *memo_slot(translation, top, stack) = (struct memo){top, translation->process, node};
    }
    return node;
}

static uint32_t sample_node(struct query *query, const struct profile_batch *batch,
                            const struct profile_sample *sample) {
    struct calls *calls = &query->calls;

    if (query->sourcemaps)
        query->translation->process = batch->threads[sample->thread].process;
    if (query->by <= QUERY_BY_TIER)
        return stack_node(query, batch, 0, sample->stack);

    if (query->by <= QUERY_BY_CGROUP) {
        unsigned tier =
            sample->stack ? batch->frames[batch->stacks[sample->stack].frame].tier : TIER_NONE;

        return calls_child(calls, 0, thread_site(query, batch, sample->thread, tier));
    }

    uint32_t top = calls_child(calls, 0, thread_site(query, batch, sample->thread, TIER_NONE));
    if (!profile_end_is_complete(sample->end))
        top = calls_child(calls, top, mark_site(query, sample->end));
    return stack_node(query, batch, top, sample->stack);
}

static void follow_tables(struct translation *translation, const struct profile_batch *batch) {
    if (batch->new_names) {
        g_array_set_size(translation->frames, 0);
        g_array_set_size(translation->threads, 0);
    }
    g_array_set_size(translation->frames, batch->n_frames);
    g_array_set_size(translation->threads, batch->n_threads);
    g_array_set_size(translation->pending, batch->n_stacks);

    if (batch->new_stacks || batch->n_stacks > translation->n_memos) {
        g_free(translation->memos);
        translation->n_memos = MAX((size_t)1 << g_bit_storage(batch->n_stacks), MEMO_SLOTS_MIN);
        translation->memos = g_new0(struct memo, translation->n_memos);
    }
}

/* Sums need no memory of stacks, so a flat view holds only those of one table at a time. */
static void drain_calls(struct query *query) {
    if (query->calls.full)
        return;
    g_array_set_size(query->sums, entries_count(query->entries));
    calls_finish(&query->calls);
    calls_sum(&query->calls, (void *)query->sums->data, query->sums->len);
    calls_clear(&query->calls);
    calls_init(&query->calls);
}

void query_add(struct query *query, const struct profile_batch *batch) {
    counters_add(&query->counters, batch);
    if (query->by == QUERY_COUNTERS)
        return;

    if (batch->new_stacks && query->by != QUERY_STACKS)
        drain_calls(query);
    follow_tables(query->translation, batch);
    for (size_t i = 0; i < batch->n_samples; i++) {
        uint32_t node = sample_node(query, batch, &batch->samples[i]);

        query->calls.nodes[node].ns += batch->samples[i].cpu_ns;
    }
}

int query_finish(struct query *query) {
    g_clear_pointer(&query->translation, translation_free);
    counters_finish(&query->counters);
    if (query->by == QUERY_STACKS)
        calls_finish(&query->calls);
    else
        drain_calls(query);
    return query->calls.full ? -ENOMEM : 0;
}
