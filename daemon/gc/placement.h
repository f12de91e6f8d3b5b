/*
 * Puts a binary's probes into one process, and takes them out. Both are slow, so jobs do it. The
 * kernel removes a probe when its descriptor is closed, so none outlasts the engine.
 */
#pragma once

#include "daemon/engine/quota.h"
#include "daemon/gc/point.h"
#include "daemon/monitor/request.h"

struct gc_placement {
    struct request file; /* a REQUEST_UPROBE, but for the probe */
    struct gc_probes probes;
    struct charge charge;
    void (*done)(void *context);
    void *context;

    int result; /* 0 if all are in place, or -errno */
    int links[GC_PROBES_MAX];
    size_t n_links;
};

/* Loads their program too, even for no probes, so that it is there for the next. */
void gc_place(struct gc_placement *placement);

/* Takes over one (g_new) that is not being placed. Accepts NULL. */
void gc_remove(struct gc_placement *placement);

/* Lets go of the program, unless probes are being placed. */
void gc_unload(void);
