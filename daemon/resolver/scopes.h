/* Gathers the scopes of a sample while its frames are named, and makes them its outermost frames.
 */
#pragma once

#include "daemon/resolver/namer.h"

/* The frame that stands for a scope in the sample's segment. */
uint32_t scopes_define(const struct naming *naming, const char *name);

/* Adds a scope outside those so far. */
void scopes_add(struct naming *naming, uint32_t frame);

/* Call it after the last frame. */
void scopes_finish(struct naming *naming);
