#include "client/top/page.h"

#include <stdlib.h>

#include "client/render/cells.h"
#include "client/render/fit.h"
#include "client/render/text.h"
#include "lib/base/text.h"

#define WIDTH_MAX 160 /* beyond it, a name and its origin are too far apart to read together */
#define TIERS_FROM 56 /* the columns of a window that has room for it */
#define PROCESS_FROM 76
#define WIDE_FROM 110
#define HEADER_FROM 16 /* lines; under it, only the title is left */
#define TITLE_FROM 6
#define FRAME_FROM 4
#define PLACE_FROM 5 /* lines for the list */
#define HEADINGS_FROM 3
#define NOTICE_LINES_MAX 3

/* Widths, with the gap before each. What does not fit has none. */
struct columns {
    size_t total, name, process, tiers;
};

/* Text that the cells print, on its way to becoming lines. */
struct sheet {
    struct report report;
    char *text;
    size_t size;
};

static const char *const help[] = {
    "Keys; any closes this",
    "↑ ↓ k j      move; also PgUp, PgDn, Home and End",
    "Enter → l    open a function's callers, or a process's functions",
    "Esc ← h      go back; Esc first clears the filter",
    "Tab          list processes, or functions",
    "s            sort by self time, total time or name",
    "/            filter by part of a name or file, or by a tier",
    "Space p      pause, or go on",
    "+ -          a longer or shorter window of time",
    "q            quit",
    "",
    "Self is time in a function, and Total adds what it calls. A caller has",
    "the part of each that came through it. All are shares of the CPU time.",
    "[i] was inlined; ▸ includes all it calls.",
};

static const struct report *sheet_open(struct sheet *sheet, const struct page *page,
                                       const struct browser *browser) {
    sheet->report = (struct report){
        .query = browser->query,
        .measure = &measures[PROFILE_KIND_CPU],
        .covered = page->covered,
        .out = open_memstream(&sheet->text, &sheet->size),
        .width = CLAMP(page->width, PAGE_WIDTH_MIN, WIDTH_MAX),
        .colour = page->colour,
    };
    if (!sheet->report.out)
        g_error("out of memory");
    return &sheet->report;
}

/* Adds at most `max` of its lines to `lines`. */
static void sheet_close(struct sheet *sheet, GPtrArray *lines, size_t max) {
    fclose(sheet->report.out);

    g_auto(GStrv) parts = g_strsplit(sheet->text, "\n", -1);
    for (size_t i = 0; i < max && parts[i] && parts[i + 1]; i++)
        g_ptr_array_add(lines, g_strdup(parts[i]));
    free(sheet->text);
}

static void print_line(const struct report *report, const char *style, const char *text) {
    g_autofree char *fitted = fit_text(text, report->width);

    cell_print(report, style, fitted, 0);
    fputc('\n', report->out);
}

static void pad_to(GPtrArray *lines, size_t count) {
    while (lines->len < count)
        g_ptr_array_add(lines, g_strdup(""));
}

/* It never shrinks at one width, so that the list does not jump as figures come and go. */
static void add_header(const struct page *page, struct browser *browser, GPtrArray *lines) {
    struct sheet sheet;
    const struct report *report = sheet_open(&sheet, page, browser);

    if (page->height < HEADER_FROM) {
        print_line(report, STYLE_BOLD, page->covered);
        sheet_close(&sheet, lines, page->height >= TITLE_FROM);
        return;
    }
    text_header(report);
    sheet_close(&sheet, lines, page->height / 4);
    if (browser->header_width != page->width)
        browser->header_lines = 0;
    browser->header_width = page->width;
    browser->header_lines = CLAMP(browser->header_lines, lines->len, page->height / 4);
    pad_to(lines, browser->header_lines + 1);
}

static void print_place(const struct report *report, const struct browser *browser) {
    static const char *const titles[] = {[LIST_FUNCTIONS] = "Functions",
                                         [LIST_PROCESSES] = "Processes",
                                         [LIST_CALLERS] = "Callers of"};
    const struct step *path = (void *)browser->path->data;
    g_autoptr(GString) text = g_string_new(titles[browser_list(browser)]);
    g_autofree char *filter = text_printable(browser->filter->str);

    for (guint i = browser->by_process; i < browser->path->len; i++)
        g_string_append_printf(text, "%s%s", i > browser->by_process ? " ← " : " ",
                               entries_name(browser->known, path[i].entry));
    if (browser->by_process && browser->path->len) {
        const struct entry *process = entries_get(browser->known, path->entry);
        g_autofree char *host =
            text_printable(entries_span_hosts(browser->query->entries) ? process->host : "");

        g_string_append_printf(text, " in %s (pid %u%s%s)",
                               entries_name(browser->known, path->entry), process->pid,
                               *host ? " on " : "", host);
    }
    if (*filter)
        g_string_append_printf(text, " with \"%s\"", filter);
    if (browser->shown->len)
        g_string_append_printf(text, ", %u of %u", browser->cursor + 1, browser->shown->len);
    print_line(report, STYLE_PLAIN, text->str);
}

static bool has_several_processes(const struct browser *browser) {
    uint32_t first = browser->query->calls.links[0].child;

    return !browser->by_process && first && browser->query->calls.links[first].sibling;
}

static struct columns choose_columns(const struct browser *browser, size_t width) {
    struct columns columns = {.total =
                                  browser_list(browser) == LIST_PROCESSES ? 0 : SHARE_WIDTH + 1};

    if (width >= TIERS_FROM)
        columns.tiers = width >= WIDE_FROM ? 36 : width >= PROCESS_FROM ? 21 : 15;
    if (width >= PROCESS_FROM && has_several_processes(browser))
        columns.process = width >= WIDE_FROM ? 17 : 11;
    columns.name =
        width - (1 + SHARE_WIDTH + 1 + 1) - columns.total - columns.process - columns.tiers;
    return columns;
}

static void print_headings(const struct report *report, const struct browser *browser,
                           const struct columns *columns) {
    static const char *const names[] = {
        [LIST_FUNCTIONS] = "Function", [LIST_PROCESSES] = "Process", [LIST_CALLERS] = "Caller"};
    enum list list = browser_list(browser);
    enum order order =
        browser->order == ORDER_TOTAL && !columns->total ? ORDER_SELF : browser->order;
    g_autofree char *name = g_strconcat(order == ORDER_NAME ? "▾" : " ", names[list], NULL);

    cell_print(report, STYLE_BOLD, order == ORDER_SELF ? "  ▾Self " : "   Self ", 0);
    if (columns->total)
        cell_print(report, STYLE_BOLD, order == ORDER_TOTAL ? "▾Total " : " Total ", 0);
    cell_print(report, STYLE_BOLD, name, columns->name + 1);
    if (columns->process)
        cell_print(report, STYLE_BOLD, "  Process", columns->process);
    if (columns->tiers)
        cell_print(report, STYLE_BOLD, list == LIST_CALLERS ? "  Its tier" : "  Self by tier", 0);
    fputc('\n', report->out);
}

static void print_row(const struct report *report, const struct browser *browser,
                      const struct columns *columns, guint index) {
    const struct row *row = browser->shown->pdata[index];

    fputs(index == browser->cursor ? PAGE_REVERSE ">" : " ", report->out);
    cell_share(report, row->times.self_ns);
    if (columns->total)
        cell_share(report, row->times.total_ns);
    fputc(' ', report->out);
    cell_entry(report, row->entry, columns->name, true,
               row->inlined_ns > row->times.total_ns / 2 ? CELL_INLINED : 0);
    if (columns->process) {
        g_autofree char *name =
            fit_text(row->shared ? "(several)" : entries_name(report->query->entries, row->process),
                     columns->process - 2);

        fputs("  ", report->out);
        cell_print(report, row->shared ? STYLE_FAINT : STYLE_PLAIN, name, columns->process - 2);
    }
    if (columns->tiers)
        cell_split(report,
                   browser_list(browser) == LIST_CALLERS ? row->times.total_tiers
                                                         : row->times.self_tiers,
                   columns->tiers);
    fputc('\n', report->out);
}

static const char *why_empty(const struct browser *browser) {
    if (browser->rows->len)
        return "Nothing matches; Esc clears the filter.";
    if (browser->path->len)
        return "No samples of it in this window; Esc goes back.";
    return browser->span
               ? "No samples. Only time on a CPU is sampled; `jitprof-attach PID` "
                 "samples a process more often."
               : "No samples. See what there is with `jitprof-report --all --by process`.";
}

static void scroll(struct browser *browser, guint n_rows) {
    guint last_start = browser->shown->len - MIN(browser->shown->len, n_rows);
    guint lowest = browser->cursor - MIN(browser->cursor, n_rows - 1);

    browser->page_rows = n_rows;
    browser->first_row = CLAMP(MIN(browser->first_row, last_start), lowest, browser->cursor);
}

static void print_list(const struct report *report, struct browser *browser, guint n_lines) {
    struct columns columns = choose_columns(browser, report->width);

    if (n_lines >= PLACE_FROM) {
        print_place(report, browser);
        n_lines--;
    }
    if (n_lines >= HEADINGS_FROM) {
        print_headings(report, browser, &columns);
        n_lines--;
    }
    scroll(browser, n_lines);
    for (guint i = browser->first_row; i < MIN(browser->first_row + n_lines, browser->shown->len);
         i++)
        print_row(report, browser, &columns, i);
    if (!browser->shown->len)
        cell_paragraph(report, STYLE_PLAIN, why_empty(browser));
}

/* The last ones give way to the two that lead to the rest. */
static char *list_keys(const struct page *page, const struct browser *browser) {
    static const char last[] = "? help  q quit";
    const char *const keys[] = {
        browser_list(browser) == LIST_PROCESSES ? "Enter functions" : "Enter callers",
        browser->path->len || browser->filter->len ? "Esc back" : NULL,
        "/ filter",
        "s sort",
        !browser->span    ? NULL
        : browser->paused ? "p go on"
                          : "p pause",
        browser->by_process ? "Tab functions" : "Tab processes",
        browser->span ? "+/- window" : NULL,
    };
    GString *text = g_string_new(browser->paused ? "PAUSED  " : page->stale ? "NO DAEMON  " : "");

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i] && text->len + strlen(keys[i]) + 2 + strlen(last) <= page->width)
            g_string_append_printf(text, "%s  ", keys[i]);
    return g_string_free(g_string_append(text, last), false);
}

static void add_footer(const struct page *page, const struct browser *browser, GPtrArray *lines) {
    struct sheet sheet;
    const struct report *report = sheet_open(&sheet, page, browser);
    g_autofree char *filter = text_printable(browser->filter->str);
    g_autofree char *text =
        browser->typing
            ? g_strconcat("Filter: ", filter, "_  (Enter keeps it, Esc clears it)", NULL)
            : list_keys(page, browser);
    size_t notice_lines =
        page->height >= HEADER_FROM ? NOTICE_LINES_MAX : page->height > TITLE_FROM;

    if (page->notice)
        cell_paragraph(report, page->stale ? STYLE_RED : STYLE_FAINT, page->notice);
    sheet_close(&sheet, lines, notice_lines);

    report = sheet_open(&sheet, page, browser);
    print_line(report, browser->typing || browser->paused || page->stale ? STYLE_BOLD : STYLE_FAINT,
               text);
    sheet_close(&sheet, lines, page->height >= FRAME_FROM);
}

char **page_lay_out(const struct page *page, struct browser *browser) {
    GPtrArray *lines = g_ptr_array_new(), *footer = g_ptr_array_new();
    struct sheet sheet;

    if (!browser->helping) {
        add_header(page, browser, lines);
        add_footer(page, browser, footer);
    }

    guint n_lines = MAX(page->height, 1) - lines->len - footer->len;
    const struct report *report = sheet_open(&sheet, page, browser);
    if (browser->helping)
        for (size_t i = 0; i < G_N_ELEMENTS(help); i++)
            print_line(report, i ? STYLE_PLAIN : STYLE_BOLD, help[i]);
    else
        print_list(report, browser, n_lines);
    sheet_close(&sheet, lines, n_lines);

    pad_to(lines, MAX(page->height, 1) - footer->len);
    g_ptr_array_extend_and_steal(lines, footer);
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, false);
}
