/*
 * Where a report goes: a private file that takes an old one's place only once it is whole, a
 * pager, or plain standard output. What fails is logged.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "client/command/progress.h"

/* Start it zeroed. */
struct sink {
    FILE *stream;
    unsigned width; /* in columns */
    bool colour;

    const char *name;  /* for messages */
    const char *pager; /* the command behind `stream`, or NULL */
    char *temporary;   /* the file behind `stream`, or NULL */
    char *final;       /* what that file will replace */
    struct progress progress;
};

/* Fails if standard output is closed. Call it before anything else can take its descriptor. */
int sink_check_stdout(void);

/* Whether NO_COLOR is unset or empty. */
bool sink_allows_colour(void);

/* Borrows `path`, which is NULL for standard output. Only `for_people` brings a pager. */
int sink_open(struct sink *sink, const char *path, bool for_people);

/* Must follow a successful sink_open(). Waits for the pager. */
int sink_close(struct sink *sink);
