#include "client/counters/ranking.h"

#include "client/annotate/annotation.h"
#include "client/render/cells.h"
#include "lib/base/order.h"

static void free_ranked(void *data) {
    g_autofree struct ranked *ranked = data;

    if (ranked)
        g_ptr_array_unref(ranked->versions);
}

static void add_version(void *key, void *unused, void *all) {
    struct counted *counted = key;
    void **slot = &((GPtrArray *)all)->pdata[counted->function];

    if (!counted->record)
        return;
    if (!*slot)
        *slot = g_memdup2(&(struct ranked){counted->function, 0, g_ptr_array_new()},
                          sizeof(struct ranked));

    struct ranked *ranked = *slot;
    ranked->total = counted_add(ranked->total, counted->total);
    g_ptr_array_add(ranked->versions, counted);
}

static int by_version_total(const void *left, const void *right) {
    const struct counted *a = *(void *const *)left, *b = *(void *const *)right;

    return descending(a->total, b->total) ?: descending(b->pid, a->pid) ?: descending(a->id, b->id);
}

static int by_total(const void *left, const void *right) {
    const struct ranked *a = *(void *const *)left, *b = *(void *const *)right;

    return descending(a->total, b->total);
}

static bool is_chosen(const GPtrArray *choice, uint32_t function) {
    for (guint i = 0; i < choice->len; i++)
        if (((const struct chosen *)choice->pdata[i])->function == function)
            return true;
    return false;
}

GPtrArray *ranking_make(const struct counts *counts, char **names, uint32_t limit,
                        const GPtrArray *choice, GPtrArray *missing) {
    struct entries *entries = counts->tally->loci.entries;
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(free_ranked);
    g_autofree bool *marks = g_new0(bool, entries_count(entries));
    GPtrArray *ranking = g_ptr_array_new_with_free_func(free_ranked);

    g_ptr_array_set_size(all, (int)entries_count(entries));
    g_hash_table_foreach(counts->all, add_version, all);
    for (char **name = names; name && *name; name++)
        if (choice_mark_best(entries, all, *name, marks))
            g_ptr_array_remove(missing, *name);
    for (guint i = 0; i < all->len; i++) {
        struct ranked *ranked = all->pdata[i];

        if (ranked && (!names || marks[i])) {
            g_ptr_array_sort(ranked->versions, by_version_total);
            g_ptr_array_add(ranking, g_steal_pointer(&all->pdata[i]));
        }
    }
    g_ptr_array_sort(ranking, by_total);
    for (guint i = ranking->len; i-- > limit;)
        if (!is_chosen(choice, ((struct ranked *)ranking->pdata[i])->function))
            g_ptr_array_remove_index(ranking, i);
    return ranking;
}

bool ranking_keeps(const struct annotation *annotation, const struct counted_view *view,
                   const struct counted_block *block) {
    return annotation_keeps(annotation, block->sampled, view->sampled) ||
           cell_percent(block->count, view->counted->total) > annotation->threshold;
}
