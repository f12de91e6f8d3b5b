/* Finds a process's runtime before it has any sample, by loading its largest binaries. */
#pragma once

#include "daemon/process/process.h"

/* Else it starts to load them. */
bool largest_are_loaded(struct process *process);
