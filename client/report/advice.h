/* What a reader of a report should know of what it lacks, and how to get that. */
#pragma once

#include "client/report/gather.h"

/* Logs it. `covered` is input_covers() of the selection. */
void advice_give(const struct gathered *gathered, const struct selection *selection,
                 const char *covered);
