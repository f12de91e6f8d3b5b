/*
 * Tells by its contents whether a file is a runtime. It is the user's own file, read with the
 * user's rights and never run; a damaged one is simply no runtime.
 */
#pragma once

#include <glib.h>

#include "client/launch/switches.h"

/* The paths of the engines that `program` may run, which are none if it is not this runtime. */
GPtrArray *program_engines(const char *program, const struct launch *runtime);

/* Opens a regular file for reading, and no other kind. Returns the descriptor or -errno. */
int program_open(const char *path);

/* Whether a regular file holds `text`. */
bool program_holds(const char *path, const char *text);

/* Replaces a leading $VARIABLE by its value. Returns a new string, or NULL if it has none. */
char *program_expand(const char *path);
