/* SPDX-License-Identifier: MIT */
/* Turns a struct jitprof_code into the attributes of a load record. */
#pragma once

#include <jitprof/jitprof.h>

#include "agents/libjitprof/internal.h"

/* Returns 0, or why the daemon would not accept the code's tables. */
int encode_check(const struct jitprof_code *code) INTERNAL(encode_check);

/* Writes at most `capacity` bytes, and returns how many the attributes need. */
size_t encode_attributes(const struct jitprof_code *code, void *out, size_t capacity)
    INTERNAL(encode_attributes);
