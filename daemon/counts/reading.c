#include "daemon/counts/reading.h"

#include "daemon/source/wire/wire.h"
#include "lib/base/clock.h"
#include "lib/base/cursor.h"
#include "lib/profile/record.h"

struct described {
    struct ledger_description fixed;
    const struct ledger_block *blocks;
    const uint32_t *successors;
    const char *name, *script, *variant, *schedule, *listing;
};

static void clear_reading(void *data) {
    struct reading *reading = data;

    g_variant_unref(reading->tally);
    g_clear_pointer(&reading->listing, g_variant_unref);
}

GArray *readings_new(void) {
    GArray *readings = g_array_new(FALSE, FALSE, sizeof(struct reading));

    g_array_set_clear_func(readings, clear_reading);
    return readings;
}

static bool parse(struct cursor in, uint32_t n_blocks, struct described *out) {
    const struct ledger_description *fixed = cursor_bytes(&in, sizeof(*fixed));

    if (!fixed || (fixed->n_blocks && fixed->n_blocks != n_blocks))
        return false;

    struct described found = {*fixed};
    found.blocks = cursor_bytes(&in, fixed->n_blocks * sizeof(*found.blocks));
    found.successors = cursor_bytes(&in, fixed->n_successors * sizeof(*found.successors));
    found.name = cursor_string(&in);
    found.script = cursor_string(&in);
    found.variant = cursor_string(&in);
    found.schedule = cursor_string(&in);
    found.listing = cursor_string(&in);
    if (!in.failed)
        *out = found;
    return !in.failed;
}

static GVariant *new_time(uint64_t time, uint64_t wall_offset) {
    return g_variant_new_uint64(time ? time + wall_offset : 0);
}

/* Here, in a job, so that the loop has only to copy it. */
static GVariant *serialised(GVariant *value) {
    g_variant_get_data(g_variant_ref_sink(value));
    return value;
}

bool reading_make(struct reading *reading, uint64_t id, const struct ledger_tally *tally,
                  uint64_t zeroed, const void *description, size_t size) {
    struct described what = {
        .name = "", .script = "", .variant = "", .schedule = "", .listing = ""};
    bool sound = !description || parse(cursor_over(description, size), tally->n_blocks, &what);
    uint64_t wall_offset = clock_wall_offset();
    GVariant *owner[] = {g_variant_new_bytestring(what.name), g_variant_new_bytestring(what.script),
                         g_variant_new_uint32(what.fixed.line),
                         g_variant_new_uint32(what.fixed.column)};
    GVariant *members[] = {
        g_variant_new_uint64(id),
        new_time(tally->born, wall_offset),
        new_time(zeroed, wall_offset),
        new_time(tally->freed, wall_offset),
        g_variant_new_uint64(what.fixed.address),
        g_variant_new_tuple(owner, G_N_ELEMENTS(owner)),
        g_variant_new_byte(wire_tier(what.fixed.tier)),
        g_variant_new_bytestring(what.variant),
        g_variant_new_fixed_array(G_VARIANT_TYPE_UINT64, tally->counters, tally->n_blocks,
                                  sizeof(*tally->counters)),
        g_variant_new_fixed_array(G_VARIANT_TYPE("(uuuu)"), what.blocks, what.fixed.n_blocks,
                                  sizeof(*what.blocks)),
        g_variant_new_fixed_array(G_VARIANT_TYPE_UINT32, what.successors, what.fixed.n_successors,
                                  sizeof(*what.successors)),
        g_variant_new_bytestring(what.schedule),
    };

    reading->tally = serialised(g_variant_new_tuple(members, G_N_ELEMENTS(members)));
    reading->listing = *what.listing ? serialised(g_variant_new("(t^ay)", id, what.listing)) : NULL;
    return sound;
}
