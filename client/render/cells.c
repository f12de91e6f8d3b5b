#include "client/render/cells.h"

#include <inttypes.h>
#include <string.h>

#include "client/render/fit.h"
#include "lib/base/text.h"

#define GAP 2
#define HOT_PERCENT 10
#define ROUNDS_TO_ZERO 0.05

#define STYLE_RED "31"
#define STYLE_GREEN "32"
#define STYLE_YELLOW "33"
#define STYLE_MAGENTA "35"
#define STYLE_CYAN "36"

double cell_percent(uint64_t part, uint64_t whole) {
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

void cell_print(const struct report *report, const char *style, const char *text, size_t width) {
    int padding = (int)(width - MIN(width, fit_width(text)));

    if (report->colour && *style && *text)
        fprintf(report->out, "\033[%sm%s\033[m%*s", style, text, padding, "");
    else
        fprintf(report->out, "%s%*s", text, padding, "");
}

void cell_paragraph(const struct report *report, const char *style, const char *text) {
    g_autofree char *fitted = fit_lines(text, report->width);
    g_auto(GStrv) lines = g_strsplit(fitted, "\n", -1);

    /* A pager forgets the style at the end of each line. */
    for (char **line = lines; *line; line++) {
        cell_print(report, style, *line, 0);
        fputc('\n', report->out);
    }
}

void cell_share(const struct report *report, uint64_t ns) {
    double percent = cell_percent(ns, report->query->counters.cpu_ns);
    g_autofree char *text = percent < ROUNDS_TO_ZERO
                                ? g_strdup(" <0.1%")
                                : g_strdup_printf("%*.1f%%", SHARE_WIDTH - 1, percent);

    cell_print(report, percent >= HOT_PERCENT ? STYLE_BOLD : STYLE_PLAIN, ns ? text : "",
               SHARE_WIDTH + 1);
}

unsigned cell_main_tier(const uint64_t *tiers) {
    unsigned best = 0;

    for (unsigned tier = 1; tier < PROFILE_TIER_COUNT; tier++)
        if (tiers[tier] > tiers[best])
            best = tier;
    return tiers[best] ? best : TIER_NONE;
}

const char *cell_tier_style(unsigned tier) {
    static const char *const styles[TIER_NONE + 1] = {
        [PROFILE_TIER_JIT] = STYLE_CYAN,
        [PROFILE_TIER_INTERPRETED] = STYLE_RED,
        [PROFILE_TIER_BASELINE] = STYLE_YELLOW,
        [PROFILE_TIER_OPTIMIZED] = STYLE_GREEN,
        [PROFILE_TIER_REGEXP] = STYLE_CYAN,
        [PROFILE_TIER_STUB] = STYLE_CYAN,
        [PROFILE_TIER_NATIVE] = STYLE_FAINT,
        [PROFILE_TIER_KERNEL] = STYLE_MAGENTA,
        [TIER_NONE] = STYLE_PLAIN,
    };

    return styles[tier];
}

static char *function_origin(const struct entry *entry, enum query_by by) {
    const char *script = by == QUERY_BY_LINE ? entry->source_script : entry->script;
    const char *path = *script ? script : entry->module;
    const char *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path;
    uint32_t line = by == QUERY_BY_LINE ? entry->source_line : entry->line;

    if (!line)
        return g_strdup(file);
    /* Nothing else tells two anonymous functions on a line apart. */
    if (!*entry->name && entry->column && by != QUERY_BY_LINE)
        return g_strdup_printf("%s:%" PRIu32 ":%" PRIu32, file, line, entry->column);
    return g_strdup_printf("%s:%" PRIu32, file, line);
}

static char *origin(const struct entry *entry, enum query_by by) {
    if (entry->kind == ENTRY_UNNAMED)
        return *entry->name ? g_strdup("") : entry_reason_text(entry->reason);
    if (entry->kind != ENTRY_FUNCTION)
        return g_strdup("");

    g_autofree char *text = function_origin(entry, by);
    return text_printable(text);
}

static char *fitted_name(struct entries *entries, uint32_t id, size_t width) {
    const struct entry *entry = entries_get(entries, id);
    const char *name = entries_name(entries, id);
    g_autofree char *text = NULL;

    if (entry->kind == ENTRY_FUNCTION)
        return fit_symbol(name, width);
    if (entry->kind == ENTRY_THREAD)
        text =
            g_strdup_printf("%s (pid %" PRIu32 ", tid %" PRIu32 ")", name, entry->pid, entry->tid);
    else if (entry->processes == 1)
        text = g_strdup_printf("%s (pid %" PRIu32 ")", name, entry->pid);
    else if (entry->processes > 1)
        text = g_strdup_printf("%s (%" PRIu32 " processes)", name, entry->processes);
    return fit_text(text ? text : name, width);
}

static const char *entry_style(const struct entry *entry) {
    if (entry->kind == ENTRY_TRUNCATED)
        return STYLE_RED;
    return entry->kind == ENTRY_PROCESS ? STYLE_BOLD : STYLE_PLAIN;
}

void cell_entry(const struct report *report, uint32_t id, size_t width, bool pad) {
    struct entries *entries = report->query->entries;
    const struct entry *entry = entries_get(entries, id);
    g_autofree char *whole = origin(entry, report->query->by);

    /* The origin gets what the name leaves, and at least a third. */
    size_t spare = width - MIN(width, fit_width(entries_name(entries, id)) + GAP);
    g_autofree char *from = fit_text(whole, MAX(spare, width / 3));
    size_t name_width = width - fit_width(from);
    g_autofree char *name = fitted_name(entries, id, *from ? name_width - GAP : name_width);

    cell_print(report, entry_style(entry), name, *from || pad ? name_width : 0);
    cell_print(report, STYLE_FAINT, from, 0);
}

void cell_hidden(const struct report *report, const char *what, uint64_t ns) {
    g_autofree char *text = g_strdup_printf("Hidden: %s, where %.1f%% of the time ends up.", what,
                                            cell_percent(ns, report->query->counters.cpu_ns));

    fputc('\n', report->out);
    cell_paragraph(report, STYLE_FAINT, text);
}
