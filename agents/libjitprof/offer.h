/* SPDX-License-Identifier: MIT */
/* Hands a registry to the daemon over its socket. */
#pragma once

#include "agents/libjitprof/internal.h"

/* A new connection to the daemon that never blocks, or -1. */
int offer_connect(void) INTERNAL(offer_connect);

/* Gives up silently rather than wait: the daemon can find the registry by itself. Borrows `fd`. */
void offer_registry(int fd) INTERNAL(offer_registry);
