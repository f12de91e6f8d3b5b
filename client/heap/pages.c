/* A heap's pages by occupancy and by space, and the list of them. */
#include <inttypes.h>
#include <jitprof/wire.h>

#include "client/heap/surveys.h"
#include "lib/base/order.h"
#include "lib/profile/occupancy.h"

#define PERCENT 100

struct usage {
    uint32_t label; /* a band, or a place in the names */
    uint64_t pages, size, used;
    uint64_t fragmented; /* free bytes in pages that are partly used */
};

static void add_usage(struct usage *usage, uint32_t label, const struct jitprof_wire_page *row) {
    usage->label = label;
    usage->pages += row->pages;
    usage->size += row->size;
    usage->used += row->used;
    usage->fragmented += row->used ? row->size - row->used : 0;
}

static json_t *describe_usage(const struct usage *usage, json_t *object) {
    json_object_update_new(object,
                           json_pack("{sI sI sI sI}", "pages", (json_int_t)usage->pages, "bytes",
                                     (json_int_t)usage->size, "used_bytes", (json_int_t)usage->used,
                                     "fragmented_bytes", (json_int_t)usage->fragmented));
    return object;
}

static json_t *describe_bands(const struct usage bands[OCCUPANCY_BANDS]) {
    json_t *described = json_array();

    for (int band = 0; band < OCCUPANCY_BANDS; band++) {
        json_t *range =
            json_pack("{si si}", "from_percent", MAX(band - 1, 0) * PERCENT / OCCUPANCY_STEPS,
                      "to_percent", MIN(band, OCCUPANCY_STEPS) * PERCENT / OCCUPANCY_STEPS);

        json_array_append_new(described, describe_usage(&bands[band], range));
    }
    return described;
}

static int most_fragmented_first(const void *a, const void *b) {
    const struct usage *left = a, *right = b;

    return descending(left->fragmented, right->fragmented) ?: descending(left->size, right->size);
}

static json_t *describe_spaces(const struct survey *survey, GArray *spaces) {
    json_t *described = json_array();

    g_array_sort(spaces, most_fragmented_first);
    for (guint i = 0; i < spaces->len; i++) {
        const struct usage *space = &g_array_index(spaces, struct usage, i);
        const char *name = survey->names->pdata[space->label];

        if (space->pages)
            json_array_append_new(described,
                                  describe_usage(space, json_pack("{ss}", "name", name)));
    }
    return described;
}

static double occupancy_of(const struct jitprof_wire_page *page) {
    return PERCENT * (double)page->used / (double)page->size;
}

static int emptiest_first(const void *a, const void *b) {
    const struct jitprof_wire_page *left = a, *right = b;

    return ascending(occupancy_of(left), occupancy_of(right))
               ?: ascending(left->address, right->address);
}

static json_t *describe_listed(const struct survey *survey, GArray *listed) {
    json_t *described = json_array();

    g_array_sort(listed, emptiest_first);
    for (guint i = 0; i < listed->len; i++) {
        const struct jitprof_wire_page *page = &g_array_index(listed, struct jitprof_wire_page, i);
        g_autofree char *address = g_strdup_printf("0x%" PRIx64, page->address);

        json_array_append_new(described, json_pack("{ss ss sI sI}", "address", address, "space",
                                                   (const char *)survey->names->pdata[page->space],
                                                   "bytes", (json_int_t)page->size, "used_bytes",
                                                   (json_int_t)page->used));
    }
    return described;
}

json_t *pages_describe(const struct survey *survey, double occupancy) {
    g_autoptr(GArray) spaces = g_array_new(FALSE, TRUE, sizeof(struct usage));
    g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(struct jitprof_wire_page));
    struct usage total = {0}, bands[OCCUPANCY_BANDS] = {0};
    uint64_t summed = 0;

    g_array_set_size(spaces, survey->names->len);
    for (size_t i = 0; i < survey->n_rows; i++) {
        struct jitprof_wire_page row = ((const struct jitprof_wire_page *)survey->rows)[i];

        row.space = survey_name(survey, row.space);
        row.size = CLAMP(row.size, 1, SURVEY_COUNT_MAX);
        row.used = MIN(row.used, row.size);

        unsigned band = occupancy_band(row.used, row.size);
        add_usage(&total, 0, &row);
        add_usage(&bands[band], band, &row);
        add_usage(&g_array_index(spaces, struct usage, row.space), row.space, &row);
        if (row.pages != 1 || !row.address)
            summed += row.pages;
        else if (occupancy_of(&row) > MAX(occupancy, 0))
            g_array_append_val(listed, row);
    }
    return describe_usage(&total,
                          json_pack("{so so sf so sI}", "bands", describe_bands(bands), "spaces",
                                    describe_spaces(survey, spaces), "listed_above_percent",
                                    MAX(occupancy, 0), "listed", describe_listed(survey, listed),
                                    "summed_pages", (json_int_t)summed));
}
