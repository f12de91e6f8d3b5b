#include "client/heap/survey_text.h"

#include "client/command/times.h"
#include "client/heap/censuses.h"
#include "client/heap/text.h"
#include "client/render/cells.h"
#include "client/render/fit.h"
#include "lib/base/field.h"

#define BAR_WIDTH 24
#define SPACES_SHOWN 8
#define PAGES_SHOWN 5
#define CHAINS_SHOWN 5
#define ADDRESS_WIDTH 16
#define PERCENT 100

static void print_title(const struct report *report, const char *what, const json_t *survey) {
    g_autofree char *time = times_format((uint64_t)field_number(survey, "time_ns"));

    cell_say(report, STYLE_BOLD, "%s of %s (pid %lld) at %s", what, field_text(survey, "comm"),
             field_number(survey, "pid"), time);
}

static void print_head(const struct report *report, const char *const columns[4]) {
    g_autofree char *head =
        g_strdup_printf("%*s %*s %*s  %s", SHARE_WIDTH, columns[0], HEAP_COUNT_WIDTH, columns[1],
                        HEAP_COUNT_WIDTH, columns[2], columns[3]);

    cell_print(report, STYLE_BOLD, head, 0);
    fputc('\n', report->out);
}

/* Ends a line of figures. */
static void print_name(const struct report *report, const char *before, const char *name,
                       const char *after) {
    size_t taken = HEAP_FIGURES_WIDTH + fit_width(before) + fit_width(after);
    g_autofree char *fitted = fit_text(name, report->width - taken);

    fprintf(report->out, "%s%s%s\n", before, fitted, after);
}

static void print_share(const struct report *report, json_int_t part, json_int_t whole) {
    g_autofree char *share = cell_share_text((uint64_t)part, (uint64_t)whole);

    fprintf(report->out, "%*s", SHARE_WIDTH, share);
}

/* The share in use, the bytes that are free, and how many pages or how large a one. */
static void print_usage(const struct report *report, const json_t *usage) {
    json_int_t size = field_number(usage, "bytes"), used = field_number(usage, "used_bytes");
    g_autofree char *free_text = heap_size_text(size - used, false);
    g_autofree char *extent = json_object_get(usage, "pages")
                                  ? g_strdup_printf("%lld", field_number(usage, "pages"))
                                  : heap_size_text(size, false);

    print_share(report, used, size);
    fprintf(report->out, " %*s %*s  ", HEAP_COUNT_WIDTH, free_text, HEAP_COUNT_WIDTH, extent);
}

static void print_bands(const struct report *report, const json_t *pages) {
    const json_t *band;
    size_t i;

    print_head(report, (const char *[]){"Used", "Free", "Pages", "Occupancy"});
    json_array_foreach(json_object_get(pages, "bands"), i, band) {
        json_int_t from = field_number(band, "from_percent"), to = field_number(band, "to_percent");
        double share = cell_percent((uint64_t)field_number(band, "bytes"),
                                    (uint64_t)field_number(pages, "bytes"));
        g_autofree char *bar = g_strnfill(1 + (size_t)(share * (BAR_WIDTH - 1) / PERCENT), '#');
        g_autofree char *range =
            from < to ? g_strdup_printf("%lld-%lld%%", from, to) : g_strdup(to ? "full" : "empty");

        if (!field_number(band, "pages"))
            continue;
        print_usage(report, band);
        fprintf(report->out, "%-8s %s\n", range, bar);
    }
}

static void print_spaces(const struct report *report, const json_t *spaces) {
    size_t n = json_array_size(spaces), n_shown = report->exact ? n : MIN(n, SPACES_SHOWN);

    print_head(report, (const char *[]){"Used", "Free", "Pages", "Space"});
    for (size_t i = 0; i < n_shown; i++) {
        print_usage(report, json_array_get(spaces, i));
        print_name(report, "", field_text(json_array_get(spaces, i), "name"), "");
    }
    if (n > n_shown)
        cell_say(report, STYLE_FAINT, "%zu more; `--threshold 0` lists all", n - n_shown);
}

static void print_listed(const struct report *report, const json_t *listed, double occupancy) {
    size_t n = json_array_size(listed), n_shown = occupancy < 0 ? MIN(n, PAGES_SHOWN) : n;

    cell_say(report, STYLE_PLAIN, "%zu pages are more than %g%% occupied%s", n, MAX(occupancy, 0),
             n ? "; the emptiest first:" : "");
    if (n)
        print_head(report, (const char *[]){"Used", "Free", "Size", "Page"});
    for (size_t i = 0; i < n_shown; i++) {
        const json_t *page = json_array_get(listed, i);
        g_autofree char *address =
            g_strdup_printf("%-*s", ADDRESS_WIDTH, field_text(page, "address"));

        print_usage(report, page);
        print_name(report, address, field_text(page, "space"), "");
    }
    if (n > n_shown)
        cell_say(report, STYLE_FAINT, "%zu more; `--occupancy PERCENT` lists all that are above it",
                 n - n_shown);
}

void pages_print(const struct report *report, const json_t *pages,
                 const struct survey_choice *choice) {
    g_autofree char *size = heap_size_text(field_number(pages, "bytes"), false);
    g_autofree char *used = heap_size_text(field_number(pages, "used_bytes"), false);
    g_autofree char *holes = heap_size_text(field_number(pages, "fragmented_bytes"), false);
    g_autofree char *share = cell_whole_percent((uint64_t)field_number(pages, "fragmented_bytes"),
                                                (uint64_t)field_number(pages, "bytes"));

    print_title(report, "Pages", pages);
    cell_say(
        report, STYLE_PLAIN,
        "%lld pages of %s in all hold %s. Fragmentation is %s: %s is free in pages that are in "
        "use.",
        field_number(pages, "pages"), size, used, share, holes);
    print_bands(report, pages);
    fputc('\n', report->out);
    print_spaces(report, json_object_get(pages, "spaces"));
    fputc('\n', report->out);
    print_listed(report, json_object_get(pages, "listed"), choice->occupancy);
    if (field_number(pages, "summed_pages"))
        cell_say(report, STYLE_FAINT,
                 "%lld pages are in the sums only: the list had no room for them",
                 field_number(pages, "summed_pages"));
}

/* `held` is the class that the row retains, or NULL. */
static void print_row(const struct report *report, const json_t *row, json_int_t whole,
                      const char *held) {
    g_autofree char *fitted = fit_text(held ?: "", (report->width - HEAP_FIGURES_WIDTH) / 3);
    g_autofree char *before = g_strconcat(fitted, held ? " <- " : "", NULL);

    print_share(report, field_number(row, "bytes"), whole);
    heap_print_figures(report, row, false);
    print_name(report, before, field_text(row, "name"),
               field_is_true(row, "root") ? " (root)" : "");
}

/* Adds the classes on it to `shown`. */
static void print_chain(const struct report *report, const json_t *class, GHashTable *shown) {
    const json_t *chain = json_object_get(class, "chain"), *link = NULL;
    const char *held = field_text(class, "name");

    fputc('\n', report->out);
    cell_say(report, STYLE_PLAIN, "What keeps %s alive:", held);
    for (size_t i = 0; i < json_array_size(chain); i++) {
        link = json_array_get(chain, i);
        print_row(report, link, field_number(link, "of_bytes"), held);
        held = field_text(link, "name");
        g_hash_table_add(shown, (char *)held);
    }
    if (!field_is_true(link, "root"))
        cell_say(report, STYLE_FAINT, "The chain is not known as far as a root.");
}

/* Of the largest classes that are not on an earlier one. */
static void print_chains(const struct report *report, const json_t *classes) {
    g_autoptr(GHashTable) shown = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < MIN(json_array_size(classes), CHAINS_SHOWN); i++)
        if (!g_hash_table_contains(shown, field_text(json_array_get(classes, i), "name")))
            print_chain(report, json_array_get(classes, i), shown);
}

static void print_retainers(const struct report *report, const json_t *class) {
    const json_t *retainer;
    size_t i;

    fputc('\n', report->out);
    print_head(report, (const char *[]){"Share", "Bytes", "Objects", "Retained by"});
    json_array_foreach(json_object_get(class, "retainers"), i, retainer)
        print_row(report, retainer, field_number(class, "bytes"), NULL);
}

void marking_print(const struct report *report, const json_t *marking,
                   const struct survey_choice *choice) {
    const json_t *classes = json_object_get(marking, "classes");
    g_autofree char *size = heap_size_text(field_number(marking, "bytes"), false);

    print_title(report, "Marking", marking);
    cell_say(report, STYLE_PLAIN, "%s in %lld objects were marked%s", size,
             field_number(marking, "objects"),
             json_array_size(classes) ? "." : ", and none of that class.");
    if (!json_array_size(classes))
        return;
    if (choice->class_name) {
        print_head(report, (const char *[]){"Share", "Bytes", "Objects", "Class"});
        print_row(report, json_array_get(classes, 0), field_number(marking, "bytes"), NULL);
        print_retainers(report, json_array_get(classes, 0));
    } else {
        heap_print_classes(report, classes, false);
    }
    print_chains(report, classes);
    if (!choice->class_name)
        cell_say(report, STYLE_FAINT, "`--class NAME` shows any class, with all of its retainers");
}
