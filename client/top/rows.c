#include "client/top/rows.h"

/* A list in the making. */
struct listing {
    const struct query *query;
    const struct call *nodes;
    uint32_t n_nodes;
    uint32_t *processes; /* by node, the entry at the top of its stack */
    uint32_t *places;    /* by entry, the index of its row plus one */
    GArray *rows;
};

static struct listing listing_start(const struct query *query) {
    struct listing listing = {
        .query = query,
        .nodes = query->calls.nodes,
        .n_nodes = query->calls.n_nodes,
        .processes = g_new0(uint32_t, query->calls.n_nodes),
        .places = g_new0(uint32_t, entries_count(query->entries)),
        .rows = g_array_new(false, false, sizeof(struct row)),
    };

    for (uint32_t id = 1; id < listing.n_nodes; id++) {
        const struct call *node = &listing.nodes[id];

        listing.processes[id] = node->parent ? listing.processes[node->parent] : node->site.entry;
    }
    return listing;
}

static GArray *listing_finish(struct listing *listing) {
    g_free(listing->processes);
    g_free(listing->places);
    return listing->rows;
}

static bool is_in(const struct listing *listing, uint32_t id, uint32_t process) {
    return process == ROW_NO_ENTRY || listing->processes[id] == process;
}

/* Adds time that was spent at a node to the row of `entry`. */
static void add(struct listing *listing, uint32_t entry, uint32_t id, uint64_t total,
                uint64_t self) {
    const struct entries *entries = listing->query->entries;
    uint32_t process = listing->processes[id];

    if (!total && !self)
        return;
    if (!listing->places[entry])
        listing->places[entry] =
            g_array_append_vals(listing->rows, &(struct row){entry, process}, 1)->len;

    struct row *row = &g_array_index(listing->rows, struct row, listing->places[entry] - 1);
    row->shared |= entries_get(entries, process)->name != entries_get(entries, row->process)->name;
    if (listing->nodes[id].site.inlined && entry != process)
        row->inlined_ns += total;
    times_add(&row->times, listing->nodes[id].site.tier, total, self);
}

GArray *rows_of_processes(struct query *query) {
    struct listing listing = listing_start(query);

    for (uint32_t id = 1; id < listing.n_nodes; id++) {
        uint64_t self = calls_self(&query->calls, id);

        add(&listing, listing.processes[id], id, self, self);
    }
    return listing_finish(&listing);
}

GArray *rows_of_functions(struct query *query, uint32_t process) {
    struct listing listing = listing_start(query);

    for (uint32_t id = 1; id < listing.n_nodes; id++) {
        const struct call *node = &listing.nodes[id];

        if (node->parent && is_in(&listing, id, process))
            add(&listing, node->site.entry, id, node->repeat ? 0 : node->ns,
                calls_self(&query->calls, id));
    }
    return listing_finish(&listing);
}

/* By node, the nearest one above it that is of another entry. */
static uint32_t *find_callers(const struct listing *listing) {
    uint32_t *callers = g_new0(uint32_t, listing->n_nodes);

    for (uint32_t id = 1; id < listing->n_nodes; id++) {
        uint32_t parent = listing->nodes[id].parent;
        bool same = listing->nodes[parent].site.entry == listing->nodes[id].site.entry;

        callers[id] = same ? callers[parent] : parent;
    }
    return callers;
}

GArray *rows_of_callers(struct query *query, uint32_t process, const uint32_t *chain,
                        size_t length) {
    struct listing listing = listing_start(query);
    const struct call *nodes = listing.nodes;
    g_autofree uint32_t *callers = find_callers(&listing);
    /* By node, what called the chain at the function's innermost call up to there, or 0. */
    g_autofree uint32_t *ways = g_new0(uint32_t, listing.n_nodes);

    for (uint32_t id = 1; id < listing.n_nodes; id++) {
        bool is_function = nodes[id].site.entry == chain[0];
        uint32_t way = is_function ? callers[id] : ways[nodes[id].parent];

        for (size_t i = 1; is_function && way && i < length; i++)
            way = nodes[way].site.entry == chain[i] ? callers[way] : 0;
        ways[id] = way;
        if (way && is_in(&listing, id, process)) {
            uint64_t self = calls_self(&query->calls, id);

            add(&listing, nodes[way].site.entry, way, self, is_function ? self : 0);
        }
    }
    return listing_finish(&listing);
}
