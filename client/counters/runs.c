#include "client/counters/runs.h"

#include "lib/base/order.h"

struct key {
    uint64_t process; /* a profile_process_key() */
    uint64_t value;
};

/* One version in one process. */
struct run {
    struct key key;
    uint64_t first;
    GHashTable *spots; /* of struct run_spot, by offset */
};

struct runs {
    GHashTable *by_version;
    GHashTable *by_address; /* of sets of runs: code may move, and addresses are used again */
};

static guint hash_key(const void *data) {
    const struct key *key = data;

    return g_int64_hash(&key->value) ^ (guint)key->process;
}

static gboolean is_same_key(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct key)) == 0;
}

static void free_table(void *table) {
    g_hash_table_unref(table);
}

static void free_run(void *data) {
    g_autofree struct run *run = data;

    g_hash_table_unref(run->spots);
}

struct runs *runs_new(void) {
    struct runs runs = {g_hash_table_new_full(hash_key, is_same_key, free_run, NULL),
                        g_hash_table_new_full(hash_key, is_same_key, g_free, free_table)};

    return g_memdup2(&runs, sizeof(runs));
}

void runs_free(struct runs *runs) {
    if (!runs)
        return;
    g_hash_table_unref(runs->by_version);
    g_hash_table_unref(runs->by_address);
    g_free(runs);
}

static struct run *find_run(struct runs *runs, uint64_t process,
                            const struct profile_frame *frame) {
    struct run fresh = {{process, frame->version}, UINT64_MAX};
    struct key start = {process, frame->address - frame->offset};
    struct run *run = g_hash_table_lookup(runs->by_version, &fresh);
    GHashTable *here = g_hash_table_lookup(runs->by_address, &start);

    if (!run) {
        fresh.spots = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        run = g_memdup2(&fresh, sizeof(fresh));
        g_hash_table_add(runs->by_version, run);
    }
    if (!here) {
        here = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(runs->by_address, g_memdup2(&start, sizeof(start)), here);
    }
    g_hash_table_add(here, run);
    return run;
}

static void add_sample(struct runs *runs, uint64_t process, const struct profile_frame *frame,
                       const struct profile_sample *sample) {
    struct run *run = find_run(runs, process, frame);
    struct run_spot *spot = g_hash_table_lookup(run->spots, GUINT_TO_POINTER(frame->offset));

    if (!spot) {
        spot = g_new0(struct run_spot, 1);
        spot->offset = frame->offset;
        g_hash_table_insert(run->spots, GUINT_TO_POINTER(frame->offset), spot);
    }
    run->first = MIN(run->first, sample->time);
    weight_add(&spot->weight, (struct weight){.self_ns = sample->weight, .samples = sample->count});
}

/* A sample is its innermost generated frame's, with the native code and the kernel below that. */
void runs_add(struct runs *runs, const struct profile_batch *batch) {
    for (size_t i = 0; i < batch->n_samples; i++) {
        const struct profile_sample *sample = &batch->samples[i];

        for (uint32_t stack = sample->stack; stack; stack = batch->stacks[stack].parent) {
            const struct profile_frame *frame = &batch->frames[batch->stacks[stack].frame];

            if (!frame->process || frame->walker == PROFILE_WALKER_INLINED)
                continue;
            if (frame->version)
                add_sample(
                    runs,
                    profile_process_key(&batch->processes[batch->threads[sample->thread].process]),
                    frame, sample);
            break;
        }
    }
}

static void append_spot(void *offset, void *spot, void *spots) {
    g_array_append_vals(spots, spot, 1);
}

static int by_offset(const void *left, const void *right) {
    const struct run_spot *a = left, *b = right;

    return ascending(a->offset, b->offset);
}

GArray *runs_find(const struct runs *runs, uint64_t process, uint64_t address,
                  struct profile_span life) {
    GHashTable *here = g_hash_table_lookup(runs->by_address, &(struct key){process, address});
    GArray *spots = g_array_new(FALSE, FALSE, sizeof(struct run_spot));
    GHashTableIter iterator;
    void *value;

    if (here)
        g_hash_table_iter_init(&iterator, here);
    while (here && g_hash_table_iter_next(&iterator, &value, NULL)) {
        const struct run *run = value;

        if (run->first >= life.first && run->first <= life.last)
            g_hash_table_foreach(run->spots, append_spot, spots);
    }
    g_array_sort(spots, by_offset);
    return spots;
}
