/* SPDX-License-Identifier: MIT */
/* Gives each thread a context, and shows the collector where. See context_layout.h first. */
#pragma once

#include "agents/libjitprof/context_layout.h"
#include "agents/libjitprof/internal.h"

/* Static TLS is at one distance from every thread's pointer, and reaching it never calls malloc. */
extern __thread struct context *context_own INTERNAL(context_own)
    __attribute__((tls_model("initial-exec")));

/* Sets context_own, or returns -errno. */
int context_create(void) INTERNAL(context_create);
