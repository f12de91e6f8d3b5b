/* The header of the text views, and the bodies that render_text() puts below it. */
#pragma once

#include "client/render/render.h"

void text_header(const struct report *report);
void text_flat(const struct report *report);
void text_tiers(const struct report *report);
void text_tree(const struct report *report);
