#include "lib/base/options.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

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
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, argc, argv, &error))
        return options_fail("%s", error->message);
    if (version) {
        printf("%s %s\n", program_invocation_short_name, JITPROF_VERSION);
        exit(EXIT_SUCCESS);
    }

    for (char **operand = operands; operand && *operand; operand++)
        (*argv)[(*argc)++] = *operand;
    (*argv)[*argc] = NULL;
    return 0;
}
