/* SPDX-License-Identifier: MIT */
/* Picks the architecture. */
#pragma once

#if defined(__x86_64__)
#include "agents/libjitprof/arch/x86_64.h"
#elif defined(__aarch64__)
#include "agents/libjitprof/arch/aarch64.h"
#else
#error "unsupported architecture"
#endif
