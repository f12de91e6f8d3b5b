#include "client/command/covers.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

#define LISTED_MAX 8

/* "a, b, c", or the first few "and 12 more". */
static void append_list(GString *text, char **names, guint count, const char *separator) {
    for (guint i = 0; i < MIN(count, LISTED_MAX); i++)
        g_string_append_printf(text, "%s%s", i ? separator : "", names[i]);
    if (count > LISTED_MAX)
        g_string_append_printf(text, " and %u more", count - LISTED_MAX);
}

char *covers_history(const char *selectors) {
    if (!*selectors)
        return g_strdup("the whole history");
    /* Times come last, and alone they are no noun that "Profile of" could take. */
    if (g_str_has_prefix(selectors, "since") || g_str_has_prefix(selectors, "until"))
        return g_strconcat("the history ", selectors, NULL);
    return g_strdup(selectors);
}

char *covers_files(char **files, const GPtrArray *parts, const char *selectors) {
    GString *text = g_string_new(NULL);

    append_list(text, files, g_strv_length(files), ", ");
    if (parts && parts->len) {
        g_string_append(text, " (");
        append_list(text, (char **)parts->pdata, parts->len, "; ");
        g_string_append_c(text, ')');
    }
    if (*selectors)
        g_string_append_printf(text, ", %s", selectors);
    return g_string_free(text, false);
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

char *covers_with_hosts(const char *covers, GHashTable *hosts) {
    guint count;
    g_autofree char **names = (char **)g_hash_table_get_keys_as_array(hosts, &count);
    GString *text = g_string_new(covers);

    qsort(names, count, sizeof(*names), compare_names);
    g_string_append_printf(text, ", from host%s ", text_plural(count));
    append_list(text, names, count, ", ");
    return g_string_free(text, false);
}
