/* Messages that follow each other read as one, so each sample and name is packed as a profile. */
#include "client/export/pprof.h"

#include <zlib.h>

#include "client/export/profile.pb-c.h"
#include "lib/base/text.h"

#define CHUNK_SIZE (64 << 10)
#define GZIP_WINDOW (MAX_WBITS + 16)
#define GZIP_MEMORY 8

static const struct {
    const char *name, *unit, *period;
} quantities[PROFILE_KIND_COUNT] = {
    [PROFILE_KIND_CPU] = {"cpu", "nanoseconds", "cpu"},
    [PROFILE_KIND_OFF_CPU] = {"off_cpu", "nanoseconds", "off_cpu"},
    [PROFILE_KIND_ALLOC] = {"alloc_space", "bytes", "space"},
    [PROFILE_KIND_GC] = {"collection", "nanoseconds", "collection"},
};

/* What an entry or a node is in the profile of that number. */
struct known {
    uint32_t profile;
    uint32_t id;     /* a function, or the location that ends in the node */
    uint32_t caller; /* the node above that location */
};

struct pprof {
    const struct rows *rows;
    enum profile_kind kind;
    uint32_t profile;
    struct known *entries, *nodes;
    struct intern strings, mappings, functions, locations;
    GArray *stack, *chain, *lines, *labels, *pointers; /* scratch */
    uint32_t labelled_set;                             /* the one in `labels`, plus one */
    GByteArray *pending;
    z_stream zlib;
    FILE *out;
};

struct pprof *pprof_new(const struct rows *rows, enum profile_kind kind) {
    struct pprof *pprof = g_new(struct pprof, 1);

    *pprof = (struct pprof){
        .rows = rows,
        .kind = kind,
        .entries = g_new0(struct known, entries_count(rows->query->entries)),
        .nodes = g_new0(struct known, rows->query->calls.n_nodes),
        .stack = g_array_new(false, false, sizeof(uint64_t)),
        .chain = g_array_new(false, false, sizeof(uint32_t)),
        .lines = g_array_new(false, false, sizeof(Pprof__Line)),
        .labels = g_array_new(false, false, sizeof(Pprof__Label)),
        .pointers = g_array_new(false, false, sizeof(void *)),
        .pending = g_byte_array_new(),
    };
    if (deflateInit2(&pprof->zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    return pprof;
}

void pprof_free(struct pprof *pprof) {
    if (!pprof)
        return;
    deflateEnd(&pprof->zlib);
    g_free(pprof->entries);
    g_free(pprof->nodes);
    g_array_unref(pprof->stack);
    g_array_unref(pprof->chain);
    g_array_unref(pprof->lines);
    g_array_unref(pprof->labels);
    g_array_unref(pprof->pointers);
    g_byte_array_unref(pprof->pending);
    g_free(pprof);
}

static void drain(struct pprof *pprof, int flush) {
    z_stream *zlib = &pprof->zlib;
    uint8_t chunk[CHUNK_SIZE];

    zlib->next_in = pprof->pending->data;
    zlib->avail_in = pprof->pending->len;
    do {
        zlib->next_out = chunk;
        zlib->avail_out = sizeof(chunk);
        deflate(zlib, flush);
        fwrite(chunk, 1, sizeof(chunk) - zlib->avail_out, pprof->out);
    } while (!zlib->avail_out);
    g_byte_array_set_size(pprof->pending, 0);
}

static void put(struct pprof *pprof, const Pprof__Profile *piece) {
    guint start = pprof->pending->len;

    g_byte_array_set_size(pprof->pending, start + pprof__profile__get_packed_size(piece));
    pprof__profile__pack(piece, pprof->pending->data + start);
    if (pprof->pending->len >= CHUNK_SIZE)
        drain(pprof, Z_NO_FLUSH);
}

#define MESSAGE(type, name, ...) ((type){PROTOBUF_C_MESSAGE_INIT(&name##__descriptor), __VA_ARGS__})
#define PUT_ONE(pprof, field, item)                                                                \
    put(pprof, &MESSAGE(Pprof__Profile, pprof__profile, .n_##field = 1,                            \
                        .field = (__typeof__(item)[]){item}))

/* protobuf-c takes repeated messages as pointers. They last until the next call. */
static void *point_at(struct pprof *pprof, GArray *messages) {
    g_array_set_size(pprof->pointers, messages->len);
    for (guint i = 0; i < messages->len; i++)
        g_array_index(pprof->pointers, void *, i) =
            messages->data + (size_t)i * g_array_get_element_size(messages);
    return pprof->pointers->data;
}

static int64_t printable_id(struct pprof *pprof, const char *text) {
    uint32_t id;

    if (intern_add(&pprof->strings, text, strlen(text), &id))
        PUT_ONE(pprof, strings, (char *)text);
    return id - 1;
}

static int64_t string_id(struct pprof *pprof, const char *text) {
    g_autofree char *printable = text_printable(text);

    return printable_id(pprof, printable);
}

static uint32_t mapping_id(struct pprof *pprof, const char *module) {
    uint32_t id;

    if (intern_add(&pprof->mappings, module, strlen(module), &id))
        PUT_ONE(pprof, mappings,
                &MESSAGE(Pprof__Mapping, pprof__mapping, .id = id, .file = string_id(pprof, module),
                         .has_functions = true, .has_files = true, .has_lines = true,
                         .has_inlining = true));
    return id;
}

static uint32_t function_id(struct pprof *pprof, uint32_t id) {
    struct known *known = &pprof->entries[id];
    if (known->profile == pprof->profile)
        return known->id;

    const struct entry *entry = entries_get(pprof->rows->query->entries, id);
    const char *file = *entry->source_script ? entry->source_script : entry->script;
    g_autofree char *name = rows_frame_name(pprof->rows->query->entries, id);
    int64_t key[] = {printable_id(pprof, name), 0, 0, 0};

    /* pprof strips brackets from a name that is the same as its symbol. */
    if (entry->kind == ENTRY_FUNCTION && (key[1] = string_id(pprof, entry->name)) == key[0])
        key[1] = 0;
    key[2] = string_id(pprof, file);
    key[3] = g_str_equal(file, entry->script) ? entry->line : 0;
    known->profile = pprof->profile;
    if (intern_add(&pprof->functions, key, sizeof(key), &known->id))
        PUT_ONE(pprof, functions,
                &MESSAGE(Pprof__Function, pprof__function, .id = known->id, .name = key[0],
                         .symbol = key[1], .file = key[2], .first_line = key[3]));
    return known->id;
}

static void put_location(struct pprof *pprof, uint32_t id) {
    const char *module = "";

    g_array_set_size(pprof->lines, 0);
    for (guint i = 0; i < pprof->chain->len; i++) {
        uint32_t entry_id = g_array_index(pprof->chain, uint32_t, i);
        const struct entry *entry = entries_get(pprof->rows->query->entries, entry_id);
        Pprof__Line line =
            MESSAGE(Pprof__Line, pprof__line, .function = function_id(pprof, entry_id),
                    .number = entry->source_line);

        g_array_append_val(pprof->lines, line);
        module = entry->module;
    }

    Pprof__Location location =
        MESSAGE(Pprof__Location, pprof__location, .id = id, .mapping = mapping_id(pprof, module),
                .n_lines = pprof->lines->len, .lines = point_at(pprof, pprof->lines));
    PUT_ONE(pprof, locations, &location);
}

/* A location is a machine frame: the node, and those above it that it is inlined into. */
static const struct known *find_location(struct pprof *pprof, uint32_t node) {
    const struct call *calls = pprof->rows->query->calls.nodes;
    struct known *known = &pprof->nodes[node];
    bool inlined;

    if (known->profile == pprof->profile)
        return known;
    g_array_set_size(pprof->chain, 0);
    do {
        uint32_t entry = calls[node].site.entry;

        g_array_append_val(pprof->chain, entry);
        inlined = calls[node].site.inlined;
        node = calls[node].parent;
    } while (inlined && calls[node].site.tier != TIER_NONE);

    *known = (struct known){.profile = pprof->profile, .caller = node};
    if (intern_add(&pprof->locations, pprof->chain->data, pprof->chain->len * sizeof(uint32_t),
                   &known->id))
        put_location(pprof, known->id);
    return known;
}

static void find_labels(struct pprof *pprof, uint32_t set) {
    if (pprof->labelled_set == set + 1)
        return;
    pprof->labelled_set = set + 1;
    g_array_set_size(pprof->labels, 0);
    for (char **pair = pprof->rows->sets->pdata[set]; *pair; pair += 2) {
        Pprof__Label label = PPROF__LABEL__INIT;

        label.key = printable_id(pprof, pair[0]);
        label.text = printable_id(pprof, pair[1]);
        g_array_append_val(pprof->labels, label);
    }
}

void pprof_add(struct pprof *pprof, const struct row *row, bool labelled) {
    const struct call *calls = pprof->rows->query->calls.nodes;
    int64_t values[] = {(int64_t)row->count, (int64_t)row->weight};
    Pprof__Sample sample = MESSAGE(Pprof__Sample, pprof__sample, .n_values = 2, .values = values);

    g_array_set_size(pprof->stack, 0);
    for (uint32_t node = row->node; calls[node].parent;) {
        const struct known *location = find_location(pprof, node);
        uint64_t id = location->id;

        g_array_append_val(pprof->stack, id);
        node = location->caller;
    }
    sample.n_locations = pprof->stack->len;
    sample.locations = (void *)pprof->stack->data;
    if (labelled) {
        find_labels(pprof, row->set);
        sample.n_labels = pprof->labels->len;
        sample.labels = point_at(pprof, pprof->labels);
    }
    PUT_ONE(pprof, samples, &sample);
}

static Pprof__Quantity quantity(struct pprof *pprof, const char *name, const char *unit) {
    int64_t name_id = printable_id(pprof, name);

    return MESSAGE(Pprof__Quantity, pprof__quantity, .name = name_id,
                   .unit = printable_id(pprof, unit));
}

void pprof_begin(struct pprof *pprof, FILE *out, uint64_t start, uint64_t duration) {
    const char *unit = quantities[pprof->kind].unit;

    pprof->profile++;
    pprof->labelled_set = 0;
    pprof->out = out;
    printable_id(pprof, "");
    /* pprof takes the first for the program, and there may be many. */
    mapping_id(pprof, "");

    Pprof__Quantity count = quantity(pprof, "samples", "count");
    Pprof__Quantity weight = quantity(pprof, quantities[pprof->kind].name, unit);
    Pprof__Quantity period = quantity(pprof, quantities[pprof->kind].period, unit);
    /* Rates are mixed, so there is no one period to give. */
    put(pprof,
        &MESSAGE(Pprof__Profile, pprof__profile, .n_quantities = 2,
                 .quantities = ((Pprof__Quantity *[]){&count, &weight}), .start_ns = (int64_t)start,
                 .duration_ns = (int64_t)duration, .period_quantity = &period, .period = 1));
}

size_t pprof_size(const struct pprof *pprof) {
    return pprof->zlib.total_in + pprof->pending->len;
}

void pprof_end(struct pprof *pprof) {
    drain(pprof, Z_FINISH);
    deflateReset(&pprof->zlib);
    intern_clear(&pprof->strings);
    intern_clear(&pprof->mappings);
    intern_clear(&pprof->functions);
    intern_clear(&pprof->locations);
}
