/* SPDX-License-Identifier: MIT */
/* Makes the attributes of load and remark records. */
#pragma once

#include <jitprof/jitprof.h>

#include "agents/libjitprof/internal.h"

/* Returns 0, or why the daemon would not accept the code's tables. */
int encode_check(const struct jitprof_code *code) INTERNAL(encode_check);

/* These write at most `capacity` bytes, and return how many the attributes need. */
size_t encode_attributes(const struct jitprof_code *code, void *out, size_t capacity)
    INTERNAL(encode_attributes);
size_t encode_remark(const struct jitprof_owner *owner, const char *reason, void *out,
                     size_t capacity) INTERNAL(encode_remark);
