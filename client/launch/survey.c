#include "client/launch/survey.h"

#include <fcntl.h>
#include <stdbool.h>

#include "client/launch/program.h"
#include "lib/base/fd.h"

#define SCRIPT_READ_MAX (64 << 10)
#define UNFOLDINGS_MAX 8
#define LEADING_WORDS 8
#define WORDS_MAX 1024
#define PROGRAMS_MAX 64
#define FOLDERS_MAX 4

/* The start of a file that opens with #! or holds settings, as a new string, or NULL. */
static char *read_script(const char *path) {
    auto_close int fd = program_open(path);
    g_autofree char *text = g_malloc0(SCRIPT_READ_MAX + 1);

    if (fd < 0 || fd_read_at(fd, text, SCRIPT_READ_MAX, 0) < 0 ||
        !(g_str_has_prefix(text, "#!") || g_str_has_suffix(path, ".ini")))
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
    if (!script || !g_str_has_prefix(script, "#!"))
        return false;
    unfold_script(survey, script);
    return true;
}

static void add_program(struct survey *survey, const char *word) {
    g_autofree char *path = g_find_program_in_path(word);

    if (!path || survey->programs->len == PROGRAMS_MAX ||
        g_ptr_array_find_with_equal_func(survey->programs, path, g_str_equal, NULL))
        return;

    g_autofree char *script = read_script(path);
    if (script)
        add_text(survey, script);
    g_ptr_array_add(survey->programs, g_steal_pointer(&path));
}

/* A script may put a folder that it names on its PATH, or in a variable. */
static void add_programs_in(struct survey *survey, const char *folder, GHashTable *words) {
    GHashTableIter iterator;
    void *word;

    g_hash_table_iter_init(&iterator, words);
    while (g_hash_table_iter_next(&iterator, &word, NULL)) {
        g_autofree char *name = g_path_get_basename(word);
        g_autofree char *path = g_build_filename(folder, name, NULL);

        add_program(survey, path);
    }
}

/* The text grows by the scripts that it names, and those are searched in turn. */
static void find_programs(struct survey *survey) {
    static const char separators[] = " \t\r\n\"'`;|&()<>=!:,[]{}";
    g_autoptr(GHashTable) words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);

    for (size_t at = 0; at < survey->text->len && g_hash_table_size(words) < WORDS_MAX; at++) {
        char *word = g_strndup(survey->text->str + at, strcspn(survey->text->str + at, separators));
        g_autofree char *path = program_expand(word);

        at += strlen(word);
        if (!g_hash_table_add(words, word) || !path || !*path)
            continue;
        if (g_str_has_suffix(path, "bin") && g_file_test(path, G_FILE_TEST_IS_DIR) &&
            folders->len < FOLDERS_MAX)
            g_ptr_array_add(folders, g_steal_pointer(&path));
        else
            add_program(survey, path);
    }
    for (guint i = 0; i < folders->len; i++)
        add_programs_in(survey, folders->pdata[i], words);
}

void survey_take(struct survey *survey, char **command) {
    *survey = (struct survey){g_ptr_array_new_with_free_func(g_free), .text = g_string_new(NULL),
                              .programs = g_ptr_array_new_with_free_func(g_free)};

    for (char **word = command; *word; word++) {
        g_ptr_array_add(survey->words, g_strdup(*word));
        g_string_append_printf(survey->text, "%s\n", *word);
    }
    /* Whole words, which may hold blanks. As in `sh wrapper`, a script need not be executable. */
    for (guint i = 0; i < LEADING_WORDS && command[i]; i++) {
        g_autofree char *script = read_script(command[i]);

        add_program(survey, command[i]);
        if (script)
            add_text(survey, script);
    }
    for (int i = 0; i < UNFOLDINGS_MAX && unfold(survey);)
        i++;
    find_programs(survey);
}

void survey_clear(struct survey *survey) {
    g_ptr_array_unref(survey->words);
    g_ptr_array_unref(survey->programs);
    g_free(survey->program);
    g_string_free(survey->text, true);
}
