/* jitprof-top: shows the hottest functions as they run, or browses a saved profile. */
#include <malloc.h>
#include <stdlib.h>

#include "client/command/hint.h"
#include "client/command/input.h"
#include "client/command/progress.h"
#include "client/command/times.h"
#include "client/render/request.h"
#include "client/top/live.h"
#include "client/top/screen.h"
#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/base/text.h"

#define REFRESH_NS NS_PER_S
#define RETRY_NS (2 * NS_PER_S)
#define REST_FACTOR 50                /* a refresh is followed by this many times its cost */
#define QUERY_AGE_NS (300 * NS_PER_S) /* since a query never forgets a name */

static const char summary[] =
    "Shows the hottest functions as they run; press ? there for the keys. With a FILE,\n"
    "--since, --until or --all it browses those samples instead.";

static const char examples[] = SELECTION_HELP "\nExamples:\n"
                                              "  jitprof-top --comm node     every Node, live\n"
                                              "  jitprof-top jitprof.data    a saved profile";

struct top {
    struct selection selection;
    struct request request;
    struct browser browser;
    struct live *live; /* or NULL for a fixed set of samples */
    struct query *query;
    struct hints *hints;
    uint64_t query_made;
    char *covered;
    bool stale;
};

/* The first message since the last refresh, or NULL. */
static char *notice;

static void keep_notice(const char *message) {
    notice = notice ?: g_strdup(message);
}

static int parse(int argc, char **argv, struct top *top) {
    g_autoptr(GOptionContext) context = options_new("[FILE...]", summary, examples);
    struct request *request = &top->request;
    const GOptionEntry entries[] = {
        {"native", 0, 0, G_OPTION_ARG_FILENAME, &request->typed.native,
         "Engine frames to show below a function: none, one or all", "WHICH"},
        {"no-source-maps", 0, 0, G_OPTION_ARG_NONE, &request->no_source_maps,
         "Show JavaScript as it ran"},
        {"no-debug-info", 0, 0, G_OPTION_ARG_NONE, &request->no_debug_info,
         "Read no debug information, as a live view never does"},
        {0},
    };

    options_add(context, entries);
    selection_add_options(&top->selection, context);
    if (options_parse(context, &argc, &argv) < 0 || selection_finish(&top->selection, argv + 1) < 0)
        return -EINVAL;
    return request_finish(request);
}

static bool is_live(const struct selection *selection) {
    return !selection->files && !selection->all && !selection->filter.since &&
           !selection->filter.until && control_is_set_up();
}

static void on_batch(void *context, const struct profile_batch *batch) {
    const struct top *top = context;

    query_add(top->query, batch);
    hints_add(top->hints, batch);
}

/* Debug information takes a process for each binary, and seconds in which no key would work. */
static void start_query(struct top *top) {
    if (top->query && clock_now() - top->query_made < QUERY_AGE_NS) {
        query_restart(top->query);
    } else {
        query_free(top->query);
        top->query = query_new(QUERY_STACKS, top->request.shape, !top->request.no_source_maps,
                               !top->live && !top->request.no_debug_info);
        top->query->keeps_tiers = true;
        top->query_made = clock_now();
    }
    g_clear_pointer(&top->hints, hints_free);
    top->hints = hints_new();
}

static int finish_query(struct top *top) {
    if (query_finish(top->query) < 0)
        return log_fail(-ENOMEM, QUERY_TOO_LARGE);
    browser_show(&top->browser, top->query);
    return 0;
}

static void warn(const struct top *top) {
    hints_warn(top->hints);
    query_warn(top->query);
}

static int read_fixed(struct top *top) {
    g_autoptr(Input) input = NULL;
    int result = input_open(&top->selection, &input);

    if (result < 0)
        return result;
    start_query(top);
    result = input_read(input, &(struct profile_visitor){.batch = on_batch, .context = top});
    top->covered = g_strdup(input_covers(input));
    return result < 0 ? result : finish_query(top);
}

static char *describe_window(const struct top *top) {
    unsigned seconds = (unsigned)(top->browser.span / NS_PER_S);
    g_autofree char *until = times_format(live_until(top->live));
    g_autofree char *selectors = selection_describe(&top->selection);
    g_autofree char *text = g_strdup_printf("the %u s until%s%s%s", seconds, strchr(until, ' '),
                                            *selectors ? ", " : "", selectors);

    return text_printable(text);
}

static int read_window(struct top *top) {
    start_query(top);
    live_read(top->live, &(struct profile_visitor){.batch = on_batch, .context = top});
    g_free(top->covered);
    top->covered = describe_window(top);
    return finish_query(top);
}

static int start_live(struct top *top) {
    PROGRESS(progress, "Reading the latest samples");
    int result = live_open(&top->selection.filter, &top->live);

    if (result == 0)
        result = live_advance(top->live, top->browser.span);
    return result < 0 ? result : read_window(top);
}

/* While the daemon is away, the last samples stay. Sets when the next refresh is due. */
static int refresh_window(struct top *top, uint64_t *due) {
    uint64_t start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    g_autofree char *earlier = g_steal_pointer(&notice);
    int moved = live_advance(top->live, top->browser.span);

    top->stale = moved < 0;
    if (moved == 0)
        notice = g_steal_pointer(&earlier);
    if (moved > 0 && read_window(top) < 0)
        return -ENOMEM;
    if (moved > 0) {
        warn(top);
        /* Or the peak, when two segments are open or a large script is read, would stay. */
        malloc_trim(0);
    }

    uint64_t rest = (clock_read(CLOCK_PROCESS_CPUTIME_ID) - start) * REST_FACTOR;
    *due = clock_now() + (top->stale ? RETRY_NS : CLAMP(rest, REFRESH_NS, top->browser.span));
    return 0;
}

static int browse(struct top *top) {
    struct browser *browser = &top->browser;
    uint64_t due = clock_now() + REFRESH_NS;

    while (!browser->quitting) {
        bool refreshes = top->live && !browser->paused;
        uint64_t span = browser->span;

        if (refreshes && clock_now() >= due && refresh_window(top, &due) < 0)
            return -ENOMEM;
        screen_show(&(struct page){.covered = top->covered, .notice = notice, .stale = top->stale},
                    browser);

        uint64_t left = due - MIN(due, clock_now());
        browser_press(browser, screen_wait(refreshes ? (int)(left / NS_PER_MS) + 1 : -1));
        if (span != browser->span)
            due = 0;
    }
    return 0;
}

static int run(struct top *top) {
    bool live = top->browser.span;

    if (screen_check() < 0 || (live ? start_live(top) : read_fixed(top)) < 0 || screen_open() < 0)
        return -EIO;
    progress_mute(true);
    log_set_writer(keep_notice);
    warn(top);
    /* Its processes have done their work, and need not stay for as long as we do. */
    g_clear_pointer(&top->query->natives, natives_free);

    int result = browse(top);
    screen_close();
    if (result < 0)
        log_write(notice);
    g_clear_pointer(&notice, g_free);
    return result;
}

int main(int argc, char **argv) {
    struct top top = {0};
    int status = EXIT_USAGE;

    if (parse(argc, argv, &top) == 0) {
        browser_init(&top.browser, is_live(&top.selection));
        status = run(&top) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        browser_clear(&top.browser);
    }
    g_free(top.covered);
    g_clear_pointer(&top.hints, hints_free);
    query_free(top.query);
    live_free(top.live);
    request_clear(&top.request);
    selection_clear(&top.selection);
    return status;
}
