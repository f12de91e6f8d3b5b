/* The SELECTION arguments that the commands share. */
#pragma once

#include <glib.h>

#include "lib/profile/selection.h"

/* Start it zeroed. It owns its members, except `files`. */
struct selection {
    char **files; /* saved profiles, or NULL */
    gboolean all;
    bool reads_counters; /* the command wants the present block counts of live processes */
    struct profile_selection filter;
    struct {
        char **pids;
        char *since;
        char *until;
    } typed; /* as given, until selection_finish() */
};

/* What TIME may be, as a paragraph for --help. */
#define SELECTION_HELP                                                                             \
    "A selector may be repeated, and then any of its values matches. TIME is local:\n"             \
    "-10m, \"10 min ago\", 14:05, \"2027-01-02 14:05:30\", yesterday, today, now, @EPOCH.\n"

/* Call before options_parse(). */
void selection_add_options(struct selection *selection, GOptionContext *context);

/*
 * Call after options_parse(). Borrows `files`, which ends with NULL, as argv + 1 does. On wrong
 * usage it logs the cause and returns -EINVAL.
 */
int selection_finish(struct selection *selection, char **files);

/* Whether --all or any selector was given. Files do not count. */
bool selection_has_selector(const struct selection *selection);

/* The selectors in words (g_free), such as "pid 7 or 9, since 2027-01-02 14:05:00"; "" if none. */
char *selection_describe(const struct selection *selection);

void selection_clear(struct selection *selection);

#define auto_selection __attribute__((cleanup(selection_clear)))
