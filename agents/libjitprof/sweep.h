/* SPDX-License-Identifier: MIT */
/* Reclaims the space of dead regions. layout.h explains the design. */
#pragma once

#include "agents/libjitprof/registry.h"

/* Call after each append. Sweeps if it is time and no other thread is at it. */
void sweep_if_due(struct registry *registry) INTERNAL(sweep_if_due);

/* Call after each unload, so that a full registry soon notices when it has room again. */
void sweep_note_unload(struct registry *registry, uint64_t size) INTERNAL(sweep_note_unload);
