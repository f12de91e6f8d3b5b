/* Turns a place in generated code into the owners and frames of a profile. */
#pragma once

#include "daemon/codemap/event.h"
#include "lib/profile/model.h"

/* Steps from the innermost inlined function out to the code's own owner. It borrows the code. */
struct describer {
    const struct code *code;
    uint32_t inlinee; /* 0 once it has reached the owner */
    uint32_t line;
    uint32_t column;
};

struct describer describe_at(const struct code *code, uint64_t offset);
void describe_outwards(struct describer *at);

/* Sets `owner`, and the frame's line, column, tier, variant and OSR mark. */
void describe_frame(const struct describer *at, struct profile_owner *owner,
                    struct profile_frame *frame);

/* The same for code that may be either of two. Returns the new string that `owner` is named by. */
char *describe_ambiguous(const struct code *code, const char *rival, struct profile_owner *owner,
                         struct profile_frame *frame);
