/*
 * Puts probes on one binary into one pid, and takes them out. Both are slow, so jobs do it. They
 * outlast an exec. The kernel removes a probe when its descriptor is closed, so none outlasts the
 * engine.
 */
#pragma once

#include "daemon/engine/quota.h"
#include "daemon/probe/program.h"
#include "daemon/process/space.h"

struct uprobes;

struct uprobes_order {
    enum program program;
    enum quota_kind quota; /* charged 1 until they are out again */
    const struct target *target;
    const struct mapping *mapping;
    const struct uprobe *each;
    size_t count;
    /* Called later, with 0 or -errno, unless they have been removed by then. */
    void (*done)(void *context, int result);
    void *context;
};

/* Borrows the order. NULL past the user's quota. */
struct uprobes *uprobes_place(const struct uprobes_order *order);

/* Takes them over, in whatever state. Accepts NULL. */
void uprobes_remove(struct uprobes *uprobes);
