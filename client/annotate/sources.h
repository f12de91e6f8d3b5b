/*
 * Finds source files, and decides whether they are the ones that a process ran. Paths and
 * contents are not trusted. Each file is read once.
 */
#pragma once

#include <glib.h>

#include "lib/profile/model.h"

enum source_state {
    SOURCE_FOUND,
    SOURCE_BY_NAME, /* the path is relative, and the working directory has a file that fits */
    SOURCE_GIVEN,   /* in a folder that the user named */
    /* With these there is no text. */
    SOURCE_NOT_A_FILE,
    SOURCE_RELATIVE,
    SOURCE_MISSING,
    SOURCE_UNREADABLE,
    SOURCE_OUT_OF_REACH,
    SOURCE_CHANGED,
    SOURCE_NEWER,
    SOURCE_STATE_COUNT,
};

extern const char *const source_state_names[SOURCE_STATE_COUNT];
extern const char *const source_state_texts[SOURCE_STATE_COUNT];

/* Borrows from the `sources`. */
struct source {
    enum source_state state;
    const struct source_file *file;
    const char *path; /* that it was read from, or "" */
};

struct source_wish {
    const struct profile_process *process;
    const char *script;
    const char *product; /* a file that was made from it, or NULL */
    const char *name;    /* of a function in it, */
    uint32_t line;       /* and about where that is defined */
};

struct sources;

/* Borrows `folders`, which may be NULL. */
struct sources *sources_new(char **folders);
void sources_free(struct sources *sources);

struct source sources_find(struct sources *sources, const struct source_wish *wish);

/* The start of a line, printable and with its tabs expanded (g_free), or NULL if there is none. */
char *source_line(struct source source, uint32_t line);

typedef struct sources Sources;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sources, sources_free)
