#include "lib/profile/renames.h"

#include "lib/base/bisect.h"
#include "lib/base/order.h"

/* A frame's id in the upper half and a time in the lower, so that one order covers all frames. */
typedef unsigned __int128 point;

/* It lasts until the next one starts. */
struct stretch {
    point start;
    uint32_t rename; /* counting from 1; 0 is none */
    uint32_t skip;   /* while indexing: no stretch before this one is still free */
};

static point point_at(uint32_t frame, uint64_t time) {
    return (point)frame << 64 | time;
}

void renames_init(struct renames *renames, struct tables *tables) {
    *renames = (struct renames){
        .tables = tables,
        .rows = g_array_new(FALSE, FALSE, sizeof(struct profile_rename)),
        .stretches = g_array_new(FALSE, TRUE, sizeof(struct stretch)),
        .concerned = g_byte_array_new(),
        .latest = g_array_new(FALSE, TRUE, sizeof(struct resolved)),
        .pair_frames = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
}

void renames_clear(struct renames *renames) {
    g_array_unref(renames->rows);
    g_array_unref(renames->stretches);
    g_byte_array_unref(renames->concerned);
    g_array_unref(renames->latest);
    g_array_unref(renames->pair_frames);
    intern_clear(&renames->pairs);
}

static struct profile_rename read_rename(struct columns_in *in) {
    struct profile_rename rename = {0};

    rename.frame = columns_get_below(in, COLUMN_RENAME_FRAME, UINT32_MAX);
    rename.since = columns_get(in, COLUMN_RENAME_SINCE);
    rename.until = rename.since + columns_get(in, COLUMN_RENAME_SPAN);
    rename.owner.name = tables_get_text(in, COLUMN_RENAME_TEXT);
    rename.owner.script = tables_get_text(in, COLUMN_RENAME_TEXT);
    rename.owner.module = tables_get_text(in, COLUMN_RENAME_TEXT);
    rename.owner.build_id = tables_get_text(in, COLUMN_RENAME_TEXT);
    rename.as.variant = tables_get_text(in, COLUMN_RENAME_TEXT);
    rename.owner.line = (uint32_t)columns_get(in, COLUMN_RENAME_OWNER_LINE);
    rename.owner.column = (uint32_t)columns_get(in, COLUMN_RENAME_OWNER_COLUMN);
    rename.as.line = (uint32_t)columns_get(in, COLUMN_RENAME_LINE);
    rename.as.column = (uint32_t)columns_get(in, COLUMN_RENAME_COLUMN);
    rename.as.tier = columns_get_enum(in, COLUMN_RENAME_TIER, PROFILE_TIER_COUNT, PROFILE_TIER_JIT);
    rename.as.unnamed = columns_get_enum(in, COLUMN_RENAME_UNNAMED, PROFILE_UNNAMED_COUNT,
                                         PROFILE_UNNAMED_NO_SYMBOL);
    rename.as.osr = columns_get(in, COLUMN_RENAME_OSR) != 0;
    rename.as.version = columns_get(in, COLUMN_RENAME_VERSION);
    rename.as.offset = (uint32_t)columns_get(in, COLUMN_RENAME_OFFSET);
    in->failed |= rename.until < rename.since;
    return rename;
}

void renames_add(struct renames *renames, struct columns_in *in) {
    const size_t cost = sizeof(struct profile_rename) + 2 * sizeof(struct stretch);
    guint n_before = renames->rows->len;

    tables_keep_text(renames->tables, in, COLUMN_RENAME_TEXT);
    while (columns_more(in, COLUMN_RENAME_FRAME)) {
        struct profile_rename rename = read_rename(in);

        g_array_append_val(renames->rows, rename);
        in->failed |= !tables_charge(renames->tables, cost);
    }
    if (in->failed)
        g_array_set_size(renames->rows, n_before);
}

static int compare_stretches(const void *a, const void *b) {
    const struct stretch *one = a, *other = b;

    return ascending(one->start, other->start);
}

/* The last stretch that starts at or before `at`, other than the one that marks the end. */
static uint32_t find_stretch(const GArray *stretches, point at) {
    const struct stretch *all = (void *)stretches->data;

    return (uint32_t)bisect(stretches->len - 2, i, all[i + 1].start <= at);
}

static uint32_t first_free(struct stretch *stretches, uint32_t i) {
    while (stretches[i].rename) {
        uint32_t next = stretches[i].skip;

        if (stretches[next].rename)
            stretches[i].skip = stretches[next].skip;
        i = next;
    }
    return i;
}

/* Cuts time at every rename's ends. Then the renames, latest first, take what is still free. */
void renames_index(struct renames *renames) {
    const struct profile_rename *rows = (void *)renames->rows->data;
    uint32_t n_rows = renames->rows->len;

    g_byte_array_set_size(renames->concerned, 0);
    g_array_set_size(renames->latest, 0);
    g_array_set_size(renames->stretches, 0);

    struct stretch *stretches = (void *)g_array_set_size(renames->stretches, 2 * n_rows + 2)->data;

    stretches[2 * n_rows + 1].start = ~(point)0;
    for (size_t i = 0; i < n_rows; i++) {
        stretches[2 * i].start = point_at(rows[i].frame, rows[i].since);
        stretches[2 * i + 1].start = point_at(rows[i].frame, rows[i].until) + 1;
    }
    g_array_sort(renames->stretches, compare_stretches);

    for (uint32_t id = n_rows; id; id--) {
        const struct profile_rename *row = &rows[id - 1];
        uint32_t i = find_stretch(renames->stretches, point_at(row->frame, row->since));

        while (stretches[i = first_free(stretches, i)].start <= point_at(row->frame, row->until)) {
            stretches[i].rename = id;
            stretches[i].skip = i + 1;
        }
    }
}

void renames_follow_frames(struct renames *renames) {
    const GArray *origins = renames->tables->origins;
    guint frame = renames->concerned->len;

    for (g_byte_array_set_size(renames->concerned, origins->len); frame < origins->len; frame++) {
        uint32_t origin = g_array_index(origins, uint32_t, frame);
        const struct stretch *first =
            &g_array_index(renames->stretches, struct stretch,
                           find_stretch(renames->stretches, point_at(origin, 0)));

        renames->concerned->data[frame] =
            first[0].rename || first[1].start <= point_at(origin, UINT64_MAX);
    }
}

static uint32_t apply(struct renames *renames, uint32_t frame, uint32_t rename) {
    struct tables *tables = renames->tables;
    uint32_t key[] = {frame, rename};
    uint32_t pair;

    if (intern_add(&renames->pairs, key, sizeof(key), &pair)) {
        struct profile_rename *row =
            &g_array_index(renames->rows, struct profile_rename, rename - 1);
        const struct profile_frame *was =
            &g_array_index(tables->frames, struct profile_frame, frame);
        struct profile_frame as = row->as;
        uint32_t id = 0;

        as.address = was->address;
        as.process = was->process;
        as.walker = was->walker;
        if (tables_charge(tables, sizeof(row->owner) + 2 * sizeof(as))) {
            as.owner = tables_add_owner(tables, &row->owner);
            id = tables_add_frame(tables, &as, row->frame);
        }
        g_array_append_val(renames->pair_frames, id);
    }
    return g_array_index(renames->pair_frames, uint32_t, pair - 1);
}

static struct resolved look_up(struct renames *renames, uint32_t frame, uint64_t time) {
    uint32_t origin = g_array_index(renames->tables->origins, uint32_t, frame);
    uint32_t i = find_stretch(renames->stretches, point_at(origin, time));
    const struct stretch *stretch = &g_array_index(renames->stretches, struct stretch, i);

    return (struct resolved){
        .since = (uint64_t)MAX(stretch[0].start, point_at(origin, 0)),
        .until = (uint64_t)MIN(stretch[1].start - 1, point_at(origin, UINT64_MAX)),
        .id = stretch->rename ? apply(renames, frame, stretch->rename) : frame,
    };
}

struct resolved renames_resolve(struct renames *renames, uint32_t frame, uint64_t time) {
    if (frame >= renames->latest->len)
        g_array_set_size(renames->latest, frame + 1);

    struct resolved *latest = &g_array_index(renames->latest, struct resolved, frame);
    if (!resolved_holds(latest, time))
        *latest = look_up(renames, frame, time);
    return *latest;
}
