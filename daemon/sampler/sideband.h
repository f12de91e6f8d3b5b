/* The kernel's records of mmap, fork, exec and exit, which keep the process tracker current. */
#pragma once

#include "daemon/monitor/grant.h"

void sideband_init(const struct grant *grant);

/* A CPU's records now come in this buffer. Its old one must have been drained. */
void sideband_use_ring(unsigned cpu, void *ring);

/* Tells the tracker of everything up to now, in order of time. */
void sideband_drain(void);
