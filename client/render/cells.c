#include "client/render/cells.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/render/fit.h"
#include "lib/base/text.h"

#define GAP 2
#define HOT_PERCENT 10
#define ROUNDS_TO_ZERO 0.05
#define MORE " …"
#define MORE_WIDTH 2
#define SIGN_COLLAPSED "▸"
#define SIGN_INLINED "[i]"
#define SIGN_RECURSIVE "↻"

#define STYLE_GREEN "32"
#define STYLE_YELLOW "33"
#define STYLE_MAGENTA "35"
#define STYLE_CYAN "36"
#define STYLE_BOLD_BLUE "1;34"

double cell_percent(uint64_t part, uint64_t whole) {
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

char *cell_whole_percent(uint64_t part, uint64_t whole) {
    double percent = cell_percent(part, whole);

    if (part && percent < 1)
        return g_strdup("<1%");
    return part < whole && percent > 99 ? g_strdup(">99%") : g_strdup_printf("%.0f%%", percent);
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

void cell_say(const struct report *report, const char *style, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    cell_paragraph(report, style, text);
}

char *cell_share_text(uint64_t part, uint64_t whole) {
    double percent = cell_percent(part, whole);

    if (percent < ROUNDS_TO_ZERO)
        return g_strdup(part ? " <0.1%" : "");
    return g_strdup_printf("%*.1f%%", SHARE_WIDTH - 1, percent);
}

void cell_share(const struct report *report, uint64_t ns) {
    double percent = cell_percent(ns, report->query->counters.weight);
    g_autofree char *text = cell_share_text(ns, report->query->counters.weight);

    cell_print(report, percent >= HOT_PERCENT ? STYLE_BOLD : STYLE_PLAIN, text, SHARE_WIDTH + 1);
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

static const char *short_tier_name(unsigned tier) {
    static const char *const names[PROFILE_TIER_COUNT] = {
        [PROFILE_TIER_INTERPRETED] = "int",
        [PROFILE_TIER_BASELINE] = "base",
        [PROFILE_TIER_OPTIMIZED] = "opt",
    };

    return names[tier] ? names[tier] : profile_tier_names[tier];
}

void cell_split(const struct report *report, const uint64_t *tiers, size_t width) {
    uint64_t left[TIER_NONE + 1], whole = 0;
    size_t used = 1;

    for (unsigned tier = 0; tier <= TIER_NONE; tier++)
        whole += left[tier] = tiers[tier];
    fputc(' ', report->out);
    for (unsigned tier; (tier = cell_main_tier(left)) != TIER_NONE; left[tier] = 0) {
        long percent = lround(cell_percent(left[tier], whole));
        g_autofree char *text = percent == 100
                                    ? g_strconcat(" ", profile_tier_names[tier], NULL)
                                    : g_strdup_printf(" %s %ld%%", short_tier_name(tier), percent);

        if (percent == 0)
            break;
        used += strlen(text);
        if (used > width - MORE_WIDTH) {
            fputs(MORE, report->out);
            break;
        }
        cell_print(report, cell_tier_style(tier), text, 0);
    }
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
    g_autofree char *host = text_printable(entries_span_hosts(entries) ? entry->host : "");
    const char *on = *host ? " on " : "";
    g_autofree char *text = NULL;

    if (entry->kind == ENTRY_FUNCTION)
        return fit_symbol(name, width);
    if (entry->kind == ENTRY_THREAD)
        text = g_strdup_printf("%s (pid %" PRIu32 ", tid %" PRIu32 "%s%s)", name, entry->pid,
                               entry->tid, on, host);
    else if (entry->processes == 1)
        text = g_strdup_printf("%s (pid %" PRIu32 "%s%s)", name, entry->pid, on, host);
    else if (entry->processes > 1)
        text = g_strdup_printf("%s (%" PRIu32 " processes%s%s)", name, entry->processes, on, host);
    return fit_text(text ? text : name, width);
}

static const char *entry_style(const struct entry *entry) {
    if (entry->kind == ENTRY_TRUNCATED)
        return STYLE_RED;
    if (entry->kind == ENTRY_SCOPE)
        return STYLE_BOLD_BLUE;
    return entry->kind == ENTRY_PROCESS ? STYLE_BOLD : STYLE_PLAIN;
}

unsigned cell_entry(const struct report *report, uint32_t id, size_t width, bool pad,
                    unsigned folds) {
    struct entries *entries = report->query->entries;
    const struct entry *entry = entries_get(entries, id);
    g_autofree char *whole = origin(entry, report->query->by);
    bool collapsed = sites_folds(report->query->sites, id);
    const char *folded = folds & CELL_RECURSIVE ? " " SIGN_RECURSIVE : "";
    g_autofree char *sign = g_strconcat(folds & CELL_INLINED ? " " SIGN_INLINED : "",
                                        collapsed ? " " SIGN_COLLAPSED : folded, NULL);
    size_t room = width - fit_width(sign);

    /* The origin gets what the name leaves, and at least a third. */
    size_t spare = room - MIN(room, fit_width(entries_name(entries, id)) + GAP);
    g_autofree char *from = fit_text(whole, MAX(spare, room / 3));
    g_autofree char *name = fitted_name(entries, id, room - (*from ? fit_width(from) + GAP : 0));
    g_autofree char *signed_name = g_strconcat(name, sign, NULL);

    cell_print(report, entry_style(entry), signed_name, *from || pad ? width - fit_width(from) : 0);
    cell_print(report, STYLE_FAINT, from, 0);
    return collapsed ? (folds & CELL_INLINED) | CELL_COLLAPSED : folds;
}

static void add_legend(GString *text, const struct shape *shape, unsigned folds) {
    bool built_in = folds & CELL_RECURSIVE || !shape->collapse;

    g_string_append_printf(text, "\nFolded: %s%s%s%s.",
                           folds & CELL_COLLAPSED ? SIGN_COLLAPSED " includes all it calls" : "",
                           folds == (CELL_COLLAPSED | CELL_RECURSIVE) ? ", " : "",
                           folds & CELL_RECURSIVE ? SIGN_RECURSIVE " is a run of recursion" : "",
                           built_in ? "; --no-collapse unfolds" : "");
}

static void add_engine_note(GString *text, const struct report *report) {
    if (report->query->shape.native == NATIVE_ONE)
        g_string_append(text, "\nOnly the first engine frame under a function is shown; see "
                              "--native all, or none.");
    else
        g_string_append_printf(text,
                               "\nEngine %s is charged to the function that caused it; see "
                               "--native one, or all.",
                               report->measure->whole);
}

void cell_footer(const struct report *report, const char *hidden, uint64_t hidden_ns,
                 unsigned folds) {
    const struct query *query = report->query;
    g_autoptr(GString) text = g_string_new(NULL);

    if (query->shape.by_default && query->graft.hid_engine)
        add_engine_note(text, report);
    if (folds & CELL_INLINED)
        g_string_append(text,
                        "\n" SIGN_INLINED " was inlined into its caller for most of its time.");
    if (folds & ~CELL_INLINED)
        add_legend(text, &query->shape, folds & ~CELL_INLINED);
    if (hidden)
        g_string_append_printf(text, "\nHidden: %s, where %.1f%% of the %s ends up.", hidden,
                               cell_percent(hidden_ns, query->counters.weight),
                               report->measure->whole);

    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (**line)
            cell_paragraph(report, STYLE_FAINT, *line);
        else
            fputc('\n', report->out);
    }
}

char *cell_hidden_rows(const struct report *report, size_t n_rows) {
    return n_rows ? g_strdup_printf("%zu row%s under --threshold %g", n_rows, text_plural(n_rows),
                                    report->threshold)
                  : NULL;
}
