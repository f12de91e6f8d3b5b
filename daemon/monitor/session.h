/* The daemon's socket and store directory. Failures are logged. */
#pragma once

#include "daemon/config.h"
#include "daemon/monitor/grant.h"
#include "daemon/monitor/privilege.h"

/*
 * Fills in the grant's listener and store. It takes a lock, held until session_remove() or the end
 * of both processes, that keeps a second daemon out.
 */
int session_open(const struct config *config, struct account engine, struct grant *grant);

/* Removes the socket and lets the next daemon in, since stalled threads may never end. */
void session_remove(const struct config *config);
