#include "client/heap/censuses.h"

#include <inttypes.h>

#include "lib/base/order.h"
#include "lib/control/message.h"

/* No heap is this large, and the classes of a record cannot overflow a sum with it. */
#define COUNT_MAX (UINT64_C(1) << 44)

enum member {
    MEMBER_SOURCE = 0,
    MEMBER_CLASSES = 5,
};

struct counts {
    int64_t objects, bytes;
};

struct row {
    const char *name, *origin; /* in a record's value */
    struct counts counts;
};

struct kept {
    uint64_t time;
    GVariant *value;
};

struct total {
    uint64_t time;
    struct counts counts;
};

/* The censuses of one process from one source. */
struct heap {
    json_t *process;
    struct kept first, last;
    GArray *totals;
};

struct censuses {
    GHashTable *heaps;
};

static void free_heap(void *data) {
    struct heap *heap = data;

    json_decref(heap->process);
    g_variant_unref(heap->first.value);
    g_variant_unref(heap->last.value);
    g_array_unref(heap->totals);
    g_free(heap);
}

struct censuses *censuses_new(void) {
    struct censuses *censuses = g_new(struct censuses, 1);

    censuses->heaps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_heap);
    return censuses;
}

void censuses_free(struct censuses *censuses) {
    if (!censuses)
        return;
    g_hash_table_unref(censuses->heaps);
    g_free(censuses);
}

/* Appends the classes of a census, with their counts multiplied by `sign`. Returns their sum. */
static struct counts append_rows(GArray *rows, GVariant *value, int sign) {
    /* Its strings stay where they are only once it is in one piece. */
    g_variant_get_data(value);
    /* Until GLib has checked the whole, it checks all earlier classes again for each one. */
    if (!g_variant_is_normal_form(value))
        return (struct counts){0};

    g_autoptr(GVariant) classes = g_variant_get_child_value(value, MEMBER_CLASSES);
    struct counts sum = {0};
    uint64_t objects, bytes;
    GVariantIter iter;
    struct row row;

    g_variant_iter_init(&iter, classes);
    while (g_variant_iter_next(&iter, "(^&ay^&aytt)", &row.name, &row.origin, &objects, &bytes)) {
        row.counts = (struct counts){sign * (int64_t)MIN(objects, COUNT_MAX),
                                     sign * (int64_t)MIN(bytes, COUNT_MAX)};
        sum.objects += row.counts.objects;
        sum.bytes += row.counts.bytes;
        g_array_append_val(rows, row);
    }
    return sum;
}

static GArray *new_rows(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct row));
}

static char *key_of(const struct profile_process *process, GVariant *value) {
    const char *source;

    g_variant_get_child(value, MEMBER_SOURCE, "^&ay", &source);
    return g_strdup_printf("%" PRIu64 " %s", profile_process_key(process), source);
}

static void keep(struct kept *kept, const struct profile_record *record) {
    g_autoptr(GBytes) bytes =
        g_bytes_new(g_variant_get_data(record->value), g_variant_get_size(record->value));

    g_clear_pointer(&kept->value, g_variant_unref);
    kept->time = record->time;
    kept->value = g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(PROFILE_CENSUS_TYPE), bytes, FALSE));
}

void censuses_add(struct censuses *censuses, const struct profile_batch *tables,
                  const struct profile_record *record) {
    if (record->kind != PROFILE_RECORD_CENSUS || !record->thread)
        return;

    const struct profile_process *process =
        &tables->processes[tables->threads[record->thread].process];
    g_autofree char *key = key_of(process, record->value);
    struct heap *heap = g_hash_table_lookup(censuses->heaps, key);

    if (!heap) {
        heap = g_new0(struct heap, 1);
        heap->process = json_pack("{sI so so}", "pid", (json_int_t)process->pid, "comm",
                                  message_text(process->comm), "runtime",
                                  message_text(*process->runtime ? process->runtime : NULL));
        heap->totals = g_array_new(FALSE, FALSE, sizeof(struct total));
        g_hash_table_insert(censuses->heaps, g_steal_pointer(&key), heap);
    }
    if (!heap->first.value || record->time < heap->first.time)
        keep(&heap->first, record);
    if (!heap->last.value || record->time > heap->last.time)
        keep(&heap->last, record);

    g_autoptr(GArray) rows = new_rows();
    struct total total = {record->time, append_rows(rows, record->value, 1)};
    g_array_append_val(heap->totals, total);
}

static int by_name(const void *a, const void *b) {
    const struct row *left = a, *right = b;

    return strcmp(left->name, right->name) ?: strcmp(left->origin, right->origin);
}

static int larger_first(const void *a, const void *b) {
    const struct counts *left = &((const struct row *)a)->counts;
    const struct counts *right = &((const struct row *)b)->counts;

    return descending(left->bytes, right->bytes) ?: by_name(a, b);
}

static json_t *describe_rows(GArray *rows) {
    json_t *classes = json_array();

    g_array_sort(rows, larger_first);
    for (guint i = 0; i < rows->len; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);

        if (row->counts.objects || row->counts.bytes)
            json_array_append_new(
                classes,
                json_pack("{so so sI sI}", "name", message_text(row->name), "origin",
                          message_text(*row->origin ? row->origin : NULL), "objects",
                          (json_int_t)row->counts.objects, "bytes", (json_int_t)row->counts.bytes));
    }
    return classes;
}

static json_t *describe_total(struct total total) {
    return json_pack("{sI sI sI}", "time_ns", (json_int_t)total.time, "objects",
                     (json_int_t)total.counts.objects, "bytes", (json_int_t)total.counts.bytes);
}

json_t *census_describe(GVariant *value, uint64_t time) {
    g_autoptr(GArray) rows = new_rows();
    json_t *census = describe_total((struct total){time, append_rows(rows, value, 1)});
    const char *source, *caveat;
    uint64_t duration, unread;
    gboolean live_only;

    g_variant_get(value, "(^&aybtt^&ay*)", &source, &live_only, &duration, &unread, &caveat, NULL);
    json_object_update_new(
        census, json_pack("{so sb sI sI so so}", "source", message_text(source), "live_only",
                          live_only, "duration_ns", (json_int_t)MIN(duration, INT64_MAX),
                          "unread_bytes", (json_int_t)MIN(unread, COUNT_MAX), "caveat",
                          message_text(*caveat ? caveat : NULL), "classes", describe_rows(rows)));
    return census;
}

static json_t *describe_growth(const struct heap *heap) {
    if (heap->first.time == heap->last.time)
        return json_null();

    g_autoptr(GArray) rows = new_rows();
    struct counts before = append_rows(rows, heap->first.value, -1);
    struct counts after = append_rows(rows, heap->last.value, 1);

    g_array_sort(rows, by_name);
    for (guint i = 1; i < rows->len; i++) {
        struct row *row = &g_array_index(rows, struct row, i), *previous = row - 1;

        if (by_name(row, previous) == 0) {
            row->counts.objects += previous->counts.objects;
            row->counts.bytes += previous->counts.bytes;
            previous->counts = (struct counts){0};
        }
    }
    return json_pack("{sI sI sI so}", "since_ns", (json_int_t)heap->first.time, "objects",
                     (json_int_t)after.objects + before.objects, "bytes",
                     (json_int_t)after.bytes + before.bytes, "classes", describe_rows(rows));
}

static int earlier_first(const void *a, const void *b) {
    const struct total *left = a, *right = b;

    return ascending(left->time, right->time);
}

static json_t *describe_heap(const struct heap *heap) {
    json_t *described = json_copy(heap->process);
    json_t *totals = json_array();

    g_array_sort(heap->totals, earlier_first);
    for (guint i = 0; i < heap->totals->len; i++) {
        const struct total *total = &g_array_index(heap->totals, struct total, i);

        /* Two dumps may hold the same one. */
        if (i == 0 || total->time != total[-1].time)
            json_array_append_new(totals, describe_total(*total));
    }
    json_object_set_new(described, "censuses", totals);
    json_object_set_new(described, "latest", census_describe(heap->last.value, heap->last.time));
    json_object_set_new(described, "growth", describe_growth(heap));
    return described;
}

static int latest_first(const void *a, const void *b) {
    const struct heap *left = a, *right = b;

    return descending(left->last.time, right->last.time);
}

json_t *censuses_describe(const struct censuses *censuses) {
    g_autoptr(GList) heaps = g_list_sort(g_hash_table_get_values(censuses->heaps), latest_first);
    json_t *described = json_array();

    for (const GList *link = heaps; link; link = link->next)
        json_array_append_new(described, describe_heap(link->data));
    return described;
}
