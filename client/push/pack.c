#include "client/push/pack.h"

#include <errno.h>

#include "client/export/pprof.h"
#include "client/push/push.pb-c.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

/* By default Pyroscope takes 2 MiB at once, before compression, and 16,000 stacks in a profile. */
#define REQUEST_SIZE (1 << 20)
#define PROFILE_ROWS 10000

static const char *const metrics[] = {
    [PROFILE_KIND_CPU] = "process_cpu",
    [PROFILE_KIND_OFF_CPU] = "off_cpu",
    [PROFILE_KIND_ALLOC] = "memory",
};

#define N_KINDS G_N_ELEMENTS(metrics)

struct pack {
    uint64_t slot_ns;
    struct rows *rows[N_KINDS];
    GArray *samples;

    /* The request that is being filled. Requests that follow each other read as one. */
    GByteArray *body;
    size_t size; /* of its profiles, before compression */
    uint64_t n_samples;
};

struct pack *pack_new(const struct push_labels *labels, uint64_t slot_ns) {
    struct pack *pack = g_new0(struct pack, 1);

    pack->slot_ns = slot_ns;
    pack->samples = g_array_new(false, false, sizeof(struct profile_sample));
    pack->body = g_byte_array_new();
    for (size_t kind = 0; kind < N_KINDS; kind++) {
        /* No file is read: they are other users', and the service is kept from them. */
        struct query *query = query_new(QUERY_STACKS, (struct shape){.lines = true}, false, false);

        pack->rows[kind] = rows_new(query, labels_describe, (void *)labels);
        pack->rows[kind]->slot_ns = slot_ns;
    }
    return pack;
}

void pack_free(struct pack *pack) {
    if (!pack)
        return;
    for (size_t kind = 0; kind < N_KINDS; kind++) {
        query_free(pack->rows[kind]->query);
        rows_free(pack->rows[kind]);
    }
    g_array_unref(pack->samples);
    g_byte_array_unref(pack->body);
    g_free(pack);
}

static void on_batch(void *context, const struct profile_batch *batch) {
    struct pack *pack = context;
    struct profile_batch kept = *batch;

    for (size_t kind = 0; kind < N_KINDS; kind++) {
        g_array_set_size(pack->samples, 0);
        for (size_t i = 0; i < batch->n_samples; i++)
            if (batch->samples[i].kind == kind)
                g_array_append_vals(pack->samples, &batch->samples[i], 1);
        kept.samples = (void *)pack->samples->data;
        kept.n_samples = pack->samples->len;
        query_add(pack->rows[kind]->query, &kept);
    }
}

struct profile_visitor pack_visitor(struct pack *pack) {
    return (struct profile_visitor){on_batch, .context = pack, .sample_kinds = (1U << N_KINDS) - 1};
}

static Push__Label *new_label(const char *key, const char *value) {
    Push__Label *label = g_new(Push__Label, 1);

    push__label__init(label);
    label->key = (char *)key;
    label->value = (char *)value;
    return label;
}

static void put_series(struct pack *pack, size_t kind, uint32_t set, ProtobufCBinaryData pprof) {
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    Push__Profile profile = PUSH__PROFILE__INIT;
    Push__Series series = PUSH__SERIES__INIT;
    Push__Request request = PUSH__REQUEST__INIT;
    guint start = pack->body->len;

    g_ptr_array_add(labels, new_label("__name__", metrics[kind]));
    /* Or allocations are taken for running totals, and each is subtracted from the next. */
    g_ptr_array_add(labels, new_label("__delta__", "false"));
    for (char **pair = pack->rows[kind]->sets->pdata[set]; *pair; pair += 2)
        g_ptr_array_add(labels, new_label(pair[0], pair[1]));
    profile.pprof = pprof;
    series.n_labels = labels->len;
    series.labels = (Push__Label **)labels->pdata;
    series.n_profiles = 1;
    series.profiles = (Push__Profile *[]){&profile};
    request.n_series = 1;
    request.series = (Push__Series *[]){&series};
    g_byte_array_set_size(pack->body, start + push__request__get_packed_size(&request));
    push__request__pack(&request, pack->body->data + start);
}

static bool share_slot(const struct pack *pack, const struct row *a, const struct row *b) {
    return a->time / pack->slot_ns == b->time / pack->slot_ns;
}

/* Adds one profile of the first rows, and returns how many those are. */
static size_t put_profile(struct pack *pack, size_t kind, struct pprof *pprof,
                          const struct row *rows, size_t n_rows, uint64_t time) {
    g_autofree char *data = NULL;
    size_t size = 0, count = 0;
    FILE *out = open_memstream(&data, &size);

    if (!out)
        g_error("out of memory");
    pprof_begin(pprof, out, time, pack->slot_ns);
    do {
        pprof_add(pprof, &rows[count], false);
        pack->n_samples += rows[count++].count;
    } while (count < MIN(n_rows, PROFILE_ROWS) && rows[count].set == rows->set &&
             share_slot(pack, rows, &rows[count]) && pack->size + pprof_size(pprof) < REQUEST_SIZE);
    pack->size += pprof_size(pprof);
    pprof_end(pprof);
    if (fclose(out) != 0)
        g_error("out of memory");
    put_series(pack, kind, rows->set, (ProtobufCBinaryData){size, (uint8_t *)data});
    return count;
}

static int compare_rows(const void *left, const void *right, void *pack) {
    const struct row *a = left, *b = right;

    return share_slot(pack, a, b) ? rows_compare(a, b) : a->time < b->time ? -1 : 1;
}

static int finish_kind(struct pack *pack, size_t kind, struct state *state) {
    g_autoptr(Pprof) pprof = pprof_new(pack->rows[kind], kind);
    GArray *all = pack->rows[kind]->all;
    const struct row *rows = (void *)all->data;
    uint64_t time = 0;
    int result = 0;

    g_array_sort_with_data(all, compare_rows, pack);
    for (size_t i = 0; i < all->len && result == 0;) {
        bool goes_on =
            i && rows[i].set == rows[i - 1].set && share_slot(pack, &rows[i], &rows[i - 1]);

        /* Pyroscope keeps only one of a series' profiles that have the same time. */
        time = goes_on ? MAX(rows[i].time, time + NS_PER_MS) : rows[i].time;
        i += put_profile(pack, kind, pprof, rows + i, all->len - i, time);
        if (i < all->len && pack->size < REQUEST_SIZE && share_slot(pack, &rows[i], &rows[i - 1]))
            continue;
        result = state_add_part(state, pack->body, time - time % pack->slot_ns, pack->n_samples);
        g_byte_array_set_size(pack->body, 0);
        pack->size = pack->n_samples = 0;
    }
    return result;
}

int pack_finish(struct pack *pack, struct state *state) {
    int result = 0;

    for (size_t kind = 0; kind < N_KINDS && result == 0; kind++)
        result = query_finish(pack->rows[kind]->query) < 0
                     ? log_fail(-ENOMEM, "too many distinct stacks to hold in memory")
                     : finish_kind(pack, kind, state);
    return result;
}
