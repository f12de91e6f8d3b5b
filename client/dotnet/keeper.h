/*
 * The keeper: a process that turns on the code maps of .NET processes, and turns each off when the
 * caller no longer has that process attached, or the daemon stops. It has the caller's rights but
 * none of its descriptors, outlives it, and ends with the last map.
 */
#pragma once

#include <glib.h>

/*
 * Starts one for those of `pids` (of uint32_t) that run .NET, and waits until their maps are on.
 * Returns a descriptor for the caller to close, or logs and returns -errno with nothing left on.
 */
int keeper_start(const GArray *pids);

/*
 * Has it ask the daemon now, and waits until it has turned off what is not being recorded. It asks
 * by itself only after the first call, or once the descriptor is closed. Ignores a negative one.
 */
void keeper_settle(int keeper);
