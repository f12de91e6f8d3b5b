#include "daemon/unwind/table.h"

#include <string.h>
#include <xxhash.h>

#define RULES_MAX 65536
#define RECENT_RULES 256
/* After the last row, so that every word of a table has 16 readable bytes. */
#define TABLE_PADDING (sizeof(struct unwind_rule) - sizeof(uint32_t))

struct table_builder {
    GHashTable *rule_numbers;
    GArray *rules;
    GArray *index;
    GArray *rows;
    uint64_t last_offset;
    uint32_t recent[RECENT_RULES];
};

typedef const GByteArray *unwind_table_ref;

static const void *unwind_table_at(unwind_table_ref table, uint32_t offset) {
    return (size_t)offset + sizeof(struct unwind_rule) <= table->len ? table->data + offset : NULL;
}

#include "bpf/unwind_lookup.h"

static guint hash_rule(const void *rule) {
    return (guint)XXH3_64bits(rule, sizeof(struct unwind_rule));
}

static gboolean equal_rules(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct unwind_rule)) == 0;
}

struct table_builder *table_builder_new(void) {
    struct table_builder *builder = g_new0(struct table_builder, 1);

    builder->rule_numbers = g_hash_table_new_full(hash_rule, equal_rules, g_free, NULL);
    builder->rules = g_array_new(FALSE, FALSE, sizeof(struct unwind_rule));
    builder->index = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    builder->rows = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return builder;
}

static uint32_t intern_rule(struct table_builder *builder, const struct unwind_rule *rule) {
    void *number;

    if (g_hash_table_lookup_extended(builder->rule_numbers, rule, NULL, &number))
        return GPOINTER_TO_UINT(number);
    if (builder->rules->len == RULES_MAX)
        return RULES_MAX;
    g_hash_table_insert(builder->rule_numbers, g_memdup2(rule, sizeof(*rule)),
                        GUINT_TO_POINTER(builder->rules->len));
    g_array_append_vals(builder->rules, rule, 1);
    return builder->rules->len - 1;
}

/* A few rules make up nearly every row, and their CFA offsets all but tell them apart. */
static uint32_t number_rule(struct table_builder *builder, const struct unwind_rule *rule) {
    uint32_t mix =
        ((uint32_t)rule->cfa_offset + (uint32_t)(rule->fp * 5 + rule->base * 3)) / sizeof(uint64_t);
    uint32_t *recent = &builder->recent[(mix * 2 + rule->cfa_register) % RECENT_RULES];

    if (*recent >= builder->rules->len ||
        !equal_rules(rule, &g_array_index(builder->rules, struct unwind_rule, *recent)))
        *recent = intern_rule(builder, rule);
    return *recent;
}

bool table_builder_add(struct table_builder *builder, uint64_t offset,
                       const struct unwind_rule *rule) {
    GArray *rows = builder->rows;

    if (offset < builder->last_offset || offset >= TABLE_CODE_MAX)
        return false;
    uint32_t number = number_rule(builder, rule);
    if (number == RULES_MAX)
        return false;

    if (rows->len && builder->index->len == (offset >> UNWIND_PAGE_BITS) + 1 &&
        g_array_index(builder->index, uint32_t, builder->index->len - 1) < rows->len &&
        UNWIND_ROW_OFFSET(g_array_index(rows, uint32_t, rows->len - 1)) ==
            UNWIND_ROW_OFFSET(offset))
        g_array_set_size(rows, rows->len - 1);
    while (builder->index->len <= offset >> UNWIND_PAGE_BITS)
        g_array_append_val(builder->index, rows->len);
    builder->last_offset = offset;

    if (!rows->len || UNWIND_ROW_RULE(g_array_index(rows, uint32_t, rows->len - 1)) != number) {
        uint32_t row = UNWIND_ROW((uint32_t)offset, number);

        g_array_append_val(rows, row);
    }
    return true;
}

GBytes *table_builder_finish(struct table_builder *builder) {
    struct unwind_table header = {builder->rules->len, builder->index->len, builder->rows->len};

    g_array_append_val(builder->index, header.n_rows);

    GArray *parts[] = {builder->rules, builder->index, builder->rows};
    size_t size = sizeof(header) + TABLE_PADDING;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        size += (size_t)parts[i]->len * g_array_get_element_size(parts[i]);

    char *table = g_malloc0(size);
    char *end = mempcpy(table, &header, sizeof(header));
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i]->len)
            end = mempcpy(end, parts[i]->data,
                          (size_t)parts[i]->len * g_array_get_element_size(parts[i]));
        g_array_unref(parts[i]);
    }
    g_hash_table_unref(builder->rule_numbers);
    g_free(builder);
    return g_bytes_new_take(table, size);
}

struct unwind_rule table_lookup(GBytes *table, uint64_t offset) {
    size_t size;
    GByteArray bytes = {.data = (uint8_t *)g_bytes_get_data(table, &size)};

    bytes.len = (guint)size;
    uint32_t at = unwind_find_rule(&bytes, offset);
    const struct unwind_rule *rule = at ? unwind_table_at(&bytes, at) : NULL;
    return rule ? *rule : (struct unwind_rule){.kind = UNWIND_NONE};
}
