#include "client/heap/histogram.h"

#include <errno.h>
#include <string.h>

#include "lib/runtime/jvm.h"

/* A class's name, and its module's, has at most 65,535 bytes. */
#define LINE_MAX_SIZE (128U << 10)
#define TEXT_MAX (1U << 30)
#define TOTAL "Total"
#define FILLER_PREFIX "jdk.internal.vm.Filler" /* stands for free space */

/* "[[I" is int[][], and "[Ljava.lang.String;" is java.lang.String[]. */
static char *source_name(const char *name) {
    size_t depth = strspn(name, "[");
    const char *element = name + depth;
    GString *text =
        g_string_new(depth && strlen(element) == 1 ? jvm_primitive_name(*element) : NULL);

    if (depth && *element == 'L' && g_str_has_suffix(element, ";"))
        g_string_append_len(text, element + 1, (gssize)strlen(element) - 2);
    if (!text->len)
        return g_string_free(g_string_append(text, name), FALSE);
    while (depth--)
        g_string_append(text, "[]");
    return g_string_free(text, FALSE);
}

static bool take_number(char **text, uint64_t *number) {
    *text += strspn(*text, " ");
    if (!g_ascii_isdigit(**text))
        return false;
    *number = g_ascii_strtoull(*text, text, 10);
    return true;
}

static bool take_counts(char **text, struct census_counts *counts) {
    return take_number(text, &counts->objects) && take_number(text, &counts->bytes);
}

/* "  12:   345   6789  NAME (MODULE@VERSION)", where the module may be missing. */
static void add_line(char *line, struct census_tally *tally, struct census_counts *sum) {
    struct census_counts counts;
    uint64_t rank;

    if (!take_number(&line, &rank) || *line++ != ':' || !take_counts(&line, &counts))
        return;

    char *module = g_str_has_suffix(g_strstrip(line), ")") ? g_strrstr(line, " (") : NULL;
    if (module) {
        *module = '\0';
        module += strlen(" (");
        module[strcspn(module, "@)")] = '\0';
    }

    g_autofree char *name = source_name(line);
    if (!g_str_has_prefix(name, FILLER_PREFIX))
        census_tally_add(tally, name, module, counts.objects, counts.bytes);
    sum->objects += counts.objects;
    sum->bytes += counts.bytes;
}

int histogram_read(FILE *stream, struct census_tally *tally) {
    g_autofree char *line = g_malloc(LINE_MAX_SIZE);
    struct census_counts sum = {0}, total;

    for (size_t size = 0; size < TEXT_MAX && fgets(line, LINE_MAX_SIZE, stream);) {
        char *rest = line + strlen(TOTAL);

        size += strlen(line) + 1;
        if (g_str_has_prefix(line, TOTAL) && take_counts(&rest, &total))
            return total.objects == sum.objects && total.bytes == sum.bytes ? 0 : -EPROTO;
        add_line(line, tally, &sum);
    }
    return -EPROTO;
}
