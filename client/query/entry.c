#include "client/query/entry.h"

#include <glib.h>
#include <xxhash.h>

#include "client/query/demangle.h"
#include "lib/base/text.h"
#include "lib/profile/vocabulary.h"

#define STRING_CHUNK_BYTES (64 << 10)

const char *const entry_kind_names[ENTRY_KIND_COUNT] = {
    [ENTRY_FUNCTION] = "function", [ENTRY_UNNAMED] = "unnamed", [ENTRY_TRUNCATED] = "truncated",
    [ENTRY_PROCESS] = "process",   [ENTRY_THREAD] = "thread",   [ENTRY_MODULE] = "module",
    [ENTRY_TIER] = "tier",         [ENTRY_CGROUP] = "cgroup",   [ENTRY_SCOPE] = "scope",
    [ENTRY_LABEL] = "label",       [ENTRY_CLASS] = "class",     [ENTRY_SIZE] = "size",
};

struct record {
    struct entry entry;
    uint32_t id;
    char *name;
};

struct entries {
    GStringChunk *strings;
    GPtrArray *records;
    GHashTable *index;
    const char *first_host; /* or NULL */
    bool span_hosts;
};

static uint64_t hash_text(const char *text) {
    return *text ? XXH3_64bits(text, strlen(text)) : 0;
}

static guint record_hash(const void *data) {
    const struct entry *entry = &((const struct record *)data)->entry;
    const uint64_t words[] = {
        hash_text(entry->name),
        hash_text(entry->script),
        hash_text(entry->module),
        entry->line,
        entry->column,
        entry->source_line,
        entry->pid,
        entry->tid,
        entry->machine,
    };

    return (guint)XXH3_64bits(words, sizeof(words));
}

static gboolean record_equal(const void *left, const void *right) {
    const struct entry *a = &((const struct record *)left)->entry;
    const struct entry *b = &((const struct record *)right)->entry;

    return a->kind == b->kind && a->line == b->line && a->column == b->column &&
           a->source_line == b->source_line && a->pid == b->pid && a->tid == b->tid &&
           a->processes == b->processes && a->start_ns == b->start_ns && a->machine == b->machine &&
           g_str_equal(a->name, b->name) && g_str_equal(a->script, b->script) &&
           g_str_equal(a->source_script, b->source_script) && g_str_equal(a->module, b->module) &&
           g_str_equal(a->reason, b->reason) && g_str_equal(a->host, b->host);
}

static void record_free(void *data) {
    struct record *record = data;

    g_free(record->name);
    g_free(record);
}

struct entries *entries_new(void) {
    struct entries *entries = g_new0(struct entries, 1);

    entries->strings = g_string_chunk_new(STRING_CHUNK_BYTES);
    entries->records = g_ptr_array_new_with_free_func(record_free);
    entries->index = g_hash_table_new(record_hash, record_equal);
    return entries;
}

void entries_free(struct entries *entries) {
    if (!entries)
        return;
    g_hash_table_unref(entries->index);
    g_ptr_array_unref(entries->records);
    g_string_chunk_free(entries->strings);
    g_free(entries);
}

static const char *keep(struct entries *entries, const char *text) {
    return *text ? g_string_chunk_insert_const(entries->strings, text) : "";
}

static struct record *add_record(struct entries *entries, const struct record *key) {
    struct record *record = g_memdup2(key, sizeof(*key));
    struct entry *entry = &record->entry;

    entry->name = keep(entries, entry->name);
    entry->script = keep(entries, entry->script);
    entry->source_script = keep(entries, entry->source_script);
    entry->module = keep(entries, entry->module);
    entry->reason = keep(entries, entry->reason);
    entry->host = keep(entries, entry->host);
    if (entry->machine) {
        entries->first_host = entries->first_host ?: entry->host;
        entries->span_hosts |= entries->first_host != entry->host;
    }
    g_ptr_array_add(entries->records, record);
    g_hash_table_add(entries->index, record);
    return record;
}

uint32_t entries_add(struct entries *entries, const struct entry *entry) {
    struct record key = {.entry = *entry, .id = entries->records->len};

    key.entry.name = entry->name ?: "";
    key.entry.script = entry->script ?: "";
    key.entry.source_script = entry->source_script ?: "";
    key.entry.module = entry->module ?: "";
    key.entry.reason = entry->reason ?: "";
    key.entry.host = entry->host ?: "";

    const struct record *record =
        g_hash_table_lookup(entries->index, &key) ?: add_record(entries, &key);
    return record->id;
}

uint32_t entries_count(const struct entries *entries) {
    return entries->records->len;
}

bool entries_span_hosts(const struct entries *entries) {
    return entries->span_hosts;
}

const struct entry *entries_get(const struct entries *entries, uint32_t id) {
    const struct record *record = entries->records->pdata[id];

    return &record->entry;
}

char *entry_reason_text(const char *reason) {
    return g_strdelimit(g_strdup(reason), "_", ' ');
}

static bool has_reason(const struct entry *entry, enum profile_unnamed reason) {
    return g_str_equal(entry->reason, profile_unnamed_names[reason]);
}

static char *name_unnamed(const struct entry *entry) {
    if (has_reason(entry, PROFILE_UNNAMED_NO_CODE_MAP) ||
        has_reason(entry, PROFILE_UNNAMED_NOT_ANNOUNCED) ||
        has_reason(entry, PROFILE_UNNAMED_UNREAD))
        return g_strdup("[generated code]");
    if (!*entry->module)
        return g_strdup("[unknown]");
    if (entry->module[0] == '[')
        return g_strconcat("[unknown in ", entry->module + 1, NULL);

    g_autofree char *file = g_path_get_basename(entry->module);
    return g_strdup_printf("[unknown in %s]", file);
}

static char *raw_name(const struct entry *entry, bool full) {
    if (entry->kind == ENTRY_FUNCTION)
        return *entry->name ? demangle(entry->name, full) : g_strdup("(anonymous)");
    if (entry->kind == ENTRY_SCOPE)
        return g_strdup_printf("[scope: %s]", entry->name);
    if (*entry->name)
        return g_strdup(entry->name);
    if (entry->kind == ENTRY_UNNAMED)
        return name_unnamed(entry);
    if (entry->kind != ENTRY_TRUNCATED)
        return g_strdup("[unknown]");

    g_autofree char *reason = entry_reason_text(entry->reason);
    return g_strdup_printf("[truncated: %s]", reason);
}

static char *printable_name(const struct entry *entry, bool full) {
    g_autofree char *name = raw_name(entry, full);

    return text_printable(name);
}

const char *entries_name(struct entries *entries, uint32_t id) {
    struct record *record = entries->records->pdata[id];

    if (!record->name)
        record->name = printable_name(&record->entry, false);
    return record->name;
}

char *entry_full_name(const struct entry *entry) {
    return printable_name(entry, true);
}
