#include "client/launch/survey.h"

#include <fcntl.h>
#include <stdbool.h>

#include "lib/base/fd.h"

#define SCRIPT_READ_MAX (64 << 10)
#define UNFOLDINGS_MAX 8
#define PROGRAMS_MAX 64

/* The start of a file that opens with #!, as a new string, or NULL. */
static char *read_script(const char *path) {
    struct stat file;
    auto_close int fd = fd_open_regular(open(path, O_PATH | O_CLOEXEC), &file);
    g_autofree char *text = g_malloc0(SCRIPT_READ_MAX + 1);

    if (fd < 0 || fd_read_at(fd, text, SCRIPT_READ_MAX, 0) < 0 || !g_str_has_prefix(text, "#!"))
        return NULL;
    return g_steal_pointer(&text);
}

static void add_text(struct survey *survey, const char *script) {
    g_auto(GStrv) lines = g_strsplit(script, "\n", 0);

    for (char **line = lines; *line; line++)
        if (line == lines || *g_strchug(*line) != '#')
            g_string_append_printf(survey->text, "%s\n", *line);
}

/* The kernel passes all that follows the interpreter as one argument, and then the script. */
static void unfold_script(struct survey *survey, char *script) {
    script[strcspn(script, "\n")] = '\0';

    g_auto(GStrv) parts = g_strsplit_set(g_strstrip(script + strlen("#!")), " \t", 2);
    g_free(survey->words->pdata[survey->at]);
    survey->words->pdata[survey->at] = g_steal_pointer(&survey->program);
    for (guint i = g_strv_length(parts); i-- > 0;)
        g_ptr_array_insert(survey->words, (int)survey->at, g_strdup(g_strchug(parts[i])));
}

/* Moves on to the program that env runs. Returns false if it has options that could change that. */
static bool unfold_env(struct survey *survey) {
    for (guint at = survey->at + 1; at < survey->words->len; at++) {
        const char *word = survey->words->pdata[at];
        g_auto(GStrv) split = NULL;

        if (g_str_has_prefix(word, "-S ") && !strpbrk(word, "$\\") &&
            g_shell_parse_argv(word + strlen("-S "), NULL, &split, NULL)) {
            g_ptr_array_remove_index(survey->words, at);
            for (guint i = g_strv_length(split); i-- > 0;)
                g_ptr_array_insert(survey->words, (int)at, g_strdup(split[i]));
            word = survey->words->pdata[at];
        }
        if (*word == '-' || g_str_has_prefix(word, "PATH="))
            return false;
        if (!strchr(word, '=')) {
            survey->at = at;
            return true;
        }
    }
    return false;
}

static bool unfold(struct survey *survey) {
    g_free(survey->program);
    survey->program = g_find_program_in_path(survey->words->pdata[survey->at]);
    if (!survey->program)
        return false;
    if (g_str_has_suffix(survey->program, "/bin/env"))
        return unfold_env(survey);

    g_autofree char *script = read_script(survey->program);
    if (!script)
        return false;
    add_text(survey, script);
    unfold_script(survey, script);
    return true;
}

void survey_take(struct survey *survey, char **command) {
    *survey = (struct survey){g_ptr_array_new_with_free_func(g_free), .text = g_string_new(NULL)};

    for (char **word = command; *word; word++) {
        /* As in `sh wrapper` and `timeout 5 wrapper`. */
        g_autofree char *script =
            word > command && word < command + PROGRAMS_MAX ? read_script(*word) : NULL;

        g_ptr_array_add(survey->words, g_strdup(*word));
        g_string_append_printf(survey->text, "%s\n", *word);
        add_text(survey, script ?: "");
    }
    for (int i = 0; i < UNFOLDINGS_MAX && unfold(survey);)
        i++;
}

void survey_clear(struct survey *survey) {
    g_ptr_array_unref(survey->words);
    g_free(survey->program);
    g_string_free(survey->text, true);
}

static void add_program(GPtrArray *programs, const char *word) {
    g_autofree char *path = g_find_program_in_path(word);

    if (path && programs->len < PROGRAMS_MAX &&
        !g_ptr_array_find_with_equal_func(programs, path, g_str_equal, NULL))
        g_ptr_array_add(programs, g_steal_pointer(&path));
}

GPtrArray *survey_programs(const struct survey *survey, const char *name) {
    GPtrArray *programs = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) words = g_strsplit_set(survey->text->str, " \t\r\n\"'`;|&()<>=!", 0);

    for (guint i = 0; i < survey->words->len; i++)
        if (i == survey->at || strchr(survey->words->pdata[i], '/'))
            add_program(programs, survey->words->pdata[i]);
    for (char **word = words; *word; word++)
        if (strchr(*word, '/') || g_str_has_prefix(*word, name))
            add_program(programs, *word);
    return programs;
}
