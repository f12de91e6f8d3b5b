/* jitprof-push: sends what the daemon stores to Grafana Pyroscope. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "client/command/times.h"
#include "client/push/pusher.h"
#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/base/signals.h"

#define DELAY_SECONDS 60
#define DELAY_SECONDS_MAX 1800

static const char summary[] = "Sends what jitprofd stores to Grafana Pyroscope.";

static const char examples[] =
    "Examples:\n"
    "  jitprof-push --url https://HOST --label region=west    keep sending\n"
    "  jitprof-push --url https://HOST --since -30m --once    send the last half hour";

static struct {
    char *url, *credentials, *ca_file, *state_dir;
    uint64_t since;
} options;

static struct push_plan plan;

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
    plan.interval = interval_s * NS_PER_S;
    plan.delay = delay_s * NS_PER_S;
    options.since = since ? options.since : round_down(now - plan.delay, plan.interval);
    return 0;
}

static int parse(int argc, char **argv) {
    g_autoptr(GOptionContext) context = options_new("--url URL", summary, examples);
    g_autofree char *interval = NULL, *delay = NULL, *since = NULL;
    const GOptionEntry entries[] = {
        {"url", 0, 0, G_OPTION_ARG_FILENAME, &options.url, "Pyroscope's base address", "URL"},
        {"label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &plan.labels.fixed,
         "Add a label to every profile", "KEY=VALUE"},
        {"forward-label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &plan.labels.forwarded,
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
        {"once", 0, 0, G_OPTION_ARG_NONE, &plan.once, "Send what is ready, and exit"},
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
    return labels_check(&plan.labels) < 0 ? -EINVAL : parse_times(interval, delay, since);
}

int main(int argc, char **argv) {
    g_autoptr(Remote) remote = NULL;
    g_autoptr(State) state = NULL;

    /* Before libcurl has threads that could be given the signals. */
    plan.stops = signals_block((int[]){SIGTERM, SIGINT, 0});

    int result = parse(argc, argv);
    if (result == 0)
        result = remote_open(options.url, options.credentials, options.ca_file, &remote);
    if (result < 0)
        return result == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
    if (state_open(options.state_dir, options.since, &state) < 0)
        return EXIT_FAILURE;

    g_autofree char *when = times_format(state->position.until);
    log_line("sending samples from %s on", when);
    result = pusher_run(&plan, state, remote);
    log_line("%" PRId64 " samples sent so far, %" PRId64 " refused, %" PRId64 " lost; %" PRId64
             " segments lost, %" PRId64 " reset",
             state->sent_samples, state->refused_samples, state->lost.samples, state->lost.segments,
             state->lost.resets);
    return result;
}
