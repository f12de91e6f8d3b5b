/* The store as the daemon hands it out. What fails is logged. */
#pragma once

#include "client/push/collect.h"

/* As collect(), once the daemon has stored every sample so far. */
int history_collect(struct position *position, uint64_t until,
                    const struct profile_visitor *visitor, struct losses *lost);
