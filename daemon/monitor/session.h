/* The daemon's socket and store directory. Failures are logged. */
#pragma once

#include "daemon/config.h"
#include "daemon/monitor/grant.h"
#include "daemon/monitor/privilege.h"

/*
 * Fills in the grant's listener and store. It takes a lock, held until both processes have ended,
 * that keeps a second daemon out.
 */
int session_open(const struct config *config, struct account engine, struct grant *grant);

/* Removes the socket. */
void session_remove(const struct config *config);
