/* Removes the files that a plan's switches made, with the caller's own rights. */
#pragma once

#include "client/control/control.h"
#include "client/launch/plan.h"

/* For the recording that is tied to `control`, once the daemon has read them. Logs what fails. */
void litter_remove(const struct plan *plan, struct control *control);
