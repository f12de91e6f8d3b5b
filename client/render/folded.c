#include <inttypes.h>

#include "client/render/render.h"
#include "lib/base/text.h"

struct folder {
    FILE *out;
    uint64_t scale;
    GPtrArray *texts; /* by entry */
    GString *stack;
    GArray *ends; /* of gsize: where each level of `stack` ends */
};

static char *frame_text(const struct entry *entry) {
    g_autofree char *name = entry_full_name(entry);
    g_autofree char *script = text_printable(entry->script);
    GString *text = g_string_new(name);

    if (*script || entry->line || entry->column) {
        g_string_append_printf(text, " (%s", script);
        if (entry->line || entry->column)
            g_string_append_printf(text, ":%" PRIu32, entry->line);
        if (entry->column)
            g_string_append_printf(text, ":%" PRIu32, entry->column);
        g_string_append_c(text, ')');
    }
    g_string_replace(text, ";", "\\x3b", 0);
    return g_string_free(text, false);
}

static void fold_node(void *context, const struct tree_node *node) {
    struct folder *folder = context;

    g_array_set_size(folder->ends, node->depth);
    g_string_truncate(folder->stack,
                      node->depth ? g_array_index(folder->ends, gsize, node->depth - 1) : 0);
    if (node->depth)
        g_string_append_c(folder->stack, ';');
    g_string_append(folder->stack, folder->texts->pdata[node->entry]);
    g_array_append_val(folder->ends, folder->stack->len);

    /* The format cannot say that time is hidden, so it stays with the last frame shown. */
    uint64_t weight = node->times.self_ns + node->hidden_ns;
    if (weight) {
        fwrite(folder->stack->str, 1, folder->stack->len, folder->out);
        fprintf(folder->out, " %" PRIu64 "\n", (weight + folder->scale / 2) / folder->scale);
    }
}

void render_folded(const struct report *report) {
    const struct entries *entries = report->query->entries;
    g_autofree uint32_t *aliases = g_new(uint32_t, entries_count(entries));
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) stack = g_string_new(NULL);
    g_autoptr(GArray) ends = g_array_new(false, false, sizeof(gsize));

    /* Entries that read the same are one, so that no line comes twice. */
    for (uint32_t entry = 0; entry < entries_count(entries); entry++) {
        char *text = frame_text(entries_get(entries, entry));

        g_ptr_array_add(texts, text);
        if (!g_hash_table_contains(firsts, text))
            g_hash_table_insert(firsts, text, GUINT_TO_POINTER(entry));
        aliases[entry] = GPOINTER_TO_UINT(g_hash_table_lookup(firsts, text));
    }

    struct folder folder = {report->out, report->measure->folded_scale, texts, stack, ends};
    struct tree_shape shape = report_shape(report);
    tree_walk(report->query, &shape, &(struct tree_visitor){fold_node, &folder, aliases});
}
