#include "client/query/flat.h"

#include <stdlib.h>

static int compare_rows(const void *left, const void *right) {
    const struct flat_row *a = left, *b = right;

    if (a->times.self_ns != b->times.self_ns)
        return a->times.self_ns > b->times.self_ns ? -1 : 1;
    if (a->times.total_ns != b->times.total_ns)
        return a->times.total_ns > b->times.total_ns ? -1 : 1;
    return a->entry < b->entry ? -1 : a->entry > b->entry;
}

struct flat flat_compute(const struct query *query, uint64_t min_ns) {
    uint32_t n_entries = query->sums->len;
    struct flat flat = {.rows = g_new(struct flat_row, n_entries)};

    if (n_entries == 0)
        return flat;
    for (uint32_t entry = 0; entry < n_entries; entry++) {
        struct times times = g_array_index(query->sums, struct times, entry);

        /* Not every entry is a frame that the shape kept. */
        if (!times.total_ns)
            continue;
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
