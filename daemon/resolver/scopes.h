/*
 * Gathers the scopes of a sample while its frames are named, and makes them its outermost frames.
 * They come from code that has a scope, and from the thread's context, whose text is hostile.
 */
#pragma once

#include "daemon/resolver/namer.h"

/* The frame that stands for a scope in the sample's segment. */
uint32_t scopes_define(const struct naming *naming, const char *name);

/* Adds a scope outside those so far. */
void scopes_add(struct naming *naming, uint32_t frame);

/* Call it before user frame `index` is named: it adds the thread's scopes that lie inside that. */
void scopes_reach(struct naming *naming, size_t index);

/* Call it after the last frame, once the sample is sure to be stored. It counts what overflowed. */
void scopes_finish(struct naming *naming);

/* The labels in `context`, which may be NULL, as a new string for struct profile_thread. */
char *scopes_labels(const struct collector_context *context);
