#include "client/top/browser.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/order.h"

#define FILTER_BYTES_MAX 200
#define DEFAULT_SPAN (10 * NS_PER_S)

static const uint64_t spans[] = {2 * NS_PER_S, DEFAULT_SPAN, 30 * NS_PER_S, 60 * NS_PER_S,
                                 300 * NS_PER_S};

static void step_clear(void *step) {
    g_free(((struct step *)step)->filter);
}

void browser_init(struct browser *browser, bool live) {
    *browser = (struct browser){
        .known = entries_new(),
        .path = g_array_new(false, false, sizeof(struct step)),
        .filter = g_string_new(NULL),
        .span = live ? DEFAULT_SPAN : 0,
        .shown = g_ptr_array_new(),
        .selected = ROW_NO_ENTRY,
    };
    g_array_set_clear_func(browser->path, step_clear);
}

void browser_clear(struct browser *browser) {
    g_ptr_array_unref(browser->shown);
    g_clear_pointer(&browser->rows, g_array_unref);
    g_string_free(browser->filter, true);
    g_array_unref(browser->path);
    entries_free(browser->known);
}

enum list browser_list(const struct browser *browser) {
    if (browser->path->len > browser->by_process)
        return LIST_CALLERS;
    return browser->by_process && !browser->path->len ? LIST_PROCESSES : LIST_FUNCTIONS;
}

static uint32_t in_query(const struct browser *browser, uint32_t known) {
    return entries_add(browser->query->entries, entries_get(browser->known, known));
}

static const struct row *row_at(const struct browser *browser, guint index) {
    return browser->shown->pdata[index];
}

static bool contains(const char *text, const char *folded_part) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *folded = g_utf8_casefold(valid, -1);

    return strstr(folded, folded_part);
}

static bool matches(const struct browser *browser, const struct row *row, const char *folded) {
    const struct entry *entry = entries_get(browser->query->entries, row->entry);
    const uint64_t *tiers =
        browser_list(browser) == LIST_CALLERS ? row->times.total_tiers : row->times.self_tiers;

    for (unsigned tier = 0; tier < PROFILE_TIER_COUNT; tier++)
        if (tiers[tier] && g_str_equal(folded, profile_tier_names[tier]))
            return true;
    return contains(entries_name(browser->query->entries, row->entry), folded) ||
           contains(basename(*entry->script ? entry->script : entry->module), folded);
}

static int compare_rows(const void *left, const void *right, void *context) {
    const struct row *a = *(const struct row *const *)left, *b = *(const struct row *const *)right;
    const struct browser *browser = context;
    struct entries *entries = browser->query->entries;
    int self = descending(a->times.self_ns, b->times.self_ns);
    int total = descending(a->times.total_ns, b->times.total_ns);
    int order = browser->order == ORDER_SELF ? self ?: total : total ?: self;

    if (order && browser->order != ORDER_NAME)
        return order;
    return g_ascii_strcasecmp(entries_name(entries, a->entry), entries_name(entries, b->entry))
               ?: order;
}

/* If the selected row has gone, the cursor keeps its place until that is back. */
static void arrange(struct browser *browser) {
    g_autofree char *folded = g_utf8_casefold(browser->filter->str, -1);
    bool follows = browser->selected != ROW_NO_ENTRY;
    uint32_t selected = follows ? in_query(browser, browser->selected) : ROW_NO_ENTRY;

    g_ptr_array_set_size(browser->shown, 0);
    for (guint i = 0; i < browser->rows->len; i++) {
        struct row *row = &g_array_index(browser->rows, struct row, i);

        if (!*folded || matches(browser, row, folded))
            g_ptr_array_add(browser->shown, row);
    }
    g_ptr_array_sort_with_data(browser->shown, compare_rows, browser);

    browser->cursor = follows ? MIN(browser->cursor, MAX(browser->shown->len, 1) - 1) : 0;
    for (guint i = 0; i < browser->shown->len; i++)
        if (row_at(browser, i)->entry == selected)
            browser->cursor = i;
}

void browser_show(struct browser *browser, struct query *query) {
    guint length = browser->path->len, first = browser->by_process;
    g_autofree uint32_t *path = g_new0(uint32_t, length + 1);

    browser->query = query;
    for (guint i = 0; i < length; i++)
        path[i] = in_query(browser, g_array_index(browser->path, struct step, i).entry);

    uint32_t process = first ? path[0] : ROW_NO_ENTRY;
    g_clear_pointer(&browser->rows, g_array_unref);
    if (browser_list(browser) == LIST_PROCESSES)
        browser->rows = rows_of_processes(query);
    else if (browser_list(browser) == LIST_FUNCTIONS)
        browser->rows = rows_of_functions(query, process);
    else
        browser->rows = rows_of_callers(query, process, path + first, length - first);
    arrange(browser);
}

static void move_to(struct browser *browser, int64_t index) {
    if (!browser->shown->len)
        return;
    browser->cursor = (guint)CLAMP(index, 0, (int64_t)browser->shown->len - 1);
    browser->selected =
        entries_add(browser->known,
                    entries_get(browser->query->entries, row_at(browser, browser->cursor)->entry));
}

static void start_list(struct browser *browser, const char *filter, uint32_t selected) {
    g_string_assign(browser->filter, filter);
    browser->selected = selected;
    browser->first_row = 0;
}

static void open_row(struct browser *browser) {
    if (!browser->shown->len)
        return;
    move_to(browser, browser->cursor);
    /* A process is where the callers end. */
    if (browser_list(browser) == LIST_CALLERS &&
        entries_get(browser->known, browser->selected)->kind == ENTRY_PROCESS)
        return;

    struct step step = {browser->selected, g_strdup(browser->filter->str)};
    g_array_append_val(browser->path, step);
    start_list(browser, "", ROW_NO_ENTRY);
    browser_show(browser, browser->query);
}

static void go_back(struct browser *browser) {
    if (!browser->path->len)
        return;

    const struct step *step = &g_array_index(browser->path, struct step, browser->path->len - 1);
    start_list(browser, step->filter, step->entry);
    g_array_set_size(browser->path, browser->path->len - 1);
    browser_show(browser, browser->query);
}

static void switch_list(struct browser *browser) {
    browser->by_process = !browser->by_process;
    g_array_set_size(browser->path, 0);
    start_list(browser, "", ROW_NO_ENTRY);
    browser_show(browser, browser->query);
}

static void cut_filter(struct browser *browser, size_t length) {
    g_string_truncate(browser->filter, length);
    arrange(browser);
}

static void change_span(struct browser *browser, int steps) {
    for (int i = 0; i < (int)G_N_ELEMENTS(spans); i++) {
        if (spans[i] == browser->span) {
            browser->span = spans[CLAMP(i + steps, 0, (int)G_N_ELEMENTS(spans) - 1)];
            browser->paused = false;
            return;
        }
    }
}

static bool press_to_move(struct browser *browser, gunichar key) {
    int64_t cursor = browser->cursor;

    if (key == PRESS_UP || key == PRESS_DOWN) {
        move_to(browser, cursor + (key == PRESS_UP ? -1 : 1));
    } else if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN) {
        move_to(browser,
                key == PRESS_PAGE_UP ? cursor - browser->page_rows : cursor + browser->page_rows);
    } else if (key == PRESS_END) {
        move_to(browser, browser->shown->len);
    } else if (key == PRESS_HOME) {
        browser->selected = ROW_NO_ENTRY;
        browser->cursor = 0;
    } else {
        return false;
    }
    return true;
}

static void press_to_type(struct browser *browser, gunichar key) {
    GString *filter = browser->filter;

    browser->typing = key != PRESS_ENTER && key != PRESS_ESCAPE;
    if (key == PRESS_ESCAPE) {
        cut_filter(browser, 0);
    } else if (key == PRESS_BACKSPACE && filter->len) {
        cut_filter(browser, (size_t)(g_utf8_prev_char(filter->str + filter->len) - filter->str));
    } else if (key < PRESS_UP && g_unichar_isprint(key) && filter->len < FILTER_BYTES_MAX) {
        g_string_append_unichar(filter, key);
        browser->selected = ROW_NO_ENTRY;
        arrange(browser);
    }
}

static void press_to_command(struct browser *browser, gunichar key) {
    if (key == PRESS_ENTER || key == PRESS_RIGHT) {
        open_row(browser);
    } else if (key == PRESS_ESCAPE && browser->filter->len) {
        cut_filter(browser, 0);
    } else if (key == PRESS_ESCAPE || key == PRESS_LEFT || key == PRESS_BACKSPACE) {
        go_back(browser);
    } else if (key == PRESS_TAB) {
        switch_list(browser);
    } else if (key == 's') {
        browser->order = (browser->order + 1) % ORDER_COUNT;
        browser->selected = ROW_NO_ENTRY;
        arrange(browser);
    } else if (key == ' ' || key == 'p') {
        browser->paused = browser->span && !browser->paused;
    } else if (key == '+' || key == '=' || key == '-') {
        change_span(browser, key == '-' ? -1 : 1);
    }
    browser->typing = key == '/';
    browser->helping = key == '?';
    browser->quitting = key == 'q';
}

static gunichar as_in_vi(gunichar key) {
    static const gunichar keys[] = {['h'] = PRESS_LEFT,  ['j'] = PRESS_DOWN, ['k'] = PRESS_UP,
                                    ['l'] = PRESS_RIGHT, ['g'] = PRESS_HOME, ['G'] = PRESS_END};

    return key < G_N_ELEMENTS(keys) && keys[key] ? keys[key] : key;
}

void browser_press(struct browser *browser, gunichar key) {
    if (key == PRESS_NONE)
        return;
    if (!browser->typing)
        key = as_in_vi(key);
    if (key == PRESS_HANGUP)
        browser->quitting = true;
    else if (browser->helping)
        browser->helping = false;
    else if (!press_to_move(browser, key))
        (browser->typing ? press_to_type : press_to_command)(browser, key);
}
