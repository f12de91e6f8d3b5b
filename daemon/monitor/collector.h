/* Loads the BPF collector and opens the perf events that drive it. Failures are logged. */
#pragma once

#include "daemon/config.h"
#include "daemon/monitor/grant.h"

/* Fills in the grant's collector, kernel_bytes, cpus and scope. */
int collector_open(const struct config *config, struct grant *grant);

/* A fork does not inherit these mappings, so the engine makes them before it drops its rights. */
int collector_map_rings(struct grant *grant);

/* Closes the perf events. */
void collector_close(struct grant *grant);
