/* The engine: the event loop that does all of the daemon's work, with no capabilities. */
#pragma once

#include "daemon/config.h"
#include "daemon/monitor/grant.h"

/* Runs until it is told to stop, and returns an exit status. */
int engine_main(struct config *config, const struct grant *grant);
