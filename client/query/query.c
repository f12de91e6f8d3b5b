#include "client/query/query.h"

#include <errno.h>

#include "client/command/progress.h"

const char *const query_by_names[] = {
    [QUERY_BY_OWNER] = "owner",   [QUERY_BY_LINE] = "line",     [QUERY_BY_MODULE] = "module",
    [QUERY_BY_TIER] = "tier",     [QUERY_BY_THREAD] = "thread", [QUERY_BY_PROCESS] = "process",
    [QUERY_BY_CGROUP] = "cgroup", [QUERY_BY_LABEL] = "label",   [QUERY_BY_CLASS] = "class",
    [QUERY_BY_SIZE] = "size",     [QUERY_STACKS] = NULL,
};

struct query *query_new(enum query_by by, struct shape shape, bool source_maps, bool debug_info) {
    struct query *query = g_new0(struct query, 1);

    query->by = by;
    query->shape = shape;
    if (source_maps && (query_shows_calls(by) || by == QUERY_TIERS || shape.focus))
        query->sourcemaps = sourcemaps_new();
    if (debug_info && (query_shows_calls(by) || shape.focus || shape.collapse))
        query->natives = natives_new(true);
    if (query->natives && by != QUERY_BY_LINE && !shape.lines)
        natives_skip_lines(query->natives);
    query->entries = entries_new();
    calls_init(&query->calls, shape.fold_recursion && by == QUERY_STACKS);
    query->sums = g_array_new(false, true, sizeof(struct times));
    query->sites = sites_new(by, &query->shape, query->entries, query->sourcemaps, query->natives);
    query->categories = categories_new(query->entries);
    query->graft = (struct graft){
        .calls = &query->calls,
        .sites = query->sites,
        .scopes = by == QUERY_BY_OWNER || by == QUERY_STACKS,
        .spared =
            shape.by_default && (shape.focus || shape.collapse) ? MARK_FOCUS | MARK_COLLAPSE : 0,
    };
    query->focused = g_array_new(false, false, sizeof(struct profile_sample));
    if (by == QUERY_TIERS)
        query->tiers = tiers_new(query->entries, query->sites, query->categories);
    return query;
}

void query_free(struct query *query) {
    if (!query)
        return;
    tiers_free(query->tiers);
    g_array_unref(query->focused);
    graft_clear(&query->graft);
    categories_free(query->categories);
    sites_free(query->sites);
    counters_clear(&query->counters);
    calls_clear(&query->calls);
    g_array_unref(query->sums);
    sourcemaps_free(query->sourcemaps);
    natives_free(query->natives);
    entries_free(query->entries);
    g_free(query);
}

static enum native_shown native_for(const struct query *query, const struct profile_batch *batch,
                                    const struct profile_sample *sample) {
    if (!categories_has_managed(query->categories, sample->stack))
        return NATIVE_ALL;
    if (query->shape.by_default &&
        !*batch->processes[batch->threads[sample->thread].process].runtime)
        return NATIVE_ALL;
    return query->shape.native;
}

/* The sample's stack, without the class that an allocation ends in. */
static uint32_t code_stack(const struct profile_batch *batch, const struct profile_sample *sample) {
    uint32_t stack = sample->stack;

    return stack && frame_is_class(&batch->frames[batch->stacks[stack].frame])
               ? batch->stacks[stack].parent
               : stack;
}

unsigned innermost_tier(const struct profile_batch *batch, const struct profile_sample *sample) {
    uint32_t stack = code_stack(batch, sample);

    if (!stack)
        return TIER_NONE;

    const struct profile_frame *frame = &batch->frames[batch->stacks[stack].frame];
    return frame_is_scope(frame) ? TIER_NONE : frame->tier;
}

/*
 * Time that a row takes over from frames that were left out keeps its own tier, or a call into a
 * library would look like slow interpreted code. To sums, a call of itself adds only self time.
 */
static uint32_t keep_tier(struct calls *calls, uint32_t node, unsigned tier) {
    struct site site = calls->nodes[node].site;

    return site.tier == tier
               ? node
               : calls_child(calls, node, (struct site){site.entry, tier, site.inlined});
}

static uint32_t add_class(struct query *query, uint32_t node, const struct profile_batch *batch,
                          const struct profile_sample *sample) {
    if (code_stack(batch, sample) == sample->stack)
        return node;
    return calls_child(&query->calls, node,
                       sites_frame(query->sites, batch->stacks[sample->stack].frame, 0).site);
}

static uint32_t sample_node(struct query *query, const struct profile_batch *batch,
                            const struct profile_sample *sample) {
    if (query->by == QUERY_BY_CLASS || query->by == QUERY_BY_SIZE)
        return add_class(query, 0, batch, sample);
    if (query->by > QUERY_BY_TIER && query->by < QUERY_STACKS)
        return calls_child(
            &query->calls, 0,
            sites_thread(query->sites, sample->thread, innermost_tier(batch, sample)));

    struct graft_way way = {
        .mapper = sites_mapper(query->sites, sample),
        .native = native_for(query, batch, sample),
    };
    if (query->by == QUERY_STACKS) {
        way.top =
            calls_child(&query->calls, 0, sites_thread(query->sites, sample->thread, TIER_NONE));
        way.end = sample->end;
    }

    uint32_t node = graft_stack(&query->graft, batch, code_stack(batch, sample), way);
    if (query->by == QUERY_STACKS && !query->keeps_tiers)
        return add_class(query, node, batch, sample);
    if (query->by == QUERY_BY_TIER)
        return node;
    return keep_tier(&query->calls, node, innermost_tier(batch, sample));
}

/* Sums need no memory of stacks, so a flat view holds only those of one table at a time. */
static void drain_calls(struct query *query) {
    if (query->calls.full)
        return;
    g_array_set_size(query->sums, entries_count(query->entries));
    calls_sum(&query->calls, (void *)query->sums->data);
    if (query->draining)
        query->draining(query->placed_context, &query->calls);
    calls_restart(&query->calls);
}

/* A sample counts in full for each of its labels. */
static void add_labels(struct query *query, const struct profile_batch *batch) {
    for (size_t i = 0; i < batch->n_samples; i++) {
        const struct profile_sample *sample = &batch->samples[i];
        const char *lines = batch->threads[sample->thread].labels;
        g_auto(GStrv) labels = g_strsplit(*lines ? lines : "[no label]", "\n", -1);

        for (char **label = labels; *label && **label; label++) {
            struct entry entry = {.kind = ENTRY_LABEL, .name = *label};
            struct site site = {entries_add(query->entries, &entry), innermost_tier(batch, sample)};
            uint32_t node = calls_child(&query->calls, 0, site);

            query->calls.nodes[node].ns += sample->weight;
            if (query->placed)
                query->placed(query->placed_context, batch, sample, node);
        }
    }
}

static void add_calls(struct query *query, const struct profile_batch *batch) {
    if (batch->new_stacks && query->by != QUERY_STACKS)
        drain_calls(query);
    graft_follow(&query->graft, batch);
    for (size_t i = 0; i < batch->n_samples; i++) {
        uint32_t node = sample_node(query, batch, &batch->samples[i]);

        query->calls.nodes[node].ns += batch->samples[i].weight;
        if (query->placed)
            query->placed(query->placed_context, batch, &batch->samples[i], node);
    }
}

static struct profile_batch keep_focused(struct query *query, const struct profile_batch *batch) {
    struct profile_batch kept = *batch;

    g_array_set_size(query->focused, 0);
    for (size_t i = 0; i < batch->n_samples; i++)
        if (sites_in_focus(query->sites, &batch->samples[i]))
            g_array_append_vals(query->focused, &batch->samples[i], 1);
    kept.samples = (void *)query->focused->data;
    kept.n_samples = query->focused->len;
    return kept;
}

void query_add(struct query *query, const struct profile_batch *batch) {
    query->n_segments += batch->new_names;
    sites_follow(query->sites, batch);
    categories_follow(query->categories, batch);
    for (size_t i = 0; i < batch->n_samples; i++)
        query->selected_ns += batch->samples[i].weight;

    struct profile_batch kept = query->shape.focus ? keep_focused(query, batch) : *batch;
    counters_add(&query->counters, &kept);
    for (size_t i = 0; i < kept.n_samples; i++)
        query->category_ns[categories_of(query->categories, &kept.samples[i])] +=
            kept.samples[i].weight;

    if (query->by == QUERY_TIERS)
        tiers_add(query->tiers, &kept);
    else if (query->by == QUERY_BY_LABEL)
        add_labels(query, &kept);
    else if (query->by != QUERY_COUNTERS)
        add_calls(query, &kept);
}

int query_finish(struct query *query) {
    PROGRESS(progress, "Adding up the stacks");

    graft_clear(&query->graft);
    counters_finish(&query->counters);
    if (query->by == QUERY_STACKS)
        calls_finish(&query->calls);
    else
        drain_calls(query);
    return query->calls.full ? -ENOMEM : 0;
}

void query_warn(const struct query *query) {
    if (query->sourcemaps)
        sourcemaps_warn(query->sourcemaps);
    if (query->natives)
        natives_warn(query->natives);
}

void query_restart(struct query *query) {
    calls_restart(&query->calls);
    counters_clear(&query->counters);
    query->counters = (struct counters){0};
    memset(query->category_ns, 0, sizeof(query->category_ns));
    query->selected_ns = 0;
}
