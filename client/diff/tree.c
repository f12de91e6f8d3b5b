#include <math.h>

#include "client/diff/diff.h"
#include "lib/base/order.h"

/* A node with fewer samples cannot be beyond noise, and most nodes of a large tree are such. */
#define MARKED_PRECISION_MIN 1.5

/* A tree whose sites are owners. The arrays are by node. */
struct merged {
    const struct diff *diff;
    struct calls calls;
    struct diff_sums *selves, *totals;
    double self_family, total_family;
    uint8_t *leads; /* a bit for each enum diff_verdict beyond noise, in it or below it */
};

static void merged_clear(struct merged *merged) {
    calls_clear(&merged->calls);
    g_free(merged->selves);
    g_free(merged->totals);
    g_free(merged->leads);
}

/* Returns, by node of the query, where that side's samples go. */
static uint32_t *add_side(struct merged *merged, enum diff_side side) {
    const struct diff *diff = merged->diff;
    const struct calls *from = &diff->query->calls;
    uint32_t *places = g_new0(uint32_t, from->n_nodes);

    /* First a mark on the nodes that this side passes through. */
    for (uint32_t id = from->n_nodes - 1; id > 0; id--)
        if (places[id] || g_array_index(diff->nodes, struct diff_sums, id).of[side].weight)
            places[id] = places[from->nodes[id].parent] = 1;
    places[0] = 0;
    for (uint32_t id = 1; id < from->n_nodes; id++) {
        struct site site = from->nodes[id].site;

        if (places[id])
            places[id] = calls_child(&merged->calls, places[from->nodes[id].parent],
                                     (struct site){diff->matching.owner_of[side][site.entry],
                                                   site.tier == TIER_NONE ? TIER_NONE : 0});
    }
    return places;
}

static void merge(struct merged *merged) {
    const struct diff *diff = merged->diff;
    g_autofree uint32_t *before = add_side(merged, DIFF_BASELINE);
    g_autofree uint32_t *after = add_side(merged, DIFF_CURRENT);
    const uint32_t *places[] = {before, after};

    calls_finish(&merged->calls);
    merged->selves = g_new0(struct diff_sums, merged->calls.n_nodes);
    for (int side = 0; side < DIFF_SIDES; side++)
        for (uint32_t id = 1; id < diff->nodes->len; id++)
            diff_sum_add(&merged->selves[places[side][id]].of[side],
                         g_array_index(diff->nodes, struct diff_sums, id).of[side]);
}

static bool same_samples(const struct diff_sums *part, const struct diff_sums *whole) {
    return part->of[DIFF_BASELINE].weight == whole->of[DIFF_BASELINE].weight &&
           part->of[DIFF_CURRENT].weight == whole->of[DIFF_CURRENT].weight;
}

/* A run of nodes with the same samples is one comparison. */
static void add_up(struct merged *merged) {
    const struct diff_scale *scale = &merged->diff->scale;
    const struct call *nodes = merged->calls.nodes;
    uint32_t n_nodes = merged->calls.n_nodes;

    merged->totals = g_memdup2(merged->selves, n_nodes * sizeof(*merged->selves));
    for (uint32_t id = n_nodes - 1; id > 0; id--)
        diff_sums_add(&merged->totals[nodes[id].parent], &merged->totals[id]);
    merged->self_family = merged->total_family = diff_sums_pooled(merged->totals, scale);
    for (uint32_t id = 1; id < n_nodes; id++)
        if (!same_samples(&merged->totals[id], &merged->totals[nodes[id].parent]))
            merged->total_family += diff_sums_pooled(&merged->totals[id], scale);
}

static struct diff_row judge(const struct merged *merged, uint32_t id) {
    const struct diff *diff = merged->diff;
    const struct call *node = &merged->calls.nodes[id];
    struct diff_row row = {*diff_owner(diff, node->site.entry),
                           noise_judge(&diff->scale, &merged->selves[id], merged->self_family),
                           .recursive = node->recursive};

    row.total = same_samples(&merged->selves[id], &merged->totals[id])
                    ? row.self
                    : noise_judge(&diff->scale, &merged->totals[id], merged->total_family);
    return row;
}

static bool may_be_marked(const struct diff_sums *total) {
    for (int side = 0; side < DIFF_SIDES; side++)
        if ((double)total->of[side].weight > MARKED_PRECISION_MIN * sqrt(total->of[side].variance))
            return true;
    return false;
}

/* Returns how many nodes are beyond noise. */
static size_t find_leads(struct merged *merged) {
    size_t n_marked = 0;

    merged->leads = g_new0(uint8_t, merged->calls.n_nodes);
    for (uint32_t id = merged->calls.n_nodes - 1; id > 0; id--) {
        if (may_be_marked(&merged->totals[id])) {
            struct diff_row row = judge(merged, id);
            enum diff_verdict verdict = diff_row_verdict(&row);

            n_marked += verdict != DIFF_NOISE;
            merged->leads[id] |= verdict ? 1 << verdict : 0;
        }
        merged->leads[merged->calls.nodes[id].parent] |= merged->leads[id];
    }
    return n_marked;
}

struct branch {
    uint32_t node, depth;
    unsigned rank;
    double size;
    bool first, last;
};

static int last_shown_first(const void *left, const void *right) {
    const struct branch *a = left, *b = right;

    return (int)a->rank - (int)b->rank ?: ascending(a->size, b->size)
               ?: (int)b->node - (int)a->node;
}

static struct branch make_branch(const struct merged *merged, uint32_t id, uint32_t depth) {
    const struct diff_sums *total = &merged->totals[id];
    double change = (double)total->of[DIFF_CURRENT].weight -
                    merged->diff->scale.factor * (double)total->of[DIFF_BASELINE].weight;
    unsigned leads = merged->leads[id];

    return (struct branch){id, depth, leads & 1 << DIFF_MORE ? 2 : leads != 0, fabs(change)};
}

/* Puts a node's visible children on the stack, with the first on top. Returns how many it hid. */
static size_t push_children(const struct merged *merged, const struct diff_limits *limits,
                            uint32_t parent, uint32_t depth, GArray *stack) {
    const struct call_link *links = merged->calls.links;
    size_t start = stack->len, n_hidden = 0;

    for (uint32_t id = links[parent].child; id; id = links[id].sibling) {
        struct branch branch = make_branch(merged, id, depth);

        if (depth <= limits->max_depth &&
            ((limits->keeps_marked && merged->leads[id]) ||
             diff_is_large(merged->diff, &merged->totals[id], limits->threshold)))
            g_array_append_val(stack, branch);
        else /* Folding leaves nodes that nothing passes through. */
            n_hidden += diff_is_large(merged->diff, &merged->totals[id], 0);
    }
    if (stack->len > start) {
        struct branch *children = &g_array_index(stack, struct branch, start);

        qsort(children, stack->len - start, sizeof(*children), last_shown_first);
        children[0].last = children[stack->len - start - 1].first = true;
    }
    return n_hidden;
}

struct diff_view diff_tree(const struct diff *diff, struct diff_limits limits) {
    __attribute__((cleanup(merged_clear))) struct merged merged = {diff};
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(struct branch));

    calls_init(&merged.calls, diff->folds_recursion);
    merge(&merged);
    if (merged.calls.full)
        return (struct diff_view){NULL};
    add_up(&merged);

    struct diff_view view = {g_array_new(false, false, sizeof(struct diff_row)),
                             .n_marked = find_leads(&merged)};
    view.n_hidden = push_children(&merged, &limits, 0, 0, stack);
    while (stack->len) {
        struct branch branch = g_array_index(stack, struct branch, stack->len - 1);
        struct diff_row row = judge(&merged, branch.node);

        row.depth = branch.depth;
        row.first = branch.first;
        row.last = branch.last;
        g_array_append_val(view.rows, row);
        g_array_set_size(stack, stack->len - 1);
        view.n_hidden += push_children(&merged, &limits, branch.node, branch.depth + 1, stack);
    }
    return view;
}
