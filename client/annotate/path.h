/*
 * Adds samples to the spots that their stacks pass through.
 *
 * A thread's next stack shares most of its frames with the last. So the last is kept as a path,
 * each frame of which collects what is below it, and is counted only when it leaves the path.
 */
#pragma once

#include "client/annotate/tally.h"

void path_add_samples(struct tally *tally, const struct profile_batch *batch);
