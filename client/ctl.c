/* jitprof-ctl: asks the daemon how it is, and tells it what to do. */
#include <stdio.h>
#include <stdlib.h>

#include "client/command/dump.h"
#include "client/command/selection.h"
#include "client/command/stack.h"
#include "client/command/status.h"
#include "client/control/control.h"
#include "client/heap/take.h"
#include "lib/base/field.h"
#include "lib/base/options.h"
#include "lib/base/text.h"
#include "lib/control/message.h"

/* A verb returns an exit status. Its `argv` starts with the verb. */
struct verb {
    const char *name;
    const char *synopsis;
    const char *summary;
    const char *details;
    int (*run)(GOptionContext *context, int argc, char **argv);
};

static int exit_status(int result) {
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int wrong_usage(const char *cause) {
    options_fail("%s", cause);
    return EXIT_USAGE;
}

/* One request on a connection of its own, as control_call() takes it. */
static int call(const char *command, json_t *arguments, json_t **reply) {
    g_autoptr(Control) control = NULL;
    int result = control_open(&control);

    if (result == 0)
        return control_call(control, command, arguments, reply, NULL);
    json_decref(arguments);
    return result;
}

/* Parses the options of a verb that has no others. */
static int parse_format(GOptionContext *context, int *argc, char ***argv, bool *as_json) {
    g_autofree char *format = NULL;
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "text (the default) or json", "FORMAT"},
        {0},
    };

    options_add(context, entries);
    if (options_parse(context, argc, argv) < 0)
        return -EINVAL;

    int json = options_is_json(format);
    *as_json = json > 0;
    return MIN(json, 0);
}

/* For a verb whose one operand is a pid. `as_json` is NULL if it has no --format. */
static int parse_pid(GOptionContext *context, int argc, char **argv, bool *as_json, uint32_t *pid) {
    const char *verb = argv[0];

    if ((as_json ? parse_format(context, &argc, &argv, as_json)
                 : options_parse(context, &argc, &argv)) < 0)
        return -EINVAL;
    if (argc == 2)
        return options_pid(argv[1], pid);
    options_fail("%s takes one pid", verb);
    return -EINVAL;
}

static int show(const json_t *result, bool as_json,
                void (*print)(FILE *out, const json_t *result)) {
    if (as_json) {
        json_dumpf(result, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        print(stdout, result);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return log_fail(EXIT_FAILURE, "cannot write the result: %s", g_strerror(errno));
    return EXIT_SUCCESS;
}

static int run_status(GOptionContext *context, int argc, char **argv) {
    json_auto_t *status = NULL;
    bool as_json;

    if (parse_format(context, &argc, &argv, &as_json) < 0)
        return EXIT_USAGE;
    if (argc != 1)
        return wrong_usage("status takes no arguments");
    return call("status", NULL, &status) < 0 ? EXIT_FAILURE : show(status, as_json, status_print);
}

static int run_stack(GOptionContext *context, int argc, char **argv) {
    json_auto_t *stacks = NULL;
    bool as_json;
    uint32_t pid;

    if (parse_pid(context, argc, argv, &as_json, &pid) < 0)
        return EXIT_USAGE;
    return stack_fetch(pid, &stacks) < 0 ? EXIT_FAILURE : show(stacks, as_json, stack_print);
}

static int run_heap(GOptionContext *context, int argc, char **argv) {
    json_auto_t *heap = NULL;
    bool as_json;
    uint32_t pid;

    if (parse_pid(context, argc, argv, &as_json, &pid) < 0)
        return EXIT_USAGE;
    if (heap_take(pid, &heap) < 0)
        return EXIT_FAILURE;
    return as_json ? show(heap, true, NULL) : exit_status(heap_show_taken(heap));
}

static int run_set(GOptionContext *context, int argc, char **argv) {
    if (options_parse(context, &argc, &argv) < 0)
        return EXIT_USAGE;
    if (argc != 3)
        return wrong_usage("set takes a key (frequency, depth or store-size) and a value");

    json_t *setting =
        json_pack("{s:o, s:o}", "key", message_text(argv[1]), "value", message_text(argv[2]));
    return exit_status(call("set", setting, NULL));
}

static int run_detach(GOptionContext *context, int argc, char **argv) {
    uint32_t pid;

    if (parse_pid(context, argc, argv, NULL, &pid) < 0)
        return EXIT_USAGE;
    return exit_status(call("detach", json_pack("{s:I}", "pid", (json_int_t)pid), NULL));
}

static int run_reset(GOptionContext *context, int argc, char **argv) {
    auto_selection struct selection selection = {0};
    json_auto_t *reply = NULL;
    const struct profile_selection *filter = &selection.filter;
    gboolean counters = FALSE;
    const GOptionEntry entries[] = {
        {"counters", 0, 0, G_OPTION_ARG_NONE, &counters,
         "Zero the block counters of your processes, or the selected ones; keep all samples"},
        {0},
    };

    options_add(context, entries);
    selection_add_options(&selection, context);
    if (options_parse(context, &argc, &argv) < 0 || selection_finish(&selection, argv + 1) < 0)
        return EXIT_USAGE;
    if (selection.files)
        return wrong_usage("reset deletes from the daemon's store, and takes no file");
    if (counters && (filter->threads || filter->labels || filter->since || filter->until))
        return wrong_usage(
            "--counters selects whole processes, by --pid, --comm, --exe or --cgroup");
    if (!counters && !selection_has_selector(&selection))
        return wrong_usage("reset needs a selection, such as --pid N, --until TIME or --all");

    json_t *arguments = json_pack("{s:o, s:b}", "selection", profile_selection_to_json(filter),
                                  "counters", counters);
    if (call("reset", arguments, &reply) < 0)
        return EXIT_FAILURE;

    json_int_t n = field_number(reply, "samples");
    if (counters)
        log_line("zeroed the block counters");
    else
        log_line("deleted %" JSON_INTEGER_FORMAT " sample%s", n, text_plural(n));
    return EXIT_SUCCESS;
}

static int run_shutdown(GOptionContext *context, int argc, char **argv) {
    g_autoptr(Control) control = NULL;

    if (options_parse(context, &argc, &argv) < 0)
        return EXIT_USAGE;
    if (argc != 1)
        return wrong_usage("shutdown takes no arguments");
    if (control_open(&control) < 0 || control_call(control, "shutdown", NULL, NULL, NULL) < 0)
        return EXIT_FAILURE;
    return exit_status(control_wait_closed(control));
}

static const struct verb verbs[] = {
    {"status", "", "Show the settings, and account for every sample",
     "Examples:\n"
     "  jitprof-ctl status\n"
     "  jitprof-ctl status --format json | jq .lost\n",
     run_status},
    {"set", "KEY VALUE", "Change a setting until the daemon restarts",
     "Keys:\n"
     "  frequency     always-on samples per second; 0 samples attached processes only\n"
     "  depth         the most frames kept of a stack\n"
     "  store-size    the most disk space that the history takes\n"
     "\n"
     "Examples:\n"
     "  jitprof-ctl set frequency 99\n"
     "  jitprof-ctl set store-size 4G\n",
     run_set},
    {"detach", "PID", "Stop recording a process; its samples are kept",
     "Example:\n"
     "  jitprof-ctl detach 1234\n",
     run_detach},
    {"stack", "PID", "Print where each thread of a process is now, without stopping it",
     "Examples:\n"
     "  jitprof-ctl stack 1234\n"
     "  jitprof-ctl stack 1234 --format json | jq -r '.threads[].frames[0].name'\n",
     run_stack},
    {"heap", "PID", "Count the objects and bytes of each class in the heap of a JVM or Node",
     "It pauses a JVM for a full collection, and reads Node without stopping it.\n"
     "\n"
     "Examples:\n"
     "  jitprof-ctl heap 1234\n"
     "  jitprof-ctl heap 1234; sleep 600; jitprof-ctl heap 1234\n"
     "  jitprof-report --heap --pid 1234\n",
     run_heap},
    {"dump", "[FILE...]", "Save selected samples, to read later or elsewhere",
     "With no selection it saves your latest recording, or else the last five minutes.\n"
     "The previous output is kept as FILE.old.\n" SELECTION_HELP "\n"
     "Examples:\n"
     "  jitprof-ctl dump\n"
     "  jitprof-ctl dump --comm node --since 02:00 --until 02:30 -o night.data\n"
     "  jitprof-ctl dump --pid 1234 --elf code && objdump -dl code/jit-1234.elf\n",
     dump_run},
    {"reset", "", "Delete selected samples from the history",
     "It needs a selection, unless it has --counters. --all is everything that you may "
     "see.\n" SELECTION_HELP "\n"
     "Examples:\n"
     "  jitprof-ctl reset --pid 1234\n"
     "  jitprof-ctl reset --until yesterday\n"
     "  jitprof-ctl reset --counters --comm myjit\n",
     run_reset},
    {"shutdown", "", "Stop the daemon, and wait until it has stored everything",
     "Example:\n"
     "  jitprof-ctl shutdown\n",
     run_shutdown},
};

static int run_verb(const struct verb *verb, int argc, char **argv) {
    g_autofree char *name = g_strconcat("jitprof-ctl ", verb->name, NULL);
    g_autoptr(GOptionContext) context = options_new(verb->synopsis, verb->summary, verb->details);

    g_set_prgname(name);
    return verb->run(context, argc, argv);
}

/* Serves --help and --version. Anything else is wrong usage. */
static int run_without_verb(int argc, char **argv) {
    g_autoptr(GOptionContext) context = g_option_context_new("COMMAND ...");
    g_autoptr(GString) summary = g_string_new("Inspect and control jitprofd.\n\nCommands:");

    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        g_string_append_printf(summary, "\n  %-9s %-10s %s", verbs[i].name, verbs[i].synopsis,
                               verbs[i].summary);
    g_option_context_set_summary(context, summary->str);
    g_option_context_set_description(
        context, "`jitprof-ctl COMMAND --help` has a command's options and examples.\n");
    g_option_context_set_strict_posix(context, true);
    if (options_parse(context, &argc, &argv) < 0)
        return EXIT_USAGE;
    if (argc < 2)
        return wrong_usage("name a command, such as status");
    options_fail("there is no command '%s'", argv[1]);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(verbs); i++)
        if (g_str_equal(argv[1], verbs[i].name))
            return run_verb(&verbs[i], argc - 1, argv + 1);
    return run_without_verb(argc, argv);
}
