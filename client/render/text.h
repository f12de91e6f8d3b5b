/* The bodies of the text views, which render_text() puts below the header. */
#pragma once

#include "client/render/render.h"

void text_flat(const struct report *report);
void text_tiers(const struct report *report);
void text_tree(const struct report *report);
