#include "client/gc/summary.h"

#include "lib/base/clock.h"
#include "lib/base/order.h"

const uint64_t gc_bucket_limits[GC_BUCKETS] = {
    10 * NS_PER_US, 30 * NS_PER_US, 100 * NS_PER_US, 300 * NS_PER_US, NS_PER_MS,
    3 * NS_PER_MS,  10 * NS_PER_MS, 30 * NS_PER_MS,  100 * NS_PER_MS, 300 * NS_PER_MS,
    NS_PER_S,       3 * NS_PER_S,   UINT64_MAX,
};

static int by_duration(const void *a, const void *b) {
    return descending((*(const struct gc_entry *const *)a)->duration,
                      (*(const struct gc_entry *const *)b)->duration);
}

static int by_kind_total(const void *left, const void *right) {
    const struct gc_figures *a = left, *b = right;

    return descending(a->total, b->total) ?: strcmp(a->kind, b->kind);
}

static int by_phase_total(const void *left, const void *right) {
    const struct gc_phase_sum *a = left, *b = right;

    return descending(a->total, b->total) ?: strcmp(a->name, b->name);
}

static uint64_t percentile(const GPtrArray *pauses, size_t percent) {
    size_t rank = (pauses->len * percent + 99) / 100;

    return rank ? ((const struct gc_entry *)pauses->pdata[pauses->len - rank])->duration : 0;
}

/* `pauses` has the longest first. */
static struct gc_figures figures_of(const char *kind, const GPtrArray *pauses) {
    struct gc_figures figures = {kind,
                                 pauses->len,
                                 0,
                                 percentile(pauses, 50),
                                 percentile(pauses, 90),
                                 percentile(pauses, 99),
                                 percentile(pauses, 100)};

    for (guint i = 0; i < pauses->len; i++)
        figures.total += ((const struct gc_entry *)pauses->pdata[i])->duration;
    return figures;
}

static void sum_kinds(struct gc_summary *summary) {
    g_autoptr(GHashTable) kinds =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    GHashTableIter each;

    for (guint i = 0; i < summary->pauses->len; i++) {
        struct gc_entry *pause = summary->pauses->pdata[i];

        if (!g_hash_table_contains(kinds, pause->kind))
            g_hash_table_insert(kinds, (void *)pause->kind, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(kinds, pause->kind), pause);
    }
    g_hash_table_iter_init(&each, kinds);
    for (void *kind, *pauses; g_hash_table_iter_next(&each, &kind, &pauses);) {
        struct gc_figures figures = figures_of(kind, pauses);

        g_array_append_val(summary->kinds, figures);
    }
    g_array_sort(summary->kinds, by_kind_total);
}

static void add_phase(struct gc_summary *summary, GHashTable *places, const struct gc_part *part) {
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, part->name));

    if (!place) {
        place = g_array_append_val(summary->phases, ((struct gc_phase_sum){part->name}))->len;
        g_hash_table_insert(places, (void *)part->name, GUINT_TO_POINTER(place));
    }
    g_array_index(summary->phases, struct gc_phase_sum, place - 1).total += part->duration;
}

static void sum_subjects(struct gc_summary *summary, const GPtrArray *subjects) {
    for (guint i = 0; i < subjects->len; i++) {
        const struct gc_subject *subject = subjects->pdata[i];

        if (!subject->watched)
            continue;
        summary->n_watched++;
        summary->lost += subject->lost;
        summary->paused_ns += subject->paused_ns;
        /* One that cannot be probed would only thin the others out. */
        if (subject->n_pauses || !subject->lack)
            summary->watched_ns += subject->span.last - subject->span.first;
    }
}

struct gc_summary gc_summary_compute(const struct collections *collections) {
    struct gc_summary summary = {g_ptr_array_new(),
                                 .kinds = g_array_new(FALSE, FALSE, sizeof(struct gc_figures)),
                                 .phases = g_array_new(FALSE, FALSE, sizeof(struct gc_phase_sum))};
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

    COLLECTIONS_FOR_EACH (entry, collections) {
        size_t bucket = 0;

        if (entry->concurrent) {
            summary.concurrent_ns += entry->duration;
            continue;
        }
        while (entry->duration >= gc_bucket_limits[bucket])
            bucket++;
        summary.buckets[bucket]++;
        g_ptr_array_add(summary.pauses, entry);
        for (size_t i = 0; i < entry->n_parts; i++)
            add_phase(&summary, places, collections_part(collections, entry, i));
    }
    g_ptr_array_sort(summary.pauses, by_duration);
    g_array_sort(summary.phases, by_phase_total);
    summary.all = figures_of(NULL, summary.pauses);
    sum_kinds(&summary);
    sum_subjects(&summary, collections->subjects);
    return summary;
}

void gc_summary_clear(struct gc_summary *summary) {
    g_ptr_array_unref(summary->pauses);
    g_array_unref(summary->kinds);
    g_array_unref(summary->phases);
}
