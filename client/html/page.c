#include "client/html/page.h"

#include <libdeflate.h>
#include <xxhash.h>

#include "client/render/fit.h"
#include "lib/base/text.h"
#include "lib/profile/columns.h"

#define COMPRESSION_LEVEL 2
#define SHORT_NAME_WIDTH 42

/* What embed.py makes of the folder "page": all that comes before the data, and after it. */
extern const char html_page_head[], html_page_tail[];

static const char *const column_names[PAGE_COLUMNS] = {
    [COLUMN_RISE] = "rise",     [COLUMN_CALL] = "call",     [COLUMN_CALLER] = "caller",
    [COLUMN_SITE] = "site",     [COLUMN_STEP] = "step",     [COLUMN_THREAD] = "thread",
    [COLUMN_BUCKET] = "bucket", [COLUMN_WEIGHT] = "weight", [COLUMN_SAMPLES] = "count",
};

static guint hash_call(const void *key) {
    return (guint)XXH3_64bits(&key, sizeof(key));
}

struct page page_new(const struct measure *measure) {
    json_t *tiers = json_array();
    struct page page = {
        .facts = json_pack("{ss ss ss so}", "measure", measure->key, "noun", measure->noun, "unit",
                           measure->unit, "tiers", tiers),
        .n_nodes = 1,
        .path = g_array_set_size(g_array_new(false, true, sizeof(uint32_t)), 1),
        .n_callees = g_array_new(false, true, sizeof(uint32_t)),
        .calls = g_hash_table_new(hash_call, NULL),
    };

    json_object_update_new(page.facts,
                           json_pack("{sb si sI si si si s[] s[]}", "inverted", false, "threshold",
                                     0, "depth", (json_int_t)UINT32_MAX, "startMs", 0, "bucketNs",
                                     0, "buckets", 0, "threads", "collections"));
    for (unsigned tier = 0; tier < PROFILE_TIER_COUNT; tier++)
        json_array_append_new(tiers, json_string(profile_tier_names[tier]));
    for (unsigned column = 0; column < PAGE_COLUMNS; column++)
        page.columns[column] = g_string_new(NULL);
    return page;
}

void page_clear(struct page *page) {
    json_decref(page->facts);
    g_array_unref(page->path);
    g_array_unref(page->n_callees);
    g_hash_table_unref(page->calls);
    for (unsigned column = 0; column < PAGE_COLUMNS; column++)
        g_string_free(page->columns[column], true);
}

void page_set(struct page *page, const char *key, json_t *value) {
    json_object_set_new(page->facts, key, value);
}

static void put_number(struct page *page, enum page_column column, uint64_t number) {
    uint8_t bytes[VARINT_SIZE_MAX];

    g_string_append_len(page->columns[column], (char *)bytes, varint_put(bytes, number) - bytes);
}

uint32_t page_add_node(struct page *page, uint32_t depth, struct site site) {
    uint32_t caller = g_array_index(page->path, uint32_t, depth), callee = site.entry + 1;
    uint32_t code = ((uint32_t)site.entry << TIER_BITS | site.tier) << 1 | site.inlined;
    void *key = GSIZE_TO_POINTER((gsize)caller << 32 | code);
    guint call = GPOINTER_TO_UINT(g_hash_table_lookup(page->calls, key));

    if (!call) {
        g_array_set_size(page->n_callees, MAX(page->n_callees->len, caller + 1));
        call = ++g_array_index(page->n_callees, uint32_t, caller);
        g_hash_table_insert(page->calls, key, GUINT_TO_POINTER(call));
        put_number(page, COLUMN_CALLER, caller);
        put_number(page, COLUMN_SITE, code);
    }
    put_number(page, COLUMN_RISE, page->path->len - 1 - depth);
    put_number(page, COLUMN_CALL, call);
    g_array_set_size(page->path, depth + 1);
    g_array_append_val(page->path, callee);
    return page->n_nodes++;
}

void page_add_cell(struct page *page, struct page_cell cell) {
    put_number(page, COLUMN_STEP, cell.node - page->last_node);
    put_number(page, COLUMN_THREAD, cell.thread);
    put_number(page, COLUMN_BUCKET, cell.bucket);
    put_number(page, COLUMN_WEIGHT, cell.weight);
    put_number(page, COLUMN_SAMPLES, cell.count);
    page->last_node = cell.node;
    page->n_cells++;
}

struct files {
    json_t *names;
    GHashTable *indexes;
};

static int file_index(struct files *files, const char *path) {
    if (!g_hash_table_contains(files->indexes, path)) {
        g_autofree char *printable = text_printable(path);

        g_hash_table_insert(files->indexes, (void *)path,
                            GSIZE_TO_POINTER(json_array_size(files->names)));
        json_array_append_new(files->names, json_string(printable));
    }
    return GPOINTER_TO_INT(g_hash_table_lookup(files->indexes, path));
}

/* Processes of one name share an owner too: the filters tell them apart. */
static struct entry owner_of(const struct entry *entry) {
    struct entry owner = *entry;

    if (entry->kind == ENTRY_PROCESS)
        return (struct entry){ENTRY_PROCESS, entry->name};
    owner.source_script = NULL;
    owner.source_line = 0;
    return owner;
}

static json_t *describe_owner(struct entries *owners, uint32_t id, bool folds,
                              struct files *files) {
    const struct entry *owner = entries_get(owners, id);
    const char *name = entries_name(owners, id);
    g_autofree char *full_name = entry_full_name(owner);
    g_autofree char *short_name = fit_symbol(name, SHORT_NAME_WIDTH);
    g_autofree char *reason = entry_reason_text(owner->reason);

    return json_pack("[ssisIIbss]", entry_kind_names[owner->kind], name,
                     file_index(files, *owner->script ? owner->script : owner->module), reason,
                     (json_int_t)owner->line, (json_int_t)owner->column, folds,
                     g_str_equal(name, short_name) ? "" : short_name,
                     g_str_equal(name, full_name) ? "" : full_name);
}

void page_add_places(struct page *page, const struct query *query) {
    const struct entries *entries = query->entries;
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    struct files files = {json_array(), indexes};
    struct entries *owners = entries_new();
    json_t *places = json_array(), *described = json_array();

    for (uint32_t id = 0; id < entries_count(entries); id++) {
        const struct entry *entry = entries_get(entries, id);
        struct entry owner = owner_of(entry);
        uint32_t index = entries_add(owners, &owner);

        if (index == json_array_size(described))
            json_array_append_new(
                described, describe_owner(owners, index, sites_folds(query->sites, id), &files));
        json_array_append_new(places, json_integer(index));
        json_array_append_new(places, json_integer(file_index(&files, entry->source_script)));
        json_array_append_new(places, json_integer(entry->source_line));
    }
    page_set(page, "places", places);
    page_set(page, "owners", described);
    page_set(page, "files", files.names);
    entries_free(owners);
}

void page_add_header(struct page *page, char **lines, const struct query *query) {
    json_t *header = json_array();

    for (; *lines; lines++)
        json_array_append_new(header, json_string(*lines));
    if (query->shape.by_default && query->graft.hid_engine)
        json_array_append_new(header, json_string("--native all adds the engine's frames"));
    page_set(page, "header", header);
}

static void write_block(FILE *out, const char *name, const char *bytes, size_t size) {
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    size_t bound = libdeflate_zlib_compress_bound(compressor, size);
    g_autofree guchar *packed = g_malloc(bound);
    g_autofree char *text =
        g_base64_encode(packed, libdeflate_zlib_compress(compressor, bytes, size, packed, bound));

    libdeflate_free_compressor(compressor);
    fprintf(out, "<script type=\"text/plain\" id=\"data-%s\">", name);
    fputs(text, out);
    fputs("</script>\n", out);
}

void page_write(struct page *page, FILE *out) {
    page_set(page, "nodes", json_integer(page->n_nodes));
    page_set(page, "calls", json_integer(g_hash_table_size(page->calls)));
    page_set(page, "cells", json_integer(page->n_cells));

    g_autofree char *facts = json_dumps(page->facts, JSON_COMPACT);
    fputs(html_page_head, out);
    write_block(out, "facts", facts, strlen(facts));
    for (unsigned column = 0; column < PAGE_COLUMNS; column++)
        write_block(out, column_names[column], page->columns[column]->str,
                    page->columns[column]->len);
    fputs(html_page_tail, out);
}
