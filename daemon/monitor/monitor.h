/*
 * The monitor: the one process with capabilities. It opens what the engine needs, starts the
 * engine, and from then on only opens targets' files for it. It reads none of their contents
 * beyond a magic number.
 */
#pragma once

#include "daemon/config.h"

/* Returns the daemon's exit status. */
int monitor_main(struct config *config);
