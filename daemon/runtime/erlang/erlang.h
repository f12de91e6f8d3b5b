/* Erlang's BEAM, whose JIT names its code in a perf map and a jitdump. */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/runtime/runtime.h"

GBytes *erlang_derive_unwind(const struct code *described, struct cursor code, uint64_t size);
