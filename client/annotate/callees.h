/* What a listing's calls lead to, and which of them never return. */
#pragma once

#include "client/annotate/listing.h"

/* Sets the names of its rows, and `is_final` in its instructions. */
void callees_name(struct listing *listing, const GPtrArray *spots);
