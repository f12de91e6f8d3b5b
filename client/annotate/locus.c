#include "client/annotate/locus.h"

#include <xxhash.h>

static guint hash_locus(const void *key) {
    const struct locus *locus = key;
    const uint64_t words[] = {(uintptr_t)locus->caller, locus->function, locus->line};

    return (guint)XXH3_64bits(words, sizeof(words));
}

static gboolean is_same_locus(const void *left, const void *right) {
    const struct locus *a = left, *b = right;

    return a->caller == b->caller && a->script == b->script && a->product == b->product &&
           a->function == b->function && a->line == b->line;
}

void loci_init(struct loci *loci, bool source_maps) {
    *loci = (struct loci){
        .entries = entries_new(),
        .sourcemaps = source_maps ? sourcemaps_new() : NULL,
        .natives = natives_new(true),
        .all = g_hash_table_new_full(hash_locus, is_same_locus, g_free, NULL),
        .strings = g_string_chunk_new(PATH_MAX),
    };
}

void loci_clear(struct loci *loci) {
    entries_free(loci->entries);
    sourcemaps_free(loci->sourcemaps);
    natives_free(loci->natives);
    g_hash_table_unref(loci->all);
    g_string_chunk_free(loci->strings);
}

static const struct locus *loci_add(struct loci *loci, struct locus locus) {
    locus.script = g_string_chunk_insert_const(loci->strings, locus.script);
    if (locus.product)
        locus.product = g_string_chunk_insert_const(loci->strings, locus.product);
    locus.depth = locus.caller ? locus.caller->depth + 1 : 0;

    struct locus *known = g_hash_table_lookup(loci->all, &locus);
    if (!known)
        g_hash_table_add(loci->all, known = g_memdup2(&locus, sizeof(locus)));
    return known;
}

const struct locus *loci_add_frame(struct loci *loci, const struct locus *caller,
                                   const struct profile_process *process,
                                   const struct profile_owner *owner,
                                   const struct profile_frame *frame) {
    struct shown shown = loci->sourcemaps && sourcemaps_concern(owner)
                             ? sourcemaps_apply(loci->sourcemaps, process, owner, frame)
                             : sourcemaps_unmapped(owner, frame);
    struct entry function = {
        .kind = ENTRY_FUNCTION,
        .name = shown.name,
        .script = shown.script,
        .module = owner->module,
        .line = shown.line,
        .column = shown.column,
    };

    return loci_add(loci,
                    (struct locus){
                        .caller = caller,
                        .script = shown.source_script,
                        .product = shown.source_script == owner->script ? NULL : owner->script,
                        .function = entries_add(loci->entries, &function),
                        .line = shown.source_line,
                    });
}

const struct locus *loci_add_native(struct loci *loci, struct native *native, const char *module,
                                    const char *symbol, uint64_t address) {
    const struct native_chain *chain = native_locate(native, address);
    const struct native_place bare = {symbol, "", ""};
    const struct locus *locus = NULL;

    for (uint32_t i = 0; i < (chain ? chain->count : 1); i++) {
        const struct native_place *place = chain ? &chain->places[i] : &bare;
        struct entry function = {
            .kind = ENTRY_FUNCTION,
            .name = *place->name || i ? place->name : symbol,
            .script = place->script,
            .module = module,
            .line = place->line,
        };

        locus = loci_add(
            loci,
            (struct locus){locus, *place->source_script ? place->source_script : place->script,
                           module, entries_add(loci->entries, &function), place->source_line});
    }
    return locus;
}
