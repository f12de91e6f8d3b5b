/* jitprof-push: sends what the daemon stores to Grafana Pyroscope. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "client/command/progress.h"
#include "client/command/times.h"
#include "client/push/history.h"
#include "client/push/outbox.h"
#include "client/push/pack.h"
#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/base/signals.h"

/* Old segments shrink to totals by the minute, so a position between minutes stays exact. */
#define ROUND_SECONDS 60
#define SLOT_SECONDS 15 /* the step of Pyroscope's graphs */
#define DELAY_SECONDS 60
#define DELAY_SECONDS_MAX 1800

static const char summary[] = "Sends what jitprofd stores to Grafana Pyroscope.";

static const char examples[] =
    "Examples:\n"
    "  jitprof-push --url https://HOST --label region=west    keep sending\n"
    "  jitprof-push --url https://HOST --since -30m --once    send the last half hour";

static struct {
    char *url, *credentials, *ca_file, *state_dir;
    struct push_labels labels;
    gboolean once;
    uint64_t since, interval, delay;
} options;

struct pusher {
    struct state *state;
    struct remote *remote;
    sigset_t stops;
    uint64_t ready;      /* samples before this wall time have waited long enough for their names */
    uint64_t collect_at; /* monotonic */
    uint64_t send_at;
    unsigned failures; /* of requests, in a row */
    bool is_behind;    /* the last round did not reach `ready` */
    bool has_warned;
};

static uint64_t round_down(uint64_t time, uint64_t step) {
    return time - time % step;
}

static int parse_times(const char *interval, const char *delay, const char *since) {
    uint32_t interval_s = ROUND_SECONDS, delay_s = DELAY_SECONDS;
    uint64_t now = clock_read(CLOCK_REALTIME);

    if ((interval && options_number("--interval", interval, 1, ROUND_SECONDS, &interval_s) < 0) ||
        (delay && options_number("--delay", delay, 0, DELAY_SECONDS_MAX, &delay_s) < 0))
        return -EINVAL;
    if (ROUND_SECONDS % interval_s)
        return options_fail("--interval takes a number of seconds that divides a minute");
    if (since && (times_parse(since, now, &options.since) < 0 || options.since > now))
        return options_fail("--since takes a past time such as -10m or 14:05, not \"%s\"", since);
    options.interval = interval_s * NS_PER_S;
    options.delay = delay_s * NS_PER_S;
    options.since = since ? options.since : round_down(now - options.delay, options.interval);
    return 0;
}

static int parse(int argc, char **argv) {
    g_autoptr(GOptionContext) context = options_new("--url URL", summary, examples);
    g_autofree char *interval = NULL, *delay = NULL, *since = NULL;
    const GOptionEntry entries[] = {
        {"url", 0, 0, G_OPTION_ARG_FILENAME, &options.url, "Pyroscope's base address", "URL"},
        {"label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.labels.fixed,
         "Add a label to every profile", "KEY=VALUE"},
        {"forward-label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.labels.forwarded,
         "Also send this label of programs' own", "KEY"},
        {"credentials", 0, 0, G_OPTION_ARG_FILENAME, &options.credentials,
         "Read lines user= and password=, or token=, and perhaps tenant=", "FILE"},
        {"ca-file", 0, 0, G_OPTION_ARG_FILENAME, &options.ca_file,
         "Trust these certificates in place of the system's", "FILE"},
        {"state-dir", 0, 0, G_OPTION_ARG_FILENAME, &options.state_dir,
         "Remember here what has been sent", "DIR"},
        {"since", 0, 0, G_OPTION_ARG_FILENAME, &since,
         "The first time, start here and not at the present", "TIME"},
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval,
         "Send this often (" G_STRINGIFY(ROUND_SECONDS) ")", "SECONDS"},
        {"delay", 0, 0, G_OPTION_ARG_FILENAME, &delay,
         "Give runtimes this long to name their code (" G_STRINGIFY(DELAY_SECONDS) ")", "SECONDS"},
        {"once", 0, 0, G_OPTION_ARG_NONE, &options.once, "Send what is ready, and exit"},
        {0},
    };

    options_add(context, entries);
    if (options_parse(context, &argc, &argv) < 0)
        return -EINVAL;
    if (argc > 1)
        return options_fail("it takes only options");
    if (!options.url)
        return options_fail("say where to send with --url; the service reads its options from "
                            "jitprof/push.conf in the installation's etc");
    if (!options.state_dir)
        options.state_dir = g_build_filename(g_get_user_state_dir(), "jitprof-push", NULL);
    return labels_check(&options.labels) < 0 ? -EINVAL : parse_times(interval, delay, since);
}

static void tell_of_round(struct pusher *pusher, uint64_t since, struct losses lost) {
    const struct losses *all = &pusher->state->lost;
    g_autofree char *when = times_format(since);

    if (lost.segments)
        log_line("warning: %" PRId64 " segments (%" PRId64
                 " in all) left the store or were damaged before they "
                 "were sent, so there is a gap after %s; a larger store-size outlasts a longer "
                 "outage",
                 lost.segments, all->segments, when);
    if (lost.samples)
        log_line("warning: %" PRId64 " samples (%" PRId64
                 " in all) from about %s or before are not sent: "
                 "the store rewrote their segment, and they cannot be told from those that were",
                 lost.samples, all->samples, when);
    if (lost.resets)
        log_line("warning: %" PRId64 " segments (%" PRId64
                 " in all) were reset; if they had just been given "
                 "samples from before %s, those are not sent",
                 lost.resets, all->resets, when);
    if (!pusher->state->position.all_users && !pusher->has_warned)
        log_line("warning: only this user's processes are sent; the group jitprof sees all");
    pusher->has_warned = true;
}

/* Moves at most a minute from the store to the outbox. -EAGAIN leaves all as it was. */
static int take_round(struct pusher *pusher) {
    const uint64_t minute = ROUND_SECONDS * NS_PER_S;
    struct state *state = pusher->state;
    uint64_t since = state->position.until;
    uint64_t next =
        pusher->is_behind ? MIN(collect_next_time(&state->position), pusher->ready) : since;
    uint64_t until = MIN(pusher->ready, round_down(next, minute) + minute);
    bool in_slots = options.interval % (SLOT_SECONDS * NS_PER_S) == 0;
    g_autoptr(Pack) pack =
        pack_new(&options.labels, in_slots ? SLOT_SECONDS * NS_PER_S : options.interval);
    struct profile_visitor visitor = pack_visitor(pack);
    struct losses lost;

    if (history_collect(&state->position, until, &visitor, &lost) < 0)
        return -EAGAIN;
    state->lost.segments += lost.segments;
    state->lost.samples += lost.samples;
    state->lost.resets += lost.resets;
    if (pack_finish(pack, state) < 0 || state_save(state) < 0)
        return -EIO;
    tell_of_round(pusher, since, lost);
    return 0;
}

static int collect_next(struct pusher *pusher) {
    uint64_t now = clock_read(CLOCK_REALTIME) - options.delay;

    if (!options.once || !pusher->ready)
        pusher->ready = round_down(now, options.interval);

    int result = take_round(pusher);
    pusher->is_behind = result == 0 && (uint64_t)pusher->state->position.until < pusher->ready;
    /* Each host keeps the phase that it started with, which spreads a fleet's requests. */
    if (!pusher->is_behind)
        pusher->collect_at = options.once ? CLOCK_NEVER : clock_now() + options.interval;
    return result == -EAGAIN && !options.once ? 0 : result;
}

static int send_next(struct pusher *pusher) {
    g_autoptr(GBytes) body = state_read_part(pusher->state, outbox_next(pusher->state));
    struct answer answer = body ? remote_send(pusher->remote, body)
                                : (struct answer){VERDICT_INVALID, "their file is unreadable"};
    int result = outbox_settle(pusher->state, &answer);

    if (result != 0) {
        if (pusher->failures && answer.verdict == VERDICT_TAKEN)
            log_line("sending again, after %u failed requests", pusher->failures);
        pusher->failures = 0;
        return MIN(result, 0);
    }
    if (options.once)
        return log_fail(-EIO, "cannot send: %s; the samples wait for the next run", answer.cause);

    uint64_t pause = outbox_backoff(++pusher->failures, options.interval);
    pause = MAX(pause, answer.wait_ns);
    g_autofree char *span = times_format_span(pause);
    log_line("cannot send: %s; trying again in %s", answer.cause, span);
    pusher->send_at = clock_now() + pause;
    return 0;
}

/* Returns false when it is told to stop. A request is never cut short, or its fate is unknown. */
static bool sleep_until(const struct pusher *pusher, uint64_t time) {
    uint64_t now = clock_now(), span = time > now ? time - now : 0;
    struct timespec limit = {(time_t)(span / NS_PER_S), (long)(span % NS_PER_S)};

    return sigtimedwait(&pusher->stops, NULL, &limit) < 0;
}

static int serve(struct pusher *pusher) {
    __attribute__((cleanup(progress_end))) struct progress progress = {0};
    uint64_t start = pusher->state->position.until;

    if (options.once)
        progress_begin(&progress, "Sending samples");
    for (int result = 0; result == 0;) {
        uint64_t collect_at = outbox_wants_more(pusher->state) ? pusher->collect_at : CLOCK_NEVER;
        uint64_t send_at = pusher->state->outbox->len ? pusher->send_at : CLOCK_NEVER;

        if (MIN(collect_at, send_at) == CLOCK_NEVER ||
            !sleep_until(pusher, MIN(collect_at, send_at)))
            return EXIT_SUCCESS;
        if (collect_at <= clock_now())
            result = collect_next(pusher);
        else if (send_at <= clock_now())
            result = send_next(pusher);
        if (pusher->ready > start)
            progress_set(&progress, (double)(pusher->state->position.until - start) /
                                        (double)(pusher->ready - start));
    }
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    g_autoptr(Remote) remote = NULL;
    g_autoptr(State) state = NULL;
    struct pusher pusher = {0};

    /* Before libcurl has threads that could be given the signals. */
    pusher.stops = signals_block((int[]){SIGTERM, SIGINT, 0});

    int result = parse(argc, argv);
    if (result == 0)
        result = remote_open(options.url, options.credentials, options.ca_file, &remote);
    if (result < 0)
        return result == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
    if (state_open(options.state_dir, options.since, &state) < 0)
        return EXIT_FAILURE;
    pusher.remote = remote;
    pusher.state = state;

    g_autofree char *when = times_format(state->position.until);
    log_line("sending samples from %s on", when);
    result = serve(&pusher);
    log_line("%" PRId64 " samples sent so far, %" PRId64 " refused, %" PRId64 " lost; %" PRId64
             " segments lost, %" PRId64 " reset",
             state->sent_samples, state->refused_samples, state->lost.samples, state->lost.segments,
             state->lost.resets);
    return result;
}
