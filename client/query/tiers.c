#include "client/query/tiers.h"

#include <string.h>
#include <xxhash.h>

/* Where code is compiled: a process, or one of its isolates. */
struct home {
    uint32_t process; /* an entry */
    uint32_t isolate; /* a tid, or 0 */
    bool optimizes;
    bool traces;
};

/* The key of a count. Its `owner` is an entry as the profile has it, without source maps. */
struct subject {
    uint32_t owner;
    uint32_t process;
    uint32_t isolate;
    uint32_t what; /* a remark's kind, or one of those below */
    GQuark reason;
};

enum {
    COUNT_VERSIONS = PROFILE_REMARK_COUNT,
    COUNT_DEOPTIMIZATIONS
};

struct tiers {
    struct entries *entries;
    struct sites *sites;
    const struct categories *categories;
    GHashTable *rows;     /* by owner */
    GHashTable *counts;   /* by struct subject */
    GHashTable *versions; /* those that are counted */

    /* By the segment's ids. */
    GArray *homes;  /* by thread */
    GArray *owners; /* entries, plus one */
    GArray *seen;   /* of bool, by stack: the versions of its frames are counted */
};

static guint subject_hash(const void *subject) {
    return (guint)XXH3_64bits(subject, sizeof(struct subject));
}

static gboolean subject_equal(const void *left, const void *right) {
    return memcmp(left, right, sizeof(struct subject)) == 0;
}

static void row_free(void *data) {
    struct tiers_row *row = data;

    g_array_unref(row->remarks);
    g_free(row);
}

struct tiers *tiers_new(struct entries *entries, struct sites *sites,
                        const struct categories *categories) {
    struct tiers *tiers = g_new(struct tiers, 1);

    *tiers = (struct tiers){
        .entries = entries,
        .sites = sites,
        .categories = categories,
        .rows = g_hash_table_new_full(NULL, NULL, NULL, row_free),
        .counts = g_hash_table_new_full(subject_hash, subject_equal, g_free, NULL),
        .versions = g_hash_table_new(NULL, NULL),
        .homes = g_array_new(false, false, sizeof(struct home)),
        .owners = g_array_new(false, true, sizeof(uint32_t)),
        .seen = g_array_new(false, true, sizeof(bool)),
    };
    return tiers;
}

void tiers_free(struct tiers *tiers) {
    if (!tiers)
        return;
    g_hash_table_unref(tiers->rows);
    g_hash_table_unref(tiers->counts);
    g_hash_table_unref(tiers->versions);
    g_array_unref(tiers->homes);
    g_array_unref(tiers->owners);
    g_array_unref(tiers->seen);
    g_free(tiers);
}

static struct home find_home(struct tiers *tiers, const struct profile_batch *batch, uint32_t id) {
    if (!id)
        return (struct home){0};

    const struct profile_thread *thread = &batch->threads[id];
    const struct profile_process *process = &batch->processes[thread->process];
    struct entry entry = {ENTRY_PROCESS, .pid = process->pid, .start_ns = process->start_ns,
                          .machine = profile_machine(process), .host = process->host};

    return (struct home){
        .process = entries_add(tiers->entries, &entry),
        .isolate = engine_lists(ENGINE_ISOLATES, process->runtime) ? thread->tid : 0,
        .optimizes = !engine_lists(ENGINE_NO_OPTIMIZER, process->runtime),
        .traces = engine_lists(ENGINE_TRACES, process->runtime),
    };
}

static uint32_t add_owner(struct tiers *tiers, const struct profile_owner *owner) {
    struct entry entry = {ENTRY_FUNCTION, owner->name, owner->script, .line = owner->line,
                          .column = owner->column};

    return entries_add(tiers->entries, &entry);
}

static uint32_t owner_of(struct tiers *tiers, const struct profile_batch *batch,
                         const struct profile_frame *frame) {
    uint32_t *known = &g_array_index(tiers->owners, uint32_t, frame->owner);

    if (!*known)
        *known = add_owner(tiers, &batch->owners[frame->owner]) + 1;
    return *known - 1;
}

static struct tiers_row *row_of(struct tiers *tiers, uint32_t owner) {
    struct tiers_row *row = g_hash_table_lookup(tiers->rows, GUINT_TO_POINTER(owner));

    if (!row) {
        row = g_new(struct tiers_row, 1);
        *row =
            (struct tiers_row){owner, .last_variant = "", .last_tier = TIER_NONE,
                               .remarks = g_array_new(false, false, sizeof(struct tiers_remark))};
        g_hash_table_insert(tiers->rows, GUINT_TO_POINTER(owner), row);
    }
    return row;
}

static uint32_t get_count(const struct tiers *tiers, struct subject subject) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(tiers->counts, &subject));
}

static void set_count(struct tiers *tiers, struct subject subject, uint64_t count) {
    g_hash_table_insert(tiers->counts, g_memdup2(&subject, sizeof(subject)),
                        GUINT_TO_POINTER(MIN(count, UINT32_MAX)));
}

static bool is_owner(const struct profile_frame *frame) {
    return frame_is_managed(frame) && !frame->unnamed;
}

/* An inlined frame has its host's version, and an interpreted one was not compiled. */
static bool is_compilation(const struct profile_frame *frame) {
    return frame->version && frame->walker != PROFILE_WALKER_INLINED &&
           frame->tier != PROFILE_TIER_INTERPRETED;
}

/* Gives every owner on the stack a row, and counts the versions that are new. */
static void meet_owners(struct tiers *tiers, const struct profile_batch *batch,
                        const struct profile_sample *sample, struct home home) {
    bool *seen = (void *)tiers->seen->data;

    for (uint32_t id = sample->stack; id && !seen[id]; id = batch->stacks[id].parent) {
        const struct profile_frame *frame = &batch->frames[batch->stacks[id].frame];

        seen[id] = true;
        if (!is_owner(frame))
            continue;

        struct subject subject = {owner_of(tiers, batch, frame), home.process, home.isolate,
                                  COUNT_VERSIONS};
        struct tiers_row *row = row_of(tiers, subject.owner);
        if (!row->sampled) {
            uint32_t mapper = sites_mapper(tiers->sites, sample);

            row->entry = sites_frame(tiers->sites, batch->stacks[id].frame, mapper).site.entry;
            row->sampled = true;
        }
        if (!home.traces && is_compilation(frame) &&
            g_hash_table_add(tiers->versions, GSIZE_TO_POINTER(frame->version))) {
            uint32_t count = get_count(tiers, subject) + 1;

            set_count(tiers, subject, count);
            row->compilations = MAX(row->compilations, count);
        }
    }
}

static void add_time(struct tiers *tiers, const struct profile_batch *batch,
                     const struct profile_sample *sample, struct home home) {
    uint32_t id = sample->stack;

    while (!frame_is_managed(&batch->frames[batch->stacks[id].frame]))
        id = batch->stacks[id].parent;

    const struct profile_frame *frame = &batch->frames[batch->stacks[id].frame];
    if (!is_owner(frame))
        return;

    struct tiers_row *row = row_of(tiers, owner_of(tiers, batch, frame));
    bool low = frame->tier == PROFILE_TIER_INTERPRETED || frame->tier == PROFILE_TIER_BASELINE;

    row->ns += sample->weight;
    row->tier_ns[frame->tier] += sample->weight;
    if (frame->osr)
        row->osr_ns += sample->weight;
    if (low && home.optimizes && categories_of(tiers->categories, sample) == CATEGORY_APPLICATION)
        row->low_ns += sample->weight;
    if (sample->time < row->last_time)
        return;
    row->last_time = sample->time;
    row->last_tier = frame->tier;
    row->last_osr = frame->osr;
    if (!g_str_equal(row->last_variant, frame->variant))
        row->last_variant = g_intern_string(frame->variant);
}

void tiers_add(struct tiers *tiers, const struct profile_batch *batch) {
    if (batch->new_names) {
        g_array_set_size(tiers->homes, 0);
        g_array_set_size(tiers->owners, 0);
    }
    if (batch->new_stacks)
        g_array_set_size(tiers->seen, 0);
    g_array_set_size(tiers->owners, batch->n_owners);
    g_array_set_size(tiers->seen, batch->n_stacks);
    while (tiers->homes->len < batch->n_threads) {
        struct home home = find_home(tiers, batch, tiers->homes->len);

        g_array_append_val(tiers->homes, home);
    }

    for (size_t i = 0; i < batch->n_samples; i++) {
        const struct profile_sample *sample = &batch->samples[i];
        struct home home = g_array_index(tiers->homes, struct home, sample->thread);

        if (!categories_has_managed(tiers->categories, sample->stack))
            continue;
        meet_owners(tiers, batch, sample, home);
        add_time(tiers, batch, sample, home);
    }
}

static void list_remark(struct tiers_row *row, struct tiers_remark remark) {
    for (guint i = 0; i < row->remarks->len; i++) {
        struct tiers_remark *listed = &g_array_index(row->remarks, struct tiers_remark, i);

        if (listed->kind == remark.kind && listed->reason == remark.reason) {
            listed->count = MAX(listed->count, remark.count);
            return;
        }
    }
    if (row->remarks->len < TIERS_REMARKS_MAX)
        g_array_append_val(row->remarks, remark);
}

void tiers_add_remark(struct tiers *tiers, const struct profile_batch *tables,
                      const struct profile_record *record) {
    struct profile_owner owner = {0};
    const char *reason;
    uint32_t total;
    uint8_t kind;

    g_variant_get(record->value, "((^&ay^&ayuu)y^&ayu)", &owner.name, &owner.script, &owner.line,
                  &owner.column, &kind, &reason, &total);

    struct home home = find_home(tiers, tables, record->thread);
    if (kind >= PROFILE_REMARK_COUNT || (kind == PROFILE_REMARK_COMPILED && home.traces))
        return;

    struct subject subject = {add_owner(tiers, &owner), home.process, 0, kind,
                              g_quark_from_string(reason)};
    struct tiers_row *row = row_of(tiers, subject.owner);
    uint32_t before = get_count(tiers, subject);

    total = MAX(total, 1);
    if (total <= before)
        return;
    set_count(tiers, subject, total);
    if (kind == PROFILE_REMARK_COMPILED) {
        row->compilations = MAX(row->compilations, total);
        return;
    }
    list_remark(row, (struct tiers_remark){kind, g_quark_to_string(subject.reason), total});
    if (kind == PROFILE_REMARK_DEOPTIMIZED) {
        struct subject all = {subject.owner, subject.process, 0, COUNT_DEOPTIMIZATIONS};

        set_count(tiers, all, (uint64_t)get_count(tiers, all) + total - before);
        row->deoptimizations = MAX(row->deoptimizations, get_count(tiers, all));
    }
}

GPtrArray *tiers_rows(const struct tiers *tiers) {
    GPtrArray *rows = g_ptr_array_new();
    GHashTableIter iter;
    void *row;

    for (g_hash_table_iter_init(&iter, tiers->rows); g_hash_table_iter_next(&iter, NULL, &row);)
        g_ptr_array_add(rows, row);
    return rows;
}
