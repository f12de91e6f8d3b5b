/* What can be told about a command without running it. It may be a wrapper of any kind. */
#pragma once

#include <glib.h>

struct survey {
    /* The command as the kernel and env will unfold it: #! lines are replaced by what they say. */
    GPtrArray *words;
    guint at;      /* which of them names the program that comes to run */
    char *program; /* its path, or NULL if there is none */
    /* The command's words and its scripts, without their comments, a line each. */
    GString *text;
    GPtrArray *programs; /* the paths of all that the text names, so that it may run them */
};

void survey_take(struct survey *survey, char **command);
void survey_clear(struct survey *survey);

typedef struct survey Survey;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)
