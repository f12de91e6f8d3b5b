/*
 * Fetches files by build id from the servers in DEBUGINFOD_URLS, or from libdebuginfod's cache.
 * Once the servers have failed or used up their time, only the cache is asked.
 */
#pragma once

#include <stdint.h>

enum download_kind {
    DOWNLOAD_DEBUG_FILE,
    DOWNLOAD_BINARY
};

/* Start it zeroed. */
struct download {
    uint64_t spent_ns;
    int failure; /* the -errno that made it give up, or 0 */
};

/* Returns a descriptor, or -errno. `download` may be NULL, and then nothing is found. */
int download_open(struct download *download, enum download_kind kind, const char *build_id);
