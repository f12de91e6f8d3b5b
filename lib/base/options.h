/*
 * The command line, as every jitprof program reads it.
 *
 * Arguments are bytes. Declare an option that takes text as G_OPTION_ARG_FILENAME, _FILENAME_ARRAY
 * or a callback with G_OPTION_FLAG_FILENAME: GLib recodes the other kinds, and refuses what is not
 * valid in the locale.
 */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdint.h>

#include "lib/base/log.h"

/* --help shows `synopsis` after the name, `summary` above the options and `details` below them. */
GOptionContext *options_new(const char *synopsis, const char *summary, const char *details);

/* Use it in place of GLib's call, so that a short option's value can be attached, as in -F99. */
void options_add(GOptionContext *context, const GOptionEntry *entries);

/*
 * Takes the character set from the locale (numbers stay as in C), and parses. --help and --version
 * print and exit. Leaves the program's name and the operands in *argv, without any "--". On wrong
 * usage it logs the cause and returns -EINVAL, for which main() exits with EXIT_USAGE.
 */
int options_parse(GOptionContext *context, int *argc, char ***argv);

/* Logs wrong usage, with a pointer to --help. Returns -EINVAL. */
int options_fail(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Parses a decimal argument, or fails as options_fail() does, calling the argument `what`. */
int options_number(const char *what, const char *text, uint32_t min, uint32_t max,
                   uint32_t *number);
int options_pid(const char *text, uint32_t *pid);

/* The index of `typed` in `names`, which end with NULL; 0 if it is NULL. Fails in the same way. */
int options_choose(const char *option, const char *typed, const char *const *names);

/* For a --format that takes text or json: 0, 1 or -EINVAL. */
int options_is_json(const char *typed);
