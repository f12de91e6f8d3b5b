#include "client/export/rows.h"

#include <inttypes.h>

#include "lib/base/order.h"
#include "lib/base/text.h"

#define N_TIERS (TIER_NONE + 1)

void rows_label(GString *labels, const char *key, const char *value) {
    if (!*value)
        return;

    g_autofree char *printable_key = text_printable(key);
    g_autofree char *printable_value = text_printable(value);
    g_string_append_printf(labels, "%s%s\n%s", labels->len ? "\n" : "", printable_key,
                           printable_value);
}

static uint32_t find_set(struct rows *rows, const struct profile_batch *batch, uint32_t id,
                         unsigned tier) {
    if (rows->known_for != rows->query->n_segments)
        g_array_set_size(rows->known_sets, 0);
    rows->known_for = rows->query->n_segments;
    g_array_set_size(rows->known_sets, batch->n_threads * N_TIERS);

    uint32_t *known = &g_array_index(rows->known_sets, uint32_t, id * N_TIERS + tier);
    if (!*known) {
        const struct profile_thread *thread = &batch->threads[id];
        g_autoptr(GString) labels = g_string_new(NULL);

        rows->labeller(rows->context,
                       (struct row_source){&batch->processes[thread->process], thread, tier},
                       labels);
        if (intern_add(&rows->set_keys, labels->str, labels->len, known))
            g_ptr_array_add(rows->sets, g_strsplit(labels->str, "\n", -1));
    }
    return *known - 1;
}

static void add_sample(void *context, const struct profile_batch *batch,
                       const struct profile_sample *sample, uint32_t node) {
    struct rows *rows = context;
    struct row row = {sample->time, sample->count, sample->weight,
                      find_set(rows, batch, sample->thread, innermost_tier(batch, sample)), node};
    uint64_t key[] = {(uint64_t)row.set << 32 | node, rows->slot_ns ? row.time / rows->slot_ns : 0};
    uint32_t id;

    profile_span_include(&rows->span, row.time);
    if (rows->each->len < rows->each_max)
        g_array_append_val(rows->each, row);
    else if (rows->each_max)
        g_array_set_size(rows->each, rows->each_max = 0);

    if (intern_add(&rows->row_keys, key, rows->slot_ns ? sizeof(key) : sizeof(key[0]), &id)) {
        g_array_append_val(rows->all, row);
    } else {
        struct row *sum = &g_array_index(rows->all, struct row, id - 1);

        sum->time = MIN(sum->time, row.time);
        sum->count += row.count;
        sum->weight += row.weight;
    }
}

struct rows *rows_new(struct query *query, rows_labeller *labeller, void *context) {
    struct rows *rows = g_new(struct rows, 1);

    *rows = (struct rows){
        .query = query,
        .all = g_array_new(false, false, sizeof(struct row)),
        .sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev),
        .span = PROFILE_SPAN_EMPTY,
        .each = g_array_new(false, false, sizeof(struct row)),
        .labeller = labeller,
        .context = context,
        .known_sets = g_array_new(false, true, sizeof(uint32_t)),
    };
    query->placed = add_sample;
    query->placed_context = rows;
    return rows;
}

void rows_free(struct rows *rows) {
    if (!rows)
        return;
    g_array_unref(rows->all);
    g_ptr_array_unref(rows->sets);
    g_array_unref(rows->each);
    intern_clear(&rows->row_keys);
    intern_clear(&rows->set_keys);
    g_array_unref(rows->known_sets);
    g_free(rows);
}

int rows_compare(const void *left, const void *right) {
    const struct row *a = left, *b = right;

    return ascending(a->set, b->set) ?: ascending(a->time, b->time);
}

char *rows_frame_name(struct entries *entries, uint32_t id) {
    const struct entry *entry = entries_get(entries, id);

    if (entry->kind != ENTRY_FUNCTION || *entry->name || !*entry->script)
        return g_strdup(entries_name(entries, id));

    g_autofree char *file = g_path_get_basename(entry->script);
    g_autofree char *name = g_strdup_printf("%s %s:%" PRIu32 ":%" PRIu32, entries_name(entries, id),
                                            file, entry->line, entry->column);
    return text_printable(name);
}
