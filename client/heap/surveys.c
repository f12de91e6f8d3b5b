#include "client/heap/surveys.h"

#include <inttypes.h>

#include <jitprof/jitprof.h>

#include "client/heap/censuses.h"
#include "lib/base/cursor.h"
#include "lib/base/order.h"
#include "lib/base/text.h"
#include "lib/control/message.h"
#include "lib/profile/census.h"

struct latest {
    enum profile_record_kind kind;
    uint64_t time;
    json_t *process;
    GBytes *value;
};

struct surveys {
    GHashTable *latest;
};

static void free_latest(void *data) {
    g_autofree struct latest *latest = data;

    json_decref(latest->process);
    g_bytes_unref(latest->value);
}

struct surveys *surveys_new(void) {
    struct surveys *surveys = g_new(struct surveys, 1);

    surveys->latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_latest);
    return surveys;
}

void surveys_free(struct surveys *surveys) {
    if (surveys)
        g_hash_table_unref(surveys->latest);
    g_free(surveys);
}

void surveys_add(struct surveys *surveys, const struct profile_batch *tables,
                 const struct profile_record *record) {
    if (!(SURVEYS_RECORDS & 1U << record->kind) || !record->thread)
        return;

    const struct profile_process *process =
        &tables->processes[tables->threads[record->thread].process];
    g_autofree char *key =
        g_strdup_printf("%" PRIu64 " %d", profile_process_key(process), record->kind);
    struct latest *latest = g_hash_table_lookup(surveys->latest, key);

    if (latest && latest->time >= record->time)
        return;
    latest = g_new(struct latest, 1);
    *latest = (struct latest){
        record->kind, record->time,
        json_pack("{sI so sI}", "pid", (json_int_t)process->pid, "comm",
                  message_text(process->comm), "time_ns", (json_int_t)record->time),
        g_bytes_new(g_variant_get_data(record->value), g_variant_get_size(record->value))};
    g_hash_table_insert(surveys->latest, g_steal_pointer(&key), latest);
}

static void add_name(struct survey *survey, GHashTable *places, const char *text) {
    g_autofree char *cut = g_strndup(text, JITPROF_TEXT_MAX);
    g_autofree char *name = text_printable(cut);
    void *place;

    if (!g_hash_table_lookup_extended(places, name, NULL, &place)) {
        place = GUINT_TO_POINTER(survey->names->len);
        g_hash_table_insert(places, name, place);
        g_ptr_array_add(survey->names, g_steal_pointer(&name));
    }

    uint32_t number = GPOINTER_TO_UINT(place);
    g_array_append_val(survey->numbers, number);
}

static json_t *describe(const struct latest *latest, const struct survey_choice *choice) {
    bool pages = latest->kind == PROFILE_RECORD_PAGES;
    g_autoptr(GVariant) value = g_variant_ref_sink(g_variant_new_from_bytes(
        G_VARIANT_TYPE(profile_record_types[latest->kind]), latest->value, FALSE));
    g_autoptr(GVariant) texts = g_variant_get_child_value(value, 0);
    g_autoptr(GVariant) rows = g_variant_get_child_value(value, 1);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    struct cursor list = cursor_over(g_variant_get_data(texts), g_variant_get_size(texts));
    struct survey survey = {names, numbers};

    survey.rows = g_variant_get_fixed_array(rows, &survey.n_rows,
                                            pages ? sizeof(struct jitprof_wire_page)
                                                  : sizeof(struct jitprof_wire_objects));
    add_name(&survey, places, pages ? "(other spaces)" : CENSUS_OTHERS);
    while (cursor_left(&list))
        add_name(&survey, places, cursor_string(&list));

    json_t *described = json_copy(latest->process);
    json_object_update_new(described, pages ? pages_describe(&survey, choice->occupancy)
                                            : marking_describe(&survey, choice->class_name));
    return described;
}

static int latest_first(const void *a, const void *b) {
    const struct latest *left = a, *right = b;

    return descending(left->time, right->time);
}

json_t *surveys_describe(const struct surveys *surveys, enum profile_record_kind kind,
                         const struct survey_choice *choice) {
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(surveys->latest), latest_first);
    json_t *described = json_array();

    for (const GList *link = all; link; link = link->next)
        if (((const struct latest *)link->data)->kind == kind)
            json_array_append_new(described, describe(link->data, choice));
    return described;
}
