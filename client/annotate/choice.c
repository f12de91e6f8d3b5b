#include "client/annotate/choice.h"

#include <inttypes.h>

#include "lib/base/order.h"

enum match {
    MATCH_NONE,
    MATCH_END,   /* without its class or namespace: `put` for `java.util.HashMap.put(Object)` */
    MATCH_WHOLE, /* with or without parameters, mangled, or as FILE:LINE of its definition */
};

static enum match match_text(const char *text, size_t length, const char *name, const char *after) {
    size_t wanted = strlen(name);

    if (wanted > length || memcmp(text + length - wanted, name, wanted) != 0)
        return MATCH_NONE;
    if (wanted == length)
        return MATCH_WHOLE;
    return strchr(after, text[length - wanted - 1]) ? MATCH_END : MATCH_NONE;
}

static enum match match_name(const char *text, const char *name) {
    static const char separators[] = ".:/$# ";
    const char *parameters = g_str_has_suffix(text, ")") ? strrchr(text, '(') : NULL;
    enum match whole = match_text(text, strlen(text), name, separators);

    return whole || !parameters ? whole : match_text(text, parameters - text, name, separators);
}

static bool is_defined_at(const struct entry *entry, const char *name) {
    g_autofree char *line = g_strdup_printf("%s:%" PRIu32, entry->script, entry->line);
    g_autofree char *column = g_strdup_printf("%s:%" PRIu32, line, entry->column);

    return match_text(line, strlen(line), name, "/") ||
           match_text(column, strlen(column), name, "/");
}

static enum match match_function(struct entries *entries, uint32_t function, const char *name) {
    const struct entry *entry = entries_get(entries, function);

    if (g_str_equal(entry->name, name) ||
        (entry->line && strchr(name, ':') && is_defined_at(entry, name)))
        return MATCH_WHOLE;

    enum match match = match_name(entries_name(entries, function), name);
    if (match || !strchr(name, '('))
        return match;

    g_autofree char *full = entry_full_name(entry);
    return match_name(full, name);
}

bool choice_filter(void *names, struct entries *entries, uint32_t function) {
    for (char **name = names; *name; name++)
        if (match_function(entries, function, *name))
            return true;
    return false;
}

static void free_chosen(void *data) {
    struct chosen *chosen = data;

    if (chosen)
        g_ptr_array_unref(chosen->copies);
    g_free(chosen);
}

static int by_weight(const void *left, const void *right) {
    return weight_compare((*(struct copy *const *)left)->weight,
                          (*(struct copy *const *)right)->weight);
}

static int by_rank(const void *left, const void *right) {
    const struct chosen *a = *(void *const *)left, *b = *(void *const *)right;

    return descending(a->rank, b->rank) ?: weight_compare(a->weight, b->weight);
}

/* Returns a struct chosen, or NULL, for each entry. */
static GPtrArray *group(const struct tally *tally) {
    GPtrArray *all = g_ptr_array_new_with_free_func(free_chosen);

    g_ptr_array_set_size(all, (int)tally->ranks->len);
    for (guint i = 0; i < tally->copies->len; i++) {
        struct copy *copy = tally->copies->pdata[i];
        struct chosen *chosen = all->pdata[copy->function];

        if (!chosen) {
            all->pdata[copy->function] = chosen = g_new(struct chosen, 1);
            *chosen = (struct chosen){copy->function,
                                      .rank = g_array_index(tally->ranks, uint64_t, copy->function),
                                      .copies = g_ptr_array_new()};
        }
        weight_add(&chosen->weight, (struct weight){copy->weight.self_ns, 0, copy->weight.samples});
        g_ptr_array_add(chosen->copies, copy);
    }
    return all;
}

bool choice_mark_best(struct entries *entries, const GPtrArray *all, const char *name,
                      bool *marks) {
    bool found = false;

    for (enum match wanted = MATCH_WHOLE; wanted && !found; wanted--)
        for (guint i = 0; i < all->len; i++)
            if (all->pdata[i] && match_function(entries, i, name) == wanted)
                found = marks[i] = true;
    return found;
}

GPtrArray *choice_make(const struct tally *tally, char **names, uint32_t limit,
                       GPtrArray *missing) {
    g_autoptr(GPtrArray) all = group(tally);
    g_autofree bool *marks = g_new0(bool, all->len);
    GPtrArray *choice = g_ptr_array_new_with_free_func(free_chosen);

    for (char **name = names; name && *name; name++)
        if (!choice_mark_best(tally->loci.entries, all, *name, marks))
            g_ptr_array_add(missing, *name);
    for (guint i = 0; i < all->len; i++) {
        struct chosen *chosen = all->pdata[i];

        if (chosen && (names ? marks[i] : chosen->rank)) {
            chosen->rank = names ? chosen->weight.self_ns : chosen->rank;
            g_ptr_array_sort(chosen->copies, by_weight);
            g_ptr_array_add(choice, g_steal_pointer(&all->pdata[i]));
        }
    }
    g_ptr_array_sort(choice, by_rank);
    g_ptr_array_set_size(choice, (int)MIN(choice->len, limit));
    return choice;
}
