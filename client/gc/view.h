/* What `jitprof-report --gc` has beside the tree of the stacks that set collections off. */
#pragma once

#include "client/gc/summary.h"
#include "client/render/render.h"

#define GC_LONGEST 10

void gc_text(const struct report *report);

/* Members of an object that is open, each after a comma. */
void gc_json(const struct report *report);
