#include "client/query/flat.h"

#include <stdlib.h>

/* Walks the tree depth first. Only an entry's outermost call adds to its total. */
static void sum_calls(const struct calls *calls, struct flat_row *rows, size_t n_rows) {
    g_autofree uint32_t *active = g_new0(uint32_t, n_rows);
    const struct call *nodes = calls->nodes;

    for (uint32_t id = nodes[0].child; id;) {
        struct site site = nodes[id].site;
        uint64_t total = active[site.entry]++ ? 0 : nodes[id].ns;

        times_add(&rows[site.entry].times, site.tier, total, calls_self(calls, id));
        if (nodes[id].child) {
            id = nodes[id].child;
            continue;
        }
        for (; id; id = nodes[id].parent) {
            active[nodes[id].site.entry]--;
            if (nodes[id].sibling)
                break;
        }
        id = nodes[id].sibling;
    }
}

static int compare_rows(const void *left, const void *right) {
    const struct flat_row *a = left, *b = right;

    if (a->times.self_ns != b->times.self_ns)
        return a->times.self_ns > b->times.self_ns ? -1 : 1;
    if (a->times.total_ns != b->times.total_ns)
        return a->times.total_ns > b->times.total_ns ? -1 : 1;
    return a->entry < b->entry ? -1 : a->entry > b->entry;
}

struct flat flat_compute(const struct query *query, uint64_t min_ns) {
    uint32_t n_entries = entries_count(query->entries);
    struct flat flat = {.rows = g_new0(struct flat_row, n_entries)};

    if (n_entries == 0)
        return flat;
    sum_calls(&query->calls, flat.rows, n_entries);
    for (uint32_t entry = 0; entry < n_entries; entry++) {
        struct times times = flat.rows[entry].times;

        if (times.total_ns >= min_ns) {
            flat.rows[flat.n_rows++] = (struct flat_row){entry, times};
        } else {
            flat.hidden_rows++;
            flat.hidden_ns += times.self_ns;
        }
    }
    qsort(flat.rows, flat.n_rows, sizeof(*flat.rows), compare_rows);
    return flat;
}

void flat_clear(struct flat *flat) {
    g_clear_pointer(&flat->rows, g_free);
}
