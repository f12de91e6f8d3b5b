/* Turns what the probes have put in the ring into stored collections. */
#pragma once

#include "daemon/process/process.h"
#include "daemon/sampler/sampler.h"

/* For a record of GC_EVENT_KIND. */
void gc_event_store(struct process *process, const struct taken *taken);
