#include "client/diff/diff.h"

#include <errno.h>
#include <math.h>
#include <xxhash.h>

#include "lib/base/clock.h"

/*
 * One collection, compilation or stall takes many samples in a row, and a second run may lack it.
 * Such events add up as the square root of a run's length: this makes 30 ms in 1.5 s.
 */
#define ONE_OFF_NS (600.0 * NS_PER_US)

/* The own weight of an entry, or later of an owner, under one caller. */
struct call_sums {
    uint32_t callee, caller;
    struct diff_sums sums;
};

static guint hash_call(const void *call) {
    return (guint)XXH3_64bits(call, offsetof(struct call_sums, sums));
}

static gboolean equal_calls(const void *left, const void *right) {
    return memcmp(left, right, offsetof(struct call_sums, sums)) == 0;
}

static GHashTable *new_calls(void) {
    return g_hash_table_new_full(hash_call, equal_calls, g_free, NULL);
}

static struct diff_sums *find_call(GHashTable *calls, uint32_t callee, uint32_t caller) {
    struct call_sums key = {callee, caller}, *call = g_hash_table_lookup(calls, &key);

    if (!call) {
        call = g_memdup2(&key, sizeof(key));
        g_hash_table_add(calls, call);
    }
    return &call->sums;
}

static void on_sample(void *context, const struct profile_batch *batch,
                      const struct profile_sample *sample, uint32_t node) {
    struct diff *diff = context;

    diff->heaviest[diff->side] = MAX(diff->heaviest[diff->side], sample->weight / sample->count);
    if (node >= diff->nodes->len)
        g_array_set_size(diff->nodes, node + 1);
    diff_sum_add(&g_array_index(diff->nodes, struct diff_sums, node).of[diff->side],
                 diff_sum_of(sample->weight, sample->count));
}

/* The nearest other entry above a node, or its own. */
static uint32_t caller_of(const struct calls *calls, uint32_t id) {
    uint32_t entry = calls->nodes[id].site.entry;

    while (id && calls->nodes[id].site.entry == entry)
        id = calls->nodes[id].parent;
    return id ? calls->nodes[id].site.entry : entry;
}

/* Adds the query's nodes to the sums of their entries. */
static void add_nodes(struct diff *diff, const struct calls *calls) {
    g_array_set_size(diff->nodes, calls->n_nodes);
    g_array_set_size(diff->selves, entries_count(diff->query->entries));
    g_array_set_size(diff->totals, entries_count(diff->query->entries));

    g_autofree struct diff_sums *below = g_new0(struct diff_sums, calls->n_nodes);
    for (uint32_t id = calls->n_nodes - 1; id > 0; id--) {
        const struct diff_sums *own = &g_array_index(diff->nodes, struct diff_sums, id);
        const struct call *node = &calls->nodes[id];
        uint32_t entry = node->site.entry;

        if (own->of[DIFF_BASELINE].weight || own->of[DIFF_CURRENT].weight) {
            diff_sums_add(&g_array_index(diff->selves, struct diff_sums, entry), own);
            diff_sums_add(find_call(diff->calls, entry, caller_of(calls, id)), own);
            diff_sums_add(&below[id], own);
        }
        diff_sums_add(&below[node->parent], &below[id]);
        if (!node->repeat)
            diff_sums_add(&g_array_index(diff->totals, struct diff_sums, entry), &below[id]);
    }
}

static void on_drain(void *context, const struct calls *calls) {
    struct diff *diff = context;

    add_nodes(diff, calls);
    g_array_set_size(diff->nodes, 0);
}

struct diff *diff_new(enum profile_kind kind, enum query_by by, struct shape shape,
                      bool source_maps, bool debug_info) {
    struct diff *diff = g_new(struct diff, 1);

    *diff = (struct diff){
        .kind = kind,
        .folds_recursion = shape.fold_recursion,
        .nodes = g_array_new(false, true, sizeof(struct diff_sums)),
        .selves = g_array_new(false, true, sizeof(struct diff_sums)),
        .totals = g_array_new(false, true, sizeof(struct diff_sums)),
        .calls = new_calls(),
    };
    /* The merged tree is what gets folded, and lines move. */
    shape.fold_recursion = false;
    shape.lines = false;
    diff->query = query_new(by, shape, source_maps, debug_info);
    diff->query->placed = on_sample;
    diff->query->draining = on_drain;
    diff->query->placed_context = diff;
    return diff;
}

void diff_free(struct diff *diff) {
    if (!diff)
        return;
    query_free(diff->query);
    matching_clear(&diff->matching);
    g_array_unref(diff->nodes);
    g_array_unref(diff->selves);
    g_array_unref(diff->totals);
    g_hash_table_unref(diff->calls);
    g_free(diff);
}

void diff_add(struct diff *diff, enum diff_side side, const struct profile_batch *batch) {
    const struct counters *counters = &diff->query->counters;

    diff->side = side;
    query_add(diff->query, batch);
    diff->samples[side] = counters->samples - diff->samples[!side];
    diff->whole[side] = counters->weight - diff->whole[!side];
}

/* A helper that everything calls would have one vote, so each of its callers gives it another. */
static void find_typical_scale(struct diff *diff) {
    g_autoptr(GHashTable) matched = new_calls();
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct diff_sums));
    GHashTableIter calls;
    struct call_sums *call;

    g_hash_table_iter_init(&calls, diff->calls);
    while (g_hash_table_iter_next(&calls, (void **)&call, NULL)) {
        for (int side = 0; side < DIFF_SIDES; side++) {
            const uint32_t *owners = diff->matching.owner_of[side];

            if (call->sums.of[side].weight)
                diff_sum_add(
                    &find_call(matched, owners[call->callee], owners[call->caller])->of[side],
                    call->sums.of[side]);
        }
    }
    g_hash_table_iter_init(&calls, matched);
    while (g_hash_table_iter_next(&calls, (void **)&call, NULL))
        g_array_append_val(parts, call->sums);
    noise_find_scale(&diff->scale, (void *)parts->data, parts->len);
}

static void find_scale(struct diff *diff, double wanted) {
    const uint64_t *whole = diff->whole;

    /* A tick of the slowest timer could come anywhere; a wait or an object has its own size. */
    for (int side = 0; side < DIFF_SIDES; side++)
        diff->scale.missing[side] = diff->kind == PROFILE_KIND_CPU
                                        ? (double)diff->heaviest[side]
                                        : (double)whole[side] / (double)MAX(diff->samples[side], 1);

    if (diff->kind != PROFILE_KIND_ALLOC)
        diff->scale.least = sqrt(ONE_OFF_NS * (double)whole[DIFF_CURRENT]);

    if (wanted > 0 || !whole[DIFF_BASELINE] || !whole[DIFF_CURRENT])
        diff->scale.factor = wanted > 0 ? wanted : 1;
    else if (wanted == DIFF_SCALE_TOTAL)
        diff->scale.factor = (double)whole[DIFF_CURRENT] / (double)whole[DIFF_BASELINE];
    else
        find_typical_scale(diff);
}

int diff_finish(struct diff *diff, double wanted_scale) {
    if (query_finish(diff->query) < 0)
        return -ENOMEM;
    if (diff->query->by == QUERY_STACKS)
        add_nodes(diff, &diff->query->calls);
    diff->matching =
        matching_find(diff->query->entries, (void *)diff->totals->data, diff->totals->len);
    find_scale(diff, wanted_scale);
    return 0;
}

bool diff_is_large(const struct diff *diff, const struct diff_sums *total, double threshold) {
    for (int side = 0; side < DIFF_SIDES; side++)
        if (total->of[side].weight &&
            (double)total->of[side].weight * 100 >= (double)diff->whole[side] * threshold)
            return true;
    return false;
}

void diff_view_clear(struct diff_view *view) {
    g_clear_pointer(&view->rows, g_array_unref);
}
