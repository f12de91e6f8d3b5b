/* Tells the agents in JVMs and in Node when to sample allocations. Each holds a connection. */
#pragma once

#include "daemon/process/process.h"

struct connection;

/* Its first answer comes once its allocations would have names. `process` may be NULL. */
void agents_add(struct connection *connection, struct process *process);

void agents_review(void);
