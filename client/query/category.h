/*
 * Gives each sample a category, which the innermost frame that says anything decides. What a
 * compiler or a collector calls, the kernel included, is its work until managed code runs again.
 */
#pragma once

#include "client/query/engine.h"
#include "client/query/entry.h"
#include "lib/profile/reader.h"

/* Whether code of this tier is the program's own, as opposed to its engine's. */
static inline bool tier_is_managed(unsigned tier) {
    return tier < PROFILE_TIER_STUB;
}

/* The innermost frame of an allocation. */
static inline bool frame_is_class(const struct profile_frame *frame) {
    return frame->walker == PROFILE_WALKER_CLASS;
}

static inline bool frame_is_scope(const struct profile_frame *frame) {
    return frame->walker == PROFILE_WALKER_SCOPE;
}

static inline bool frame_is_managed(const struct profile_frame *frame) {
    return tier_is_managed(frame->tier) && !frame_is_scope(frame);
}

struct categories;

/* Borrows `entries`, where it keeps the names that it has demangled. */
struct categories *categories_new(struct entries *entries);
void categories_free(struct categories *categories);

/* Call with each batch, before asking about its samples. */
void categories_follow(struct categories *categories, const struct profile_batch *batch);

enum category categories_of(const struct categories *categories,
                            const struct profile_sample *sample);
bool categories_has_managed(const struct categories *categories, uint32_t stack);
