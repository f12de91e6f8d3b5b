#include "lib/base/options.h"

#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* GLib does not tell which of a context's options take a value. A process has one command line. */
static GArray *valued;

int options_fail(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    return log_fail(-EINVAL, "%s; see `%s --help`", cause,
                    g_get_prgname() ?: program_invocation_short_name);
}

int options_number(const char *what, const char *text, uint32_t min, uint32_t max,
                   uint32_t *number) {
    guint64 value;

    if (!g_ascii_string_to_unsigned(text, 10, min, max, &value, NULL))
        return options_fail("%s must be a whole number from %u to %u, not '%s'", what, min, max,
                            text);
    *number = (uint32_t)value;
    return 0;
}

int options_pid(const char *text, uint32_t *pid) {
    return options_number("a pid", text, 1, INT32_MAX, pid);
}

int options_choose(const char *option, const char *typed, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (!typed || g_str_equal(typed, names[i]))
            return i;

    g_autofree char *choices = g_strjoinv(", ", (char **)names);
    return options_fail("%s takes one of %s, not \"%s\"", option, choices, typed);
}

int options_is_json(const char *typed) {
    return options_choose("--format", typed, (const char *const[]){"text", "json", NULL});
}

GOptionContext *options_new(const char *synopsis, const char *summary, const char *details) {
    GOptionContext *context = g_option_context_new(synopsis);

    g_option_context_set_summary(context, summary);
    g_option_context_set_description(context, details);
    return context;
}

void options_add(GOptionContext *context, const GOptionEntry *entries) {
    g_option_context_add_main_entries(context, entries, NULL);
    valued = valued ?: g_array_new(true, false, sizeof(GOptionEntry));
    for (; entries->long_name; entries++)
        if (entries->arg != G_OPTION_ARG_NONE && !(entries->flags & G_OPTION_FLAG_NO_ARG))
            g_array_append_vals(valued, entries, 1);
}

/* Whether `word` starts with a short option that takes a value, or is such a long one. */
static bool takes_value(const char *word) {
    for (const GOptionEntry *entry = (void *)valued->data; entry->long_name; entry++)
        if (word[1] == '-' ? g_str_equal(word + 2, entry->long_name) : word[1] == entry->short_name)
            return true;
    return false;
}

/* Turns -F99, which GLib reads as -F -9 -9, into -F 99. */
static char **detach_values(char **argv, bool stop_at_operand) {
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    g_strv_builder_add(words, *argv++);
    for (; *argv && !g_str_equal(*argv, "--"); argv++) {
        const char *word = *argv;
        bool is_option = word[0] == '-' && word[1];

        if (!is_option && stop_at_operand)
            break;
        if (!is_option || !takes_value(word)) {
            g_strv_builder_add(words, word);
        } else if (word[1] != '-' && word[2]) {
            g_strv_builder_add(words, (char[]){'-', word[1], '\0'});
            g_strv_builder_add(words, word + 2);
        } else {
            g_strv_builder_add(words, word);
            if (argv[1])
                g_strv_builder_add(words, *++argv);
        }
    }
    g_strv_builder_addv(words, (const char **)argv);
    return g_strv_builder_end(words);
}

int options_parse(GOptionContext *context, int *argc, char ***argv) {
    /* Left in argv, GLib would keep "--" among them at times. They live as long as argv does. */
    static char **operands;
    static gboolean version;
    static const GOptionEntry entries[] = {
        {"version", 0, 0, G_OPTION_ARG_NONE, &version, "Show the version"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands},
        {0},
    };
    g_autoptr(GError) error = NULL;

    setlocale(LC_CTYPE, "");
    options_add(context, entries);

    g_auto(GStrv) words = detach_values(*argv, g_option_context_get_strict_posix(context));
    if (!g_option_context_parse_strv(context, &words, &error))
        return options_fail("%s", error->message);
    if (version) {
        printf("%s %s\n", program_invocation_short_name, JITPROF_VERSION);
        exit(EXIT_SUCCESS);
    }

    *argc = 1;
    for (char **operand = operands; operand && *operand; operand++)
        (*argv)[(*argc)++] = *operand;
    (*argv)[*argc] = NULL;
    return 0;
}
