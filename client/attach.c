/* jitprof-attach: has the daemon sample running processes at a higher rate. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/command/hint.h"
#include "client/command/times.h"
#include "client/command/watch.h"
#include "client/control/recording.h"
#include "client/dotnet/keeper.h"
#include "client/launch/allocations.h"
#include "client/launch/switches.h"
#include "lib/base/clock.h"
#include "lib/base/field.h"
#include "lib/base/options.h"
#include "lib/base/text.h"
#include "lib/control/wants.h"

#define DEFAULT_SECONDS 600
#define SECONDS_MAX INT32_MAX
#define RUN_ADVICE " `jitprof-run -- COMMAND` has it name its code with no switch from you."

static const char summary[] =
    "Record running processes, with all of their threads and later children. Says what\n"
    "it found and returns; the recording ends by itself after ten minutes.";

static const char examples[] =
    "With -d it waits, and ends early on Ctrl-C or when all of the processes have exited.\n"
    "\n"
    "Examples:\n"
    "  jitprof-attach 1234                   start recording\n"
    "  jitprof-report --tree                 see what it has so far\n"
    "  jitprof-ctl detach 1234               stop\n"
    "  jitprof-attach -d 30 $(pgrep node)    record for 30 seconds\n";

struct arguments {
    GArray *pids; /* of uint32_t */
    uint32_t frequency;
    uint64_t span; /* or 0 not to wait */
    gboolean enable_maps;
};

static int parse_arguments(struct arguments *arguments, int argc, char **argv) {
    g_autoptr(GOptionContext) context = options_new("PID...", summary, examples);
    g_autofree char *frequency = NULL;
    g_autofree char *duration = NULL;
    const GOptionEntry entries[] = {
        RECORDING_FREQUENCY_OPTION(&frequency),
        {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &duration, "Wait this long, then detach",
         "SECONDS"},
        {"enable-maps", 0, 0, G_OPTION_ARG_NONE, &arguments->enable_maps,
         "Have .NET name its code until the recording ends", NULL},
        {0},
    };

    options_add(context, entries);
    recording_add_options(context);
    if (options_parse(context, &argc, &argv) < 0)
        return -EINVAL;
    if (argc < 2)
        return options_fail("name the pid of a process");
    if (duration && (times_parse_span(duration, &arguments->span) < 0 || !arguments->span ||
                     arguments->span / NS_PER_S >= SECONDS_MAX))
        return options_fail("-d takes a time such as 30, 0.5 or 5m, not '%s'", duration);

    for (int i = 1; i < argc; i++) {
        uint32_t pid;

        if (options_pid(argv[i], &pid) < 0)
            return -EINVAL;
        g_array_append_val(arguments->pids, pid);
    }
    return recording_parse_frequency(frequency, &arguments->frequency);
}

/* Prints a FOUND, and returns its pid. */
static uint32_t print_found(const json_t *found) {
    uint32_t pid = (uint32_t)field_number(found, "pid");
    const char *comm = field_text(found, "comm");
    const char *runtime = field_text(found, "runtime");
    const char *version = field_text(found, "version");
    const char *hint = field_text(found, "hint");
    const char *refusal = field_text(found, "refusal");
    const json_t *sources = json_object_get(found, "names");
    g_autoptr(GString) line = g_string_new(NULL);

    g_string_printf(line, "%s (pid %" PRIu32 "): ", comm, pid);
    if (*runtime)
        g_string_append_printf(line, "%s%s%s; ", runtime, *version ? " " : "", version);
    g_string_append(line, "names from ");
    for (size_t i = 0; i < json_array_size(sources); i++)
        g_string_append_printf(line, "%s, ", json_string_value(json_array_get(sources, i)) ?: "");
    g_string_append(line, json_array_size(sources) ? "ELF symbols" : "ELF symbols only");

    g_autofree char *printable = text_printable(line->str);
    puts(printable);
    fflush(stdout);

    const char *no_gc = field_text(found, "no_gc");
    if (*no_gc && recording_wanted() & WANT_GC && !recording_found_libjitprof(found))
        log_line("warning: %s (pid %" PRIu32 "): %s", comm, pid, no_gc);

    bool needs_switch = launch_has_switch(runtime) && !json_array_size(sources);
    g_autofree char *advice = g_strconcat(hint, needs_switch ? RUN_ADVICE : "", NULL);
    if (*hint)
        hint_warn(pid, comm, advice);
    else if (*refusal) /* a hint starts with it */
        log_line("%s (pid %" PRIu32 "): %s", comm, pid, refusal);
    if (recording_wanted() & (WANT_HEAP | WANT_MARKING) && !recording_found_libjitprof(found))
        log_line("%s (pid %" PRIu32 ") has not called libjitprof so far, and --heap and --marking "
                 "record only a collector that does; for a JVM or Node use `jitprof-ctl heap PID`",
                 comm, pid);
    allocations_explain(pid, runtime, field_text(found, "allocations"));
    return pid;
}

static int wait_and_detach(struct control *control, uint64_t recording,
                           const struct arguments *arguments) {
    static const char *const causes[] = {
        [WATCH_TIME_IS_UP] = "",
        [WATCH_TARGETS_EXITED] = ", until every process had exited",
        [WATCH_INTERRUPTED] = ", until interrupted",
    };
    uint64_t start = clock_now();
    int end = watch_recording(control, arguments->pids, arguments->span);

    if (end < 0)
        return end;

    g_autofree char *length = times_format_span(clock_now() - start);
    int result = control_call(control, "detach",
                              json_pack("{s:I}", "recording", (json_int_t)recording), NULL, NULL);
    if (result == 0)
        log_line("recorded %s at %" PRIu32 " Hz%s; read it with `jitprof-report`", length,
                 arguments->frequency, causes[end]);
    return result;
}

/* `keeper` is negative if there is none. */
static int attach(struct arguments *arguments, int keeper) {
    /* With -d the daemon's own limit still ends the recording if this process is stopped. */
    struct recording_request request = {
        .pids = (uint32_t *)arguments->pids->data,
        .n_pids = arguments->pids->len,
        .frequency = arguments->frequency,
        .kinds = recording_wanted(),
        .seconds = arguments->span ? arguments->span / NS_PER_S + 1 : DEFAULT_SECONDS,
        .tied = arguments->span > 0,
        .inspect = true,
    };
    g_autoptr(Control) control = NULL;
    json_auto_t *reply = NULL;

    int result = control_open(&control);
    if (result == 0)
        result = recording_start(control, &request, &reply);
    if (result < 0)
        return result;
    keeper_settle(keeper);

    /* The daemon's list names the process where a thread was given. */
    const json_t *processes = json_object_get(reply, "processes");
    g_array_set_size(arguments->pids, json_array_size(processes));
    for (size_t i = 0; i < json_array_size(processes); i++)
        g_array_index(arguments->pids, uint32_t, i) = print_found(json_array_get(processes, i));

    if (arguments->span)
        return wait_and_detach(control, recording_id(reply), arguments);
    log_line("recording at %" PRIu32 " Hz for ten minutes; read it with `jitprof-report`, end it "
             "with `jitprof-ctl detach PID`",
             arguments->frequency);
    return 0;
}

int main(int argc, char **argv) {
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(uint32_t));
    struct arguments arguments = {.pids = pids};

    if (parse_arguments(&arguments, argc, argv) < 0)
        return EXIT_USAGE;

    /* First, so that the recording has no sample from before the names. */
    auto_close int keeper = arguments.enable_maps ? keeper_start(pids) : -1;
    if (arguments.enable_maps && keeper < 0)
        return EXIT_FAILURE;

    int result = attach(&arguments, keeper);
    keeper_settle(keeper);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
