/* A listing's source: the function's own lines, then those of each function inlined into it. */
#include <inttypes.h>

#include "client/annotate/text.h"
#include "lib/base/text.h"

#define NUMBER_WIDTH 6
#define CONTEXT 2
#define WHOLE_UP_TO 10    /* lines between two with samples, where cold code is folded */
#define WHOLE_LIMIT 10000 /* and where it is not */
#define HOTTEST 3
#define HOTTEST_FROM 4 /* lines with samples */

struct printer {
    const struct annotation *annotation;
    const struct listing *listing;
    const struct section *section;
    uint32_t printed; /* the last line, or 0 */
};

static size_t print_shares(const struct printer *printer, const struct line *line) {
    const struct listing *listing = printer->listing;
    struct weight weight = {line->weight.self_ns, line->weight.total_ns - line->inlined_ns};
    size_t used = text_shares(printer->annotation, listing, weight);

    if (listing->has_inlined_time)
        used += text_share(printer->annotation, line->inlined_ns, listing->weight.self_ns,
                           STYLE_INLINED);
    return used;
}

static void print_line(struct printer *printer, const struct line *line) {
    const struct annotation *annotation = printer->annotation;
    g_autofree char *text = source_line(printer->section->source, line->number);
    bool skips = printer->printed && line->number > printer->printed + 1 && text;

    if (!text && !line->weight.total_ns)
        return;
    if (skips && !(annotation->threshold > 0))
        text_rest(annotation, print_shares(printer, &(struct line){0}), STYLE_FAINT, "%*s⋮",
                  NUMBER_WIDTH - 1, "");

    size_t used = print_shares(printer, line);
    if (line->number)
        text_rest(annotation, used, line->weight.total_ns ? STYLE_PLAIN : STYLE_FAINT,
                  "%*" PRIu32 "  %s", NUMBER_WIDTH, line->number, text ?: "");
    else
        text_rest(annotation, used, STYLE_FAINT, "%*s  (code that has no line)", NUMBER_WIDTH, "");
    printer->printed = line->number;
}

/* Prints lines without samples, from the last one printed or `from`, to just before `end`. */
static void print_context(struct printer *printer, uint32_t from, uint64_t end, bool is_last) {
    uint32_t limit = printer->annotation->folds ? WHOLE_UP_TO : WHOLE_LIMIT;

    from = MAX(from, printer->printed + 1);
    if (printer->annotation->threshold > 0 || from >= end)
        return;

    bool is_whole = end - from <= limit;
    for (uint64_t number = from; number < end; number++) {
        if (!is_whole && number == from + CONTEXT) {
            if (is_last)
                return;
            number = end - CONTEXT;
        }
        print_line(printer, &(struct line){.number = (uint32_t)number});
    }
}

static void print_heading(const struct printer *printer) {
    const struct annotation *annotation = printer->annotation;
    const struct section *section = printer->section;
    struct source source = section->source;
    g_autofree char *path = text_printable(source.file ? source.path : section->script);
    const char *inlined = printer->listing->has_inlined_time ? "Inline " : "";
    g_autofree char *heading = g_strdup_printf(
        "%s%*s  %s%s in %s", inlined, NUMBER_WIDTH, "Line", section->inlined ? "inlined " : "",
        entries_name(annotation->tally->loci.entries, section->function),
        *path ? path : "a script without a name");
    size_t used =
        text_heading(annotation, printer->listing, heading) + strlen(inlined) + NUMBER_WIDTH + 2;

    if (source.state != SOURCE_FOUND)
        text_rest(annotation, 0, STYLE_FAINT, "%*s%s %s.", (int)used, "",
                  source.file ? "Source is" : "No source:", source_state_texts[source.state]);
}

static void print_section(const struct annotation *annotation, const struct listing *listing,
                          const struct section *section) {
    const struct entry *function = entries_get(annotation->tally->loci.entries, section->function);
    struct printer printer = {annotation, listing, section};
    uint32_t first = g_str_equal(function->script, section->script) ? function->line : 0;
    bool headed = false;

    for (guint i = 0; i < section->lines->len; i++) {
        const struct line *line = section->lines->pdata[i];

        if (!annotation_keeps(annotation, line_whole_weight(line), listing->weight))
            continue;
        if (!headed)
            print_heading(&printer);
        headed = true;
        if (line->number && !first)
            first = line->number - MIN(line->number - 1, CONTEXT);
        print_context(&printer, first, line->number, false);
        print_line(&printer, line);
    }
    if (headed && first)
        print_context(&printer, first, (uint64_t)section->last + 1, true);
}

static void print_hottest(const struct annotation *annotation, const struct listing *listing) {
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0, count = 0; i < listing->lines->len && count < HOTTEST; i++) {
        const struct line *line = listing->lines->pdata[i];
        g_autofree char *position = text_position(line->section->script, line->number);

        if (line->number && line->weight.self_ns &&
            annotation_keeps(annotation, line->weight, listing->weight))
            g_string_append_printf(text, "%s %s (%.1f%%)", count++ ? "," : "", position,
                                   cell_percent(line->weight.self_ns, listing->weight.self_ns));
    }
    if (text->len && listing->lines->len >= HOTTEST_FROM)
        text_rest(annotation, 0, STYLE_PLAIN, "Hottest lines:%s", text->str);
}

static bool has_lines(const struct listing *listing) {
    for (guint i = 0; i < listing->sections->len; i++)
        if (((const struct section *)listing->sections->pdata[i])->last)
            return true;
    return false;
}

void text_lines(const struct annotation *annotation, const struct listing *listing) {
    if (!has_lines(listing)) {
        text_rest(annotation, 0, STYLE_PLAIN, "No source: %s.",
                  listing->copy->kind == COPY_NATIVE   ? "no debug information gives its lines"
                  : listing->copy->kind == COPY_KERNEL ? "it has no lines"
                                                       : "its runtime gives no lines for it");
        return;
    }
    print_hottest(annotation, listing);
    for (guint i = 0; i < listing->sections->len; i++)
        print_section(annotation, listing, listing->sections->pdata[i]);
}
