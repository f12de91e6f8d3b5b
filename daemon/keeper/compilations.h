/* Stores when a process that is being recorded compiled what, for traces. */
#pragma once

#include "daemon/process/process.h"

/* A runtime says when it did. A reader only knows when the code was `first_seen` to run. */
void compilations_add(struct process *process, const struct code *code, uint64_t size,
                      uint64_t time, bool first_seen);
