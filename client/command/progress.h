/*
 * One line on stderr that says what a command is waiting for. It shows only on a terminal, in the
 * foreground, once work has gone on for a second. It is erased when the work ends, and before
 * every log line. A thread draws it, so the work may block; all calls come from the main thread.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A piece of work. They nest, and the innermost one that is slow is named. */
struct progress {
    struct progress *outer;
    char *label; /* NULL if it is never shown */
    uint64_t start;
    double part; /* that is done, from 0 to 1; negative if unknown */
};

/* Declares `name`, which lasts to the end of the block. The label may hold any bytes. */
#define PROGRESS(name, ...)                                                                        \
    __attribute__((cleanup(progress_end))) struct progress name;                                   \
    progress_begin(&name, __VA_ARGS__)

void progress_begin(struct progress *progress, const char *format, ...) G_GNUC_PRINTF(2, 3);
void progress_set(struct progress *progress, double part);

/* Ends the innermost piece. It does nothing to one that is zeroed or has ended. */
void progress_end(struct progress *progress);

/* For as long as something else, such as a pager, has the terminal. */
void progress_mute(bool muted);
