#include "daemon/keeper/keeper.h"

#include "daemon/engine/counters.h"
#include "daemon/keeper/fetch.h"
#include "daemon/keeper/records.h"
#include "daemon/process/process.h"

#define CODE_SIZE_MAX (2U << 20)
#define KEPT_MAX 16384
#define KEPT_COST 64

/*
 * A process that compiles all the time must not fill the store, or the loop, with code that ran
 * once. Samples pay for code, and what is refused now is asked for again by its next sample. A
 * version with too few samples to tell anything by is kept only while the debt is small.
 */
#define HOT_SAMPLES 16
#define HOT_DEBT_MAX (4 << 20)
#define COLD_DEBT_MAX (256 << 10)
#define COLD_DEBT_ALWAYS_ON_MAX (32 << 10)
#define SAMPLE_WORTH 128
#define SAMPLE_WORTH_ALWAYS_ON 32
#define FETCH_COST 512

/* What a segment has of a version. */
struct kept {
    uint64_t key;
    uint64_t remarks; /* the sum of the totals in its owner's history, and 1 for its own */
    uint32_t changes; /* of the whole history, when that was added up */
    uint32_t samples;
    bool has_code; /* or is about to */
};

static struct store *kept_in;

void keeper_init(struct store *store) {
    kept_in = store;
}

static void free_wanted(void *data) {
    struct wanted_code *wanted = data;

    code_unref(wanted->version.code);
    g_bytes_unref(wanted->bytes);
    quota_refund(&wanted->charge);
    g_clear_pointer(&wanted->targets, g_array_unref);
    g_clear_pointer(&wanted->names, g_hash_table_unref);
    g_free(wanted);
}

void keeper_clear(struct keeper *keeper) {
    g_clear_pointer(&keeper->kept, g_hash_table_unref);
    quota_refund(&keeper->charge);
    g_queue_clear_full(&keeper->wanted, free_wanted);
}

static struct kept *find_kept(struct process *process, uint64_t segment, uint64_t version) {
    struct keeper *keeper = &process->keeper;
    struct kept fresh = {version + segment};

    if (!keeper->kept)
        keeper->kept = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    if (segment > keeper->segment || g_hash_table_size(keeper->kept) > KEPT_MAX)
        g_hash_table_remove_all(keeper->kept);
    keeper->segment = MAX(keeper->segment, segment);

    struct kept *kept = g_hash_table_lookup(keeper->kept, &fresh);
    if (!kept) {
        if (!quota_set(&keeper->charge, process->target.uid, QUOTA_CODE_BYTES,
                       (uint64_t)g_hash_table_size(keeper->kept) * KEPT_COST))
            g_hash_table_remove_all(keeper->kept);
        kept = g_memdup2(&fresh, sizeof(fresh));
        g_hash_table_add(keeper->kept, kept);
    }
    return kept;
}

/* A target can stall the fetch for ever, and what waits for it keeps unloaded code alive. */
static bool admit(const struct process *process, struct wanted_code *wanted) {
    if (process->keeper.debt > HOT_DEBT_MAX || wanted->version.size > CODE_SIZE_MAX)
        return false;

    const struct code *code = wanted->version.code;
    uint64_t cost = FETCH_COST + code_cost(code) + (code->bytes ? 0 : wanted->version.size);
    uid_t uid = process->target.uid;
    uint64_t now = clock_now();

    /* Each new process starts without debt, so a user's code has a pace too. */
    if (!quota_may_spend(uid, PACE_CODE_BYTES, now) ||
        !quota_set(&wanted->charge, uid, QUOTA_WANTED_BYTES, cost))
        return false;
    quota_spend(uid, PACE_CODE_BYTES, cost, now);
    return true;
}

static void want_code(struct process *process, struct kept *kept, uint64_t segment, uint64_t time,
                      const struct version *version) {
    struct keeper *keeper = &process->keeper;
    bool recorded = process->backlog.recordings;

    keeper->debt = MAX(keeper->debt - (recorded ? SAMPLE_WORTH : SAMPLE_WORTH_ALWAYS_ON), 0);
    if (kept->has_code || !version->size || version->code->tier == PROFILE_TIER_INTERPRETED)
        return;

    if (++kept->samples < HOT_SAMPLES &&
        keeper->debt > (recorded ? COLD_DEBT_MAX : COLD_DEBT_ALWAYS_ON_MAX)) {
        counters.events[EVENT_CODE_NOT_KEPT] += kept->samples == 1;
        return;
    }

    struct wanted_code wanted = {*version, segment, time, .dump = -1};
    if (!admit(process, &wanted)) {
        counters.events[EVENT_CODE_NOT_KEPT]++;
        return;
    }
    code_ref(version->code);
    g_queue_push_tail(&keeper->wanted, g_memdup2(&wanted, sizeof(wanted)));
    keeper->debt += FETCH_COST + (int64_t)version->size;
    kept->has_code = true;
}

struct remarking {
    struct profile_writer *writer;
    uint32_t process;
    const struct version *version;
};

static void write_remark(void *context, const struct code_remark *remark) {
    const struct remarking *to = context;

    /* That goes without saying. */
    if (remark->kind == PROFILE_REMARK_COMPILED && remark->total <= 1)
        return;

    struct profile_thread whole = {to->process, .name = "", .labels = ""};
    g_autoptr(GVariant) value = records_remark(&to->version->code->owner, remark);
    profile_writer_record(to->writer,
                          &(struct profile_record){PROFILE_RECORD_REMARK,
                                                   profile_writer_thread(to->writer, &whole),
                                                   .version = to->version->id, .value = value});
}

void keeper_add(struct process *process, struct store_segment *segment, uint32_t process_id,
                uint64_t time, const struct version *version) {
    if (version->code->partial)
        return;

    struct kept *kept = find_kept(process, segment->serial, version->id);
    struct remarking to = {segment->writer, process_id, version};
    const struct code *code = version->code;

    for (size_t i = 0; version->noted && !kept->remarks && i < code->n_remarks; i++)
        write_remark(&to, &code->remarks[i]);
    if ((!kept->remarks || kept->changes != process->history.changes) &&
        kept->remarks != 1 + history_visit(&process->history, &code->owner, NULL, NULL))
        kept->remarks = 1 + history_visit(&process->history, &code->owner, write_remark, &to);
    kept->changes = process->history.changes;
    want_code(process, kept, segment->serial, time, version);
}

void keeper_add_late(void *context, uint64_t segment, const struct version *version) {
    struct process *process = context;
    uint64_t time = process->late.resolved;
    const struct region *region = codemap_find(&process->code, version->start, time, NULL);
    struct version listed = region ? version_of_region(region, process->seed) : *version;
    struct kept *kept = find_kept(process, segment, version->id);

    /* Its samples were not counted. */
    kept->samples = HOT_SAMPLES;
    /* The name may be a reader's twin, and only the map's own code leads to the bytes. */
    want_code(process, kept, segment, time, listed.id == version->id ? &listed : version);
}

static bool is_right(const struct process *process, const struct wanted_code *wanted) {
    const struct region *region =
        wanted->checked ? codemap_find(&process->code, wanted->version.start, wanted->checked, NULL)
                        : NULL;

    return wanted->bytes && (!wanted->checked || (region && region->code == wanted->version.code &&
                                                  region->span.start == wanted->version.start));
}

static void clear_record(void *record) {
    g_variant_unref(((struct profile_record *)record)->value);
}

static void store_records(GArray *records, uint64_t segment) {
    if (records->len &&
        store_add_records(kept_in, segment, (void *)records->data, records->len) < 0)
        counters.events[EVENT_CODE_NOT_KEPT] += records->len;
    g_array_set_size(records, 0);
}

static void store_fetched(struct process *process) {
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct profile_record));
    struct keeper *keeper = &process->keeper;
    uint64_t segment = 0;

    g_array_set_clear_func(records, clear_record);
    for (; keeper->n_fetched; keeper->n_fetched--) {
        struct wanted_code *wanted = g_queue_peek_head(&keeper->wanted);

        if (wanted->checked && !feed_is_fresh(process, wanted->checked))
            break;
        if (wanted->segment != segment)
            store_records(records, segment);
        segment = wanted->segment;
        if (is_right(process, wanted)) {
            struct profile_record record = {PROFILE_RECORD_CODE, .version = wanted->version.id,
                                            .value = records_code(process, wanted)};

            g_array_append_val(records, record);
        } else {
            counters.events[EVENT_CODE_NOT_KEPT]++;
            find_kept(process, segment, wanted->version.id)->has_code = false;
        }
        free_wanted(g_queue_pop_head(&keeper->wanted));
    }
    store_records(records, segment);
}

void keeper_advance(struct process *process) {
    struct keeper *keeper = &process->keeper;

    if (keeper->n_fetched)
        store_fetched(process);
    if (!keeper->fetching && !keeper->n_fetched && keeper->wanted.length)
        fetch_start(process);
}

uint64_t keeper_waits_since(const struct keeper *keeper) {
    const GList *first = keeper->wanted.head;

    return first ? ((const struct wanted_code *)first->data)->since : CLOCK_NEVER;
}
