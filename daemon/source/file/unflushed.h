/*
 * What a process has printed into its perf map and glibc still holds back. Mono flushes only every
 * 4 KiB, so its newest methods would stay nameless for as long as it lives. Its memory is hostile,
 * and reading it blocks.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct unflushed {
    int memory;      /* the process's, or -1 */
    uint64_t heap;   /* where that starts; a stream that is opened early lies near it */
    uint64_t stream; /* the FILE, once it is found */
    unsigned searches;
};

/* Appends the buffer of the stream to `text`. Returns false if there is none to be had just now. */
bool unflushed_read(struct unflushed *unflushed, GString *text);
