/* What --alloc does at launch, and what the commands say of where allocations come from. */
#pragma once

#include "client/launch/plan.h"

/* Adds a runtime's agent to the environment, or remarks that the command goes without. */
void allocations_plan(struct plan *plan, const struct launch *runtime, bool is_command,
                      bool is_unsafe);

/* Logs a FOUND's "allocations", which may be "", with what they cost and what they leave out. */
void allocations_explain(uint32_t pid, const char *runtime, const char *source);
