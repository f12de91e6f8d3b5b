/* jitprof-run: profiles one command, from its first instruction, and saves the profile. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "agents/libjitprof/switches.h"
#include "client/command/child.h"
#include "client/command/hint.h"
#include "client/command/output.h"
#include "client/command/times.h"
#include "client/control/private.h"
#include "client/control/recording.h"
#include "client/launch/litter.h"
#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/control/wants.h"

#define COMMAND_SHOWN 60 /* characters of the command line in the profile's note */

static const char summary[] =
    "Run COMMAND, sample it and its children, and save the profile. Streams, signals\n"
    "and the exit status are the command's own. Uses the running jitprofd, or else\n"
    "starts a private one through sudo; the command keeps your uid.";

static const char examples[] = "The previous profile is kept as FILE.old.\n"
                               "\n"
                               "Examples:\n"
                               "  jitprof-run -- node app.js\n"
                               "  jitprof-report --tree jitprof.data\n"
                               "  jitprof-run -F 4999 -o build.data -- make -j4\n";

struct run {
    char **command;
    char *output_name;
    uint32_t frequency;
    struct output *output;
    struct plan *plan;
    struct child child;
    struct private_daemon *daemon; /* or NULL with the session's */
    struct control *control;
    uint64_t recording;
};

static int parse_arguments(struct run *run, int argc, char **argv) {
    g_autoptr(GOptionContext) context = options_new("-- COMMAND...", summary, examples);
    g_autofree char *frequency = NULL;
    const GOptionEntry entries[] = {
        RECORDING_FREQUENCY_OPTION(&frequency),
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &run->output_name,
         "Where to save the profile (" INPUT_DEFAULT_FILE ")", "FILE"},
        {0},
    };

    g_option_context_set_strict_posix(context, true);
    options_add(context, entries);
    recording_add_options(context);
    if (options_parse(context, &argc, &argv) < 0)
        return -EINVAL;
    if (argc < 2)
        return options_fail("name a command to run");

    run->command = argv + 1;
    if (!run->output_name)
        run->output_name = g_strdup(INPUT_DEFAULT_FILE);
    return recording_parse_frequency(frequency, &run->frequency);
}

/* Keeps our descriptors out of the place of a closed stream. The command still finds it closed. */
static void reserve_closed_streams(void) {
    int fd;

    do
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    fd_close(&fd);
}

static int attach(struct run *run) {
    uint32_t pid = (uint32_t)run->child.pid;
    struct recording_request request = {.pids = &pid,
                                        .n_pids = 1,
                                        .frequency = run->frequency,
                                        .kinds = recording_wanted(),
                                        .tied = true};
    json_auto_t *reply = NULL;
    int result = recording_start(run->control, &request, &reply);

    run->recording = recording_id(reply);
    return result;
}

static int start_recording(struct run *run) {
    int result = control_try_open(NULL, &run->control);

    if (result == 0) {
        control_expect_other_scope(run->control);
        result = attach(run);
    }
    if (result != -ESRCH && result != -EXDEV)
        return result;

    g_clear_pointer(&run->control, control_free);
    result = private_daemon_start(run->child.pid, &run->daemon, &run->control);
    return result < 0 ? result : attach(run);
}

static char *describe(const struct run *run, uint64_t start) {
    g_autofree char *joined = g_strjoinv(" ", run->command);
    g_autofree char *command = g_utf8_make_valid(joined, -1);
    g_autofree char *length = times_format_span(clock_now() - start);
    g_autofree char *since = times_format(start + clock_wall_offset());
    bool is_cut = g_utf8_strlen(command, -1) > COMMAND_SHOWN;

    if (is_cut)
        *g_utf8_offset_to_pointer(command, COMMAND_SHOWN) = '\0';
    return g_strdup_printf("%s%s at %" PRIu32 " Hz, %s from %s", command, is_cut ? "..." : "",
                           run->frequency, length, since);
}

static void on_batch(void *hints, const struct profile_batch *batch) {
    hints_add(hints, batch);
}

static int save(struct run *run, uint64_t start) {
    g_autofree char *covers = describe(run, start);
    g_autoptr(Input) input = NULL;
    int result = input_open_recording(run->control, run->recording, covers, &input);

    if (result < 0)
        return result;

    struct hints *hints = hints_new();
    input_keep_code(input);
    result = output_save(run->output, input, &(struct profile_visitor){on_batch, NULL, hints});
    if (result == 0)
        hints_warn(hints);
    hints_free(hints);
    return result;
}

static void pass_switches(struct plan *plan) {
    unsigned switches = wants_switches(recording_wanted());
    g_autofree char *value = g_strdup_printf("%u:%d", switches, getpid());

    if (switches)
        plan->environment = g_environ_setenv(plan->environment, SWITCHES_VARIABLE, value, TRUE);
}

/* Leaves the command's wait status in *status, if it came to running it. */
static int profile(struct run *run, int *status) {
    reserve_closed_streams();
    int result = output_open(run->output_name, &run->output);
    if (result < 0)
        return result;

    run->plan = plan_new(run->command, recording_wanted());
    pass_switches(run->plan);
    plan_show_engines(run->plan);
    result = child_hold(run->plan->argv, run->plan->environment, &run->child);
    if (result < 0)
        return result;

    result = start_recording(run);
    if (result < 0) {
        child_wait(&run->child);
        return result;
    }

    uint64_t start = clock_now();
    result = child_release(&run->child, private_daemon_dir(run->daemon));
    *status = child_wait(&run->child);
    if (result < 0)
        return log_fail(result, "cannot run %s: %s", run->command[0], g_strerror(-result));
    result = save(run, start);
    litter_remove(run->plan, run->control);
    for (guint i = 0; i < run->plan->remarks->len; i++)
        log_line("%s", (char *)run->plan->remarks->pdata[i]);
    return result;
}

int main(int argc, char **argv) {
    struct run run = {0};
    int status = 0;
    int exit_status = EXIT_USAGE;

    if (parse_arguments(&run, argc, argv) == 0)
        exit_status = profile(&run, &status) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;

    control_free(run.control);
    private_daemon_free(run.daemon);
    plan_free(run.plan);
    output_free(run.output);
    g_free(run.output_name);
    return status ? child_pass_status(status) : exit_status;
}
