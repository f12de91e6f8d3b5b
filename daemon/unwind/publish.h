/*
 * Tells the collector where a process's code lies and how to unwind it. Only processes that get
 * samples are published, and only the tables that their stacks have reached.
 */
#pragma once

#include "daemon/monitor/grant.h"
#include "daemon/process/process.h"

void publish_init(const struct grant *grant);

/* If that is wanted, and it was not done too recently for what it costs. */
void publish_process(struct process *process);

/* Withdraws a process that has long been idle, and renews one whose tables have been evicted. */
void publish_review(struct process *process);

/* Until it is published again, the collector copies the process's stacks for us to walk. */
void publish_withdraw(struct process *process);
