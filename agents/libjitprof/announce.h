/* SPDX-License-Identifier: MIT */
/* Appends a record that its caller has encoded to this process's registry. */
#pragma once

#include <jitprof/wire.h>

#include "agents/libjitprof/internal.h"

/* The rest of the record follows `header`. A failure is counted, for the daemon to see. */
int announce_whole(const struct jitprof_wire_header *header) INTERNAL(announce_whole);
