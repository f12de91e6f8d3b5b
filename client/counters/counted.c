#include "client/counters/counted.h"

#include "lib/base/bisect.h"
#include "lib/base/order.h"
#include "lib/base/text.h"

#define RECORD_COST 256
#define GENERATED_MODULE "[jit]"

/* Of PROFILE_TALLY_TYPE. */
enum member {
    MEMBER_ID,
    MEMBER_BORN,
    MEMBER_ZEROED,
    MEMBER_FREED,
    MEMBER_ADDRESS,
    MEMBER_OWNER,
    MEMBER_TIER,
    MEMBER_VARIANT,
    MEMBER_COUNTS,
    MEMBER_BLOCKS,
    MEMBER_SUCCESSORS,
    MEMBER_SCHEDULE,
};

struct stored_block {
    uint32_t id, offset, size, n_successors;
};

static uint64_t number_of(GVariant *record, enum member member) {
    g_autoptr(GVariant) child = g_variant_get_child_value(record, member);

    return g_variant_get_uint64(child);
}

/* These two point into the record. */
static const void *array_of(GVariant *record, enum member member, size_t size, size_t *count) {
    g_autoptr(GVariant) child = g_variant_get_child_value(record, member);

    return g_variant_get_fixed_array(child, count, size);
}

static const char *text_of(GVariant *record, size_t member) {
    g_autoptr(GVariant) child = g_variant_get_child_value(record, member);

    return g_variant_get_bytestring(child);
}

static guint hash_counted(const void *key) {
    return g_int64_hash(&((const struct counted *)key)->id);
}

static gboolean is_same_counted(const void *left, const void *right) {
    const struct counted *a = left, *b = right;

    return a->id == b->id && a->process == b->process;
}

static void free_counted(void *data) {
    g_autofree struct counted *counted = data;

    g_clear_pointer(&counted->record, g_variant_unref);
    g_clear_pointer(&counted->listing, g_variant_unref);
}

struct counts *counts_new(struct tally *tally) {
    struct counts counts = {
        tally, g_hash_table_new_full(hash_counted, is_same_counted, free_counted, NULL),
        runs_new()};

    return g_memdup2(&counts, sizeof(counts));
}

void counts_free(struct counts *counts) {
    if (!counts)
        return;
    g_hash_table_unref(counts->all);
    runs_free(counts->runs);
    g_free(counts);
}

static void keep(struct counts *counts, GVariant **slot, GVariant *value) {
    counts->bytes -= *slot ? RECORD_COST + g_variant_get_size(*slot) : 0;
    counts->bytes += RECORD_COST + g_variant_get_size(value);
    counts->full |= counts->bytes > COUNTED_BYTES_MAX;
    g_clear_pointer(slot, g_variant_unref);
    *slot = g_variant_ref(value);
}

static void take_reading(struct counts *counts, struct counted *counted,
                         const struct profile_process *process,
                         const struct profile_record *record) {
    g_autoptr(GVariant) stored = g_variant_get_child_value(record->value, MEMBER_OWNER);
    struct profile_owner owner = {.module = GENERATED_MODULE, .build_id = ""};
    size_t n_counts;
    const uint64_t *values = array_of(record->value, MEMBER_COUNTS, sizeof(*values), &n_counts);

    g_variant_get(stored, "(^&ay^&ayuu)", &owner.name, &owner.script, &owner.line, &owner.column);
    counted->function =
        loci_add_frame(&counts->tally->loci, NULL, process, &owner, &(struct profile_frame){0})
            ->function;
    counted->read = record->time;
    counted->total = 0;
    for (size_t i = 0; i < n_counts; i++)
        counted->total = counted_add(counted->total, values[i]);
    keep(counts, &counted->record, record->value);
}

static void on_record(void *context, const struct profile_batch *tables,
                      const struct profile_record *record) {
    struct counts *counts = context;

    if (!(PROFILE_RECORDS_OF_COUNTERS >> record->kind & 1)) {
        tally_visitor(counts->tally).record(counts->tally, tables, record);
        return;
    }
    if (record->version || counts->full)
        return;

    const struct profile_process *process =
        &tables->processes[tables->threads[record->thread].process];
    struct counted key = {number_of(record->value, MEMBER_ID), process->pid,
                          profile_process_key(process)};
    struct counted *counted = g_hash_table_lookup(counts->all, &key);
    if (!counted) {
        counted = g_memdup2(&key, sizeof(key));
        g_hash_table_add(counts->all, counted);
    }
    /* The two kinds are in blocks of their own, so a listing may come before or after. */
    if (record->kind == PROFILE_RECORD_TALLY && record->time >= counted->read)
        take_reading(counts, counted, process, record);
    else if (record->kind == PROFILE_RECORD_LISTING && record->time >= counted->listed) {
        counted->listed = record->time;
        keep(counts, &counted->listing, record->value);
    }
}

static void on_batch(void *context, const struct profile_batch *batch) {
    struct counts *counts = context;

    tally_visitor(counts->tally).batch(counts->tally, batch);
    if (!counts->tally->full)
        runs_add(counts->runs, batch);
}

struct profile_visitor counts_visitor(struct counts *counts) {
    return (struct profile_visitor){.batch = on_batch,
                                    .context = counts,
                                    .record = on_record,
                                    .record_kinds = tally_visitor(counts->tally).record_kinds |
                                                    PROFILE_RECORDS_OF_COUNTERS};
}

static char *printable_lines(const char *text) {
    GString *out = g_string_new(NULL);

    while (*text) {
        size_t length = strcspn(text, "\t\r\n");
        g_autofree char *piece = g_strndup(text, length);
        g_autofree char *printable = text_printable(piece);

        g_string_append(out, printable);
        text += length + (text[length] == '\r' && text[length + 1] == '\n');
        if (*text)
            g_string_append_c(out, *text++ == '\t' ? '\t' : '\n');
    }
    return g_string_free(out, FALSE);
}

static void read_blocks(struct counted_view *view, GVariant *record) {
    size_t n_stored, n_left;
    const uint64_t *values = array_of(record, MEMBER_COUNTS, sizeof(*values), &view->n_blocks);
    const struct stored_block *stored = array_of(record, MEMBER_BLOCKS, sizeof(*stored), &n_stored);
    const uint32_t *successors = array_of(record, MEMBER_SUCCESSORS, sizeof(*successors), &n_left);

    view->blocks = g_new(struct counted_block, view->n_blocks);
    for (size_t i = 0; i < view->n_blocks; i++) {
        struct stored_block block = i < n_stored ? stored[i] : (struct stored_block){(uint32_t)i};
        uint32_t n_successors = (uint32_t)MIN(block.n_successors, n_left);

        view->blocks[i] = (struct counted_block){block.id,
                                                 block.offset,
                                                 block.size,
                                                 n_successors,
                                                 successors,
                                                 values[i],
                                                 view->address && block.size};
        if (n_successors)
            successors += n_successors;
        n_left -= n_successors;
    }
}

/* `spots` hold running sums. */
static struct weight weight_below(const GArray *spots, uint64_t offset) {
    size_t low = bisect(spots->len, i, g_array_index(spots, struct run_spot, i).offset < offset);

    return low ? g_array_index(spots, struct run_spot, low - 1).weight : (struct weight){0};
}

static void place_samples(struct counted_view *view, GArray *spots) {
    for (guint i = 0; i < spots->len; i++) {
        struct run_spot *spot = &g_array_index(spots, struct run_spot, i);

        weight_add(&view->sampled, spot->weight);
        spot->weight = view->sampled;
    }
    for (size_t i = 0; i < view->n_blocks; i++) {
        struct counted_block *block = &view->blocks[i];
        struct weight before = weight_below(spots, block->offset);
        struct weight through = weight_below(spots, (uint64_t)block->offset + block->size);

        block->sampled = (struct weight){.self_ns = through.self_ns - before.self_ns,
                                         .samples = through.samples - before.samples};
    }
}

static int by_count(const void *left, const void *right, void *unused) {
    const struct counted_block *a = left, *b = right;

    return descending(a->count, b->count);
}

struct counted_view counted_view(const struct counts *counts, const struct counted *counted) {
    GVariant *record = counted->record;
    uint64_t born = number_of(record, MEMBER_BORN);
    struct counted_view view = {
        .counted = counted,
        .since = number_of(record, MEMBER_ZEROED) ?: born,
        .freed = number_of(record, MEMBER_FREED),
        .address = number_of(record, MEMBER_ADDRESS),
        .variant = text_of(record, MEMBER_VARIANT),
        .schedule = printable_lines(text_of(record, MEMBER_SCHEDULE)),
        .listing = printable_lines(counted->listing ? text_of(counted->listing, 1) : ""),
    };
    g_autoptr(GArray) spots = runs_find(counts->runs, counted->process, view.address,
                                        (struct profile_span){born, view.freed ?: counted->read});

    g_variant_get_child(record, MEMBER_TIER, "y", &view.tier);
    view.tier = view.tier < PROFILE_TIER_COUNT ? view.tier : PROFILE_TIER_JIT;
    read_blocks(&view, record);
    place_samples(&view, spots);
    g_qsort_with_data(view.blocks, (int)view.n_blocks, sizeof(*view.blocks), by_count, NULL);
    return view;
}

void counted_view_clear(struct counted_view *view) {
    g_free(view->schedule);
    g_free(view->listing);
    g_free(view->blocks);
}
