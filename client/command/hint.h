/* The warning for a runtime that gives no names, with the switch that would make it. */
#pragma once

#include <glib.h>

#include "lib/profile/reader.h"

/* Logs the warning for one process. The strings may hold any bytes. */
void hint_warn(uint32_t pid, const char *comm, const char *hint);

/* Finds the processes to warn about while a profile is read. */
struct hints;

struct hints *hints_new(void);
void hints_free(struct hints *hints);

/* Call with every batch. */
void hints_add(struct hints *hints, const struct profile_batch *batch);

/* Warns about the sampled processes that still had a hint at the end, once for each hint. */
void hints_warn(const struct hints *hints);

typedef struct hints Hints;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hints, hints_free)
