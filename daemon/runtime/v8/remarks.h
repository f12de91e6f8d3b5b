/* What V8 shows from outside of how a function is compiled. The heap is hostile. */
#pragma once

#include "daemon/runtime/v8/reading.h"

/* For unoptimized code: whether it cannot be optimized, or is waiting to be. */
void v8_remark_unoptimized(struct v8_reading *reading);

/*
 * For a Code that has just been read, and whose function is kept: whether it has been deoptimized,
 * and whether the function's Code before it has been since that was read.
 */
void v8_remark_optimized(struct v8_reading *reading, uint64_t code);
