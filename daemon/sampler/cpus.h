/* Watches each CPU's buffer of records, and gets new events for a CPU that has come online. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/monitor/grant.h"

/* The grant's CPUs are changed from here alone. Returns 0 or -errno. */
int cpus_init(sd_event *loop, const struct grant *grant);

/* Not for the events of a private daemon, which belong to its processes and outlast a CPU. */
void cpus_review(uint64_t now);
