/*
 * Where a profile is saved. A file is written beside its place with mode 0600 and renamed into it,
 * and the previous one becomes NAME.old. A device, a pipe or standard output ("-") is written to as
 * it is. What fails is logged.
 */
#pragma once

#include "client/command/input.h"

struct output;

/* Checks that saving can work, and changes nothing yet. Borrows `name`. */
int output_open(const char *name, struct output **output);
void output_free(struct output *output);

/* Saves what input_copy() gives, and says so. On failure the previous profile stays in place. */
int output_save(struct output *output, struct input *input, const struct profile_visitor *visitor);

typedef struct output Output;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)
